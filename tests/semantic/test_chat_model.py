"""Behaviours 12 to 16 of the semantic router, by every way of calling it."""

import asyncio
import json
import operator
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver

from langchain_routing import (
    EmbeddingsAdapter,
    OrderedFailoverChatModel,
    Route,
    SemanticRoutingChatModel,
)
from langchain_routing.semantic import EmbeddingError
from langchain_routing.testing import Fault, Reply
from tests.semantic.embedders import EXAMPLES, AsyncKeywords, Keywords, Table, routes


async def call(router, way, input):
    if way == "stream":
        return reduce(operator.add, router.stream(input))
    if way == "astream":
        return reduce(operator.add, [chunk async for chunk in router.astream(input)])
    is_batch = way.endswith("batch")
    reply = getattr(router, way)([input] if is_batch else input)
    reply = await reply if way.startswith("a") else reply
    return reply[0] if is_batch else reply


every_way = pytest.mark.parametrize(
    "way", ["invoke", "stream", "batch", "ainvoke", "astream", "abatch"]
)


@pytest.fixture
def build(provider):
    def build(embeddings, **settings):
        models = provider.openai("coder"), provider.anthropic("writer", max_tokens=99)
        default = provider.openai("general")
        return SemanticRoutingChatModel(
            routes(*models), default=default, embeddings=embeddings, **settings
        )

    return build


def asked(provider):
    return [request.body["model"] for request in provider.requests]


def record(reply):
    return reply.response_metadata["routing"]


@every_way
async def test_the_last_user_message_picks_the_route(build, provider, way):
    embeddings = Keywords()
    history = [SystemMessage("code"), HumanMessage("a bug"), AIMessage("code"), ("user", "a poem")]
    reply = await call(build(embeddings), way, history)
    assert asked(provider) == ["writer"]
    assert embeddings.calls == [EXAMPLES, ["a poem"]]
    assert (record(reply)["route"], record(reply)["reason"]) == ("creative", "matched")
    assert record(reply)["score"] == pytest.approx(1)
    assert "poem" not in json.dumps(record(reply))


@every_way
async def test_with_no_user_message_the_default_answers_and_nothing_is_embedded(build, way):
    embeddings = Keywords()
    reply = await call(build(embeddings), way, [SystemMessage("write code")])
    assert (record(reply)["route"], record(reply)["reason"]) == ("default", "no_text")
    assert embeddings.calls == []


@every_way
async def test_a_failure_to_embed_the_examples_is_not_remembered(build, provider, way):
    router = build(Keywords(ConnectionError()))
    assert record(await call(router, way, "a bug"))["reason"] == "embedder_failed"
    await call(router, way, "a bug")
    assert asked(provider) == ["general", "coder"]


@every_way
async def test_the_top_k_rule_is_selected_by_its_settings(build, way):
    reply = await call(build(Keywords(), top_k=2, score_aggregation="sum"), way, "a bug")
    assert (record(reply)["score"], record(reply)["threshold"]) == (pytest.approx(2), 0.3)


@every_way
async def test_a_numeric_threshold_is_for_the_nearest_cosine(build, provider, way):
    prompt = "code bug code lawyer"  # Its cosine with the code examples is 0.949.
    await call(build(Keywords(), score_threshold=0.94), way, prompt)
    await call(build(Keywords(), score_threshold=0.95), way, prompt)
    assert asked(provider) == ["coder", "general"]


@every_way
async def test_a_vector_of_the_wrong_size_is_raised(build, provider, way):
    table = Table({**dict.fromkeys(EXAMPLES, (1, 0)), "hi": (1, 0, 0)})
    with pytest.raises(EmbeddingError, match="Table returned vectors of size 3 after size 2"):
        await call(build(table), way, "hi")
    assert asked(provider) == []


@pytest.mark.parametrize("embedder", [Keywords, AsyncKeywords])
def test_racing_threads_and_loops_embed_the_examples_once(build, embedder):
    embeddings = embedder(delay=0.1)
    router = build(embeddings)

    async def burst():
        return await asyncio.gather(*(router.aexplain("a bug") for _ in range(5)))

    def first_call(number):
        return asyncio.run(burst()) if number % 2 else [router.explain("a bug")]

    with ThreadPoolExecutor(8) as pool:
        chosen = {each.route for group in pool.map(first_call, range(8)) for each in group}
    assert chosen == {"code"}
    assert embeddings.calls.count(EXAMPLES) == 1


@pytest.mark.parametrize("way", ["batch", "abatch"])
async def test_a_batch_is_one_embedding_call(build, way):
    embeddings = Keywords()
    router = build(EmbeddingsAdapter(embeddings, cache_size=0)).bind(temperature=0)
    replies = getattr(router, way)(["a bug", [("user", "a poem")], "hello", "a bug"])
    replies = await replies if way == "abatch" else replies
    assert [record(reply)["route"] for reply in replies] == ["code", "creative", "default", "code"]
    assert embeddings.calls == [EXAMPLES, ["a bug", "a poem", "hello"]]


def test_a_bad_input_fails_alone_in_a_batch(build):
    good, bad = build(Keywords()).batch(["a bug", 7], return_exceptions=True)
    assert record(good)["route"] == "code"
    assert isinstance(bad, ValueError)


def lookup(query: str) -> str:
    """Look something up."""
    return "a story and a poem"


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
async def test_an_agent_keeps_its_route_until_the_topic_changes(build, provider, way):
    embeddings = Keywords()
    agent = create_agent(build(embeddings), [lookup], checkpointer=InMemorySaver())
    provider.script(*[Reply(tool_calls=[("lookup", {"query": "poem"})])] * 2)
    provider.default = "done"
    for prompt in ("a bug", "yes, do it", "now a poem"):
        state = getattr(agent, way)({"messages": [prompt]}, {"configurable": {"thread_id": "1"}})
        state = await state if way == "ainvoke" else state
    reasons = [record(each)["reason"] for each in state["messages"] if each.type == "ai"]
    assert reasons == ["matched", "tool_loop", "tool_loop", "follow_up", "matched"]
    assert asked(provider) == ["coder"] * 4 + ["writer"]
    assert embeddings.calls == [EXAMPLES, ["a bug"], ["yes, do it"], ["now a poem"]]


def test_a_follow_up_keeps_its_route_inside_another_router(build):
    outer = OrderedFailoverChatModel([build(Keywords())])
    history = ["hello", build(Keywords()).invoke("a poem"), "more"]
    reply = outer.invoke(history)
    assert record(outer.invoke(["hello", reply, "again"]))["inner"]["route"] == "creative"


def test_the_models_error_reaches_the_caller(build, provider):
    provider.script(Fault.bad_key())
    with pytest.raises(Exception, match="401"):
        build(Keywords()).invoke("a bug")
    assert asked(provider) == ["coder"]


async def test_explain_calls_no_chat_model(build, provider):
    router = build(Keywords())
    decision = router.explain("secret bug")
    assert decision == await router.aexplain([HumanMessage("secret bug")])
    assert list(decision.scores) == ["code", "creative"]
    assert decision.nearest["code"] == "write code"
    assert "secret" not in repr(decision) + json.dumps(decision.to_dict())
    assert asked(provider) == []


@pytest.mark.parametrize(("leave_open", "closed"), [(False, 1), (True, 0)])
async def test_closing_closes_the_embedder_once(build, leave_open, closed):
    embeddings = Keywords()
    with build(embeddings, leave_open=leave_open) as router:
        await router.aclose()
    assert embeddings.closed == closed


def test_the_default_may_be_a_route_or_the_name_of_one(provider):
    model = provider.openai()
    general = Route("general", model, ["a lawyer"])
    for listed, default in (([], general), ([general], general), ([general], "general")):
        router = SemanticRoutingChatModel(
            [*routes(model, model), *listed], default=default, embeddings=Keywords()
        )
        for each in (router, router.model_copy(update={"top_k": 1})):
            reply = each.invoke("my lawyer")
            assert (record(reply)["route"], record(reply)["reason"]) == (
                "general",
                "default_example",
            )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: {"routes": []}, "`routes` is empty"),
        (lambda model: {"routes": [Route("a", model)]}, "'a' has no `examples`"),
        (lambda model: {"routes": [model]}, "has no `examples`"),
        (lambda model: {"routes": [Route("a", model, [" "])]}, "example 1 is blank"),
        (lambda model: {"routes": [Route("a", model, [x]) for x in "xy"]}, "Duplicate route name"),
        (lambda model: {"routes": [Route("a", model, ["x"])] * 2}, "Duplicate route name 'a'"),
        (lambda model: {"default": Route("code", model)}, "Duplicate route name 'code'"),
        (lambda model: {"default": None}, "`default`"),
        (lambda model: {"score_treshold": 0.5}, "Did you mean 'score_threshold'"),
        (lambda model: {"score_threshold": 1.1}, "between -1 and 1"),
        (lambda model: {"score_threshold": float("nan")}, "finite"),
        (lambda model: {"top_k": 3, "score_threshold": 2}, "between -1 and 1"),
        (lambda model: {"top_k": 3, "score_aggregation": "sum", "score_threshold": -4}, "-3 and 3"),
        (lambda model: {"top_k": 0}, "top_k"),
        (lambda model: {"score_aggregation": "max"}, "'mean' or 'sum'"),
        (lambda model: {"embeddings": "minilm"}, "Embeddings"),
    ],
)
def test_mistakes_are_errors_at_construction(provider, change, message):
    model = provider.openai()
    with pytest.raises(ValueError, match=message):
        SemanticRoutingChatModel(
            **{"routes": routes(model, model), "default": model, **change(model)}
        )
