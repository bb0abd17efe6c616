"""A router disappears inside LangChain: real clients in chains, agents and graphs."""

import uuid

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.chat_models import init_chat_model
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.messages import HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.rate_limiters import BaseRateLimiter
from langchain_core.runnables import ConfigurableField
from langchain_core.tools import tool
from langchain_core.tracers.context import collect_runs
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

from langchain_routing import (
    AttemptCallbackHandler,
    OrderedFailoverChatModel,
    Route,
    RoutingChatModel,
)
from langchain_routing.testing import Fault, Reply
from tests import ways
from tests.fakes import Down, Recorder, Scripted, fails, says
from tests.ways import DIRECT, EVERY, MAIN, STREAMED, ask, each, wait_for


@tool
def weather(city: str) -> str:
    """Give the weather in a city."""
    return "sunny"


class Person(BaseModel):
    """Somebody."""

    name: str
    age: int


@pytest.fixture(params=["healthy", "openai-down", "anthropic-down", "nested", "supervised"])
def mixed(request, primary, backup):
    """A router over both dialects, and the provider that will answer."""
    first, second = primary.openai(stream_usage=True), backup.anthropic()
    if request.param == "healthy":
        return OrderedFailoverChatModel([first, second]), primary
    primary.default = Fault.stream_error()
    if request.param == "anthropic-down":
        first, second = primary.anthropic(), backup.openai(stream_usage=True)
    if request.param == "nested":
        inner = OrderedFailoverChatModel([first, second])
        router = RoutingChatModel.create(lambda _: inner, routes=[inner])
        return OrderedFailoverChatModel([OrderedFailoverChatModel([first]), router]), backup
    settings = {"first_token_timeout": 30, "timeout": 60} if request.param == "supervised" else {}
    return OrderedFailoverChatModel([first, second], **settings), backup


@each(EVERY)
def test_each_token_arrives_once_and_usage_is_counted_once(way, mixed):
    model, answering = mixed
    tracer = Recorder()
    with get_usage_metadata_callback() as usage:
        seen = ask(way, model, config={"callbacks": [tracer, usage]})
    assert (seen.error, seen.text) == (None, f"Hello from {answering.name}.")
    [(name, counted)] = usage.usage_metadata.items()
    assert name == answering.requests[-1].body["model"]
    assert counted["total_tokens"] == seen.reply.usage_metadata["total_tokens"] > 0
    assert (
        sum(a.usage["total_tokens"] for a in seen.attempts if a.usage and not a.kind)
        == counted["total_tokens"]
    )
    assert (len(tracer.ends), tracer.open_runs) == (1, set())


def test_a_chain_runs_and_streams(mixed):
    model, answering = mixed
    chain = ChatPromptTemplate([("user", "Greet {who}")]) | model | StrOutputParser()
    expected = f"Hello from {answering.name}."
    assert chain.batch([{"who": "a"}, {"who": "b"}]) == [expected] * 2
    assert "".join(chain.stream({"who": "a"})) == expected


@each([ways.agent, ways.aagent, ways.agent_v3, ways.aagent_v3])
def test_an_agent_with_tools_streams_each_token_once(way, mixed, monkeypatch):
    model, answering = mixed
    monkeypatch.setattr(ways, "create_agent", lambda model: create_agent(model, [weather]))
    seen = ask(way, model)
    assert seen.error is None
    assert seen.text.removeprefix("sunny") == f"Hello from {answering.name}."
    assert answering.request_count == 2


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
def test_an_agent_gives_its_response_format(mixed, strategy):
    agent = create_agent(mixed[0], [weather], response_format=strategy(Person))
    if strategy is ToolStrategy:
        mixed[1].script(Reply(tool_calls=[("Person", {"name": "A", "age": 3})]))
    assert isinstance(agent.invoke({"messages": "who?"})["structured_response"], Person)


@pytest.mark.parametrize("native", [True, False])
def test_an_agent_asks_for_native_structured_output_only_if_every_route_has_it(primary, native):
    routes = [primary.openai(), primary.anthropic(profile={"structured_output": native})]
    agent = create_agent(OrderedFailoverChatModel(routes), response_format=Person)
    assert isinstance(agent.invoke({"messages": "who?"})["structured_response"], Person)
    assert ("response_format" in primary.requests[0].body) == native


def test_a_checkpointed_graph_keeps_each_replys_record(mixed):
    model, answering = mixed

    def node(state):
        first, *rest = model.stream(state["messages"])
        return {"messages": first + rest}

    builder = StateGraph(MessagesState).add_node(node).add_edge(START, "node")
    graph, config = builder.compile(InMemorySaver()), {"configurable": {"thread_id": "1"}}
    for _ in range(2):
        parts = graph.stream({"messages": "hi"}, config, stream_mode="messages")
        assert "".join(chunk.text for chunk, _ in parts) == f"Hello from {answering.name}."
    replies = graph.get_state(config).values["messages"][1::2]
    outcomes = [reply.response_metadata["routing"]["attempts"][-1]["outcome"] for reply in replies]
    assert outcomes == ["completed"] * 2


NAMED = {"type": "function", "function": {"name": "weather"}}


@pytest.mark.parametrize(
    ("spellings", "for_openai", "for_anthropic"),
    [
        ([None, False], None, None),
        (["auto", {"type": "auto"}], "auto", {"type": "auto"}),
        (["any", "required", True, {"type": "any"}], "required", {"type": "any"}),
        (["none", {"type": "none"}], "none", {"type": "none"}),
        (
            ["weather", NAMED, {"type": "tool", "name": "weather"}],
            NAMED,
            {"type": "tool", "name": "weather"},
        ),
    ],
)
def test_tool_choice_reaches_each_route_in_its_dialect(
    primary, backup, spellings, for_openai, for_anthropic
):
    primary.default = Fault.status(400)
    model = OrderedFailoverChatModel([primary.openai(), backup.anthropic()])
    for spelling in spellings:
        model.bind_tools([weather], tool_choice=spelling).invoke("hi")
        sent_openai, sent_anthropic = primary.requests[-1].body, backup.requests[-1].body
        assert (sent_openai.get("tool_choice"), sent_anthropic.get("tool_choice")) == (
            for_openai,
            for_anthropic,
        )
        assert sent_openai["tools"][0]["function"]["name"] == sent_anthropic["tools"][0]["name"]


def test_a_selector_sees_tools_and_may_change_them_for_one_request(primary):
    client = primary.openai()

    def select(context):
        if context.messages[0].text == "fewer":
            context.options["tools"].pop()
        return client

    bound = RoutingChatModel.create(select).bind_tools([weather, Person])
    for prompt in ("all", "fewer", "all"):
        bound.invoke(prompt)
    assert [len(request.body["tools"]) for request in primary.requests] == [2, 1, 2]


@pytest.mark.parametrize("options", [{}, {"method": "function_calling"}, {"method": "json_schema"}])
def test_structured_output_uses_the_routes_own_method(mixed, options):
    model, answering = mixed
    structured = model.with_structured_output(Person, **options)

    async def streamed():
        return [part async for part in structured.astream("who?")][-1]

    results = [structured.invoke("who?"), wait_for(structured.ainvoke("who?"))]
    results += [list(structured.stream("who?"))[-1], wait_for(streamed())]
    assert all(isinstance(result, Person) for result in results)
    if options:
        assert ("tools" in answering.requests[-1].body) == (options["method"] == "function_calling")


def test_include_raw_gives_the_record_and_the_parsing_error(primary):
    primary.script(Reply(tool_calls=[("Person", {"name": "no age"})]))
    model = OrderedFailoverChatModel([Route("a", primary.anthropic())])
    result = model.with_structured_output(
        Person, include_raw=True, method="function_calling"
    ).invoke("who?")
    assert result["raw"].response_metadata["routing"]["route"] == "a"
    assert (result["parsed"], isinstance(result["parsing_error"], ValueError)) == (None, True)


WRAPPERS = {
    "bind": lambda m: m.bind(seed=7),
    "with_config": lambda m: m.bind(seed=7).with_config(tags=["mine"]),
    "with_retry": lambda m: m.bind(seed=7).with_retry(),
    "with_fallbacks": lambda m: m.model_copy(update={"seed": 7}).with_fallbacks([m]),
    "configurable_fields": lambda m: m.model_copy(update={"streaming": True}).configurable_fields(
        seed=ConfigurableField("seed")
    ),
    "init_chat_model": lambda m: init_chat_model(
        "openai:gpt-4o", configurable_fields=["seed"], base_url=m.openai_api_base, api_key="k"
    ),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_a_wrapped_model_serves_as_a_route(primary, wrap, monkeypatch):
    model = OrderedFailoverChatModel([wrap(primary.openai())])
    config = {"configurable": {"seed": 7}}
    monkeypatch.setattr(ways, "create_agent", lambda model: create_agent(model, [weather]))
    for way in (ways.agent, ways.aagent, ways.events, ways.stream):
        seen = ask(way, model, config=config)
        assert (seen.error, seen.text.removeprefix("sunny")) == (None, "Hello from primary.")
    assert isinstance(model.with_structured_output(Person).invoke("who?", config), Person)
    assert {request.body.get("seed") for request in primary.requests} == {7}


@each([ways.agent, ways.aagent])
def test_a_routes_own_retry_never_repeats_text_that_was_shown(way):
    route = fails(after=["half"]).with_retry(wait_exponential_jitter=False)
    seen = ask(way, OrderedFailoverChatModel([route, says("second")]))
    assert (seen.text, type(seen.error)) == ("half", Down)


@each(EVERY)
def test_a_route_that_cannot_stream_still_answers(way):
    model = OrderedFailoverChatModel([fails(), says("whole", disable_streaming=True)])
    seen = ask(way, model)
    assert (seen.error, seen.reply.text, seen.record["route"]) == (None, "whole", "whole")


def test_a_nostream_tag_leaves_the_call_unwatched():
    model = OrderedFailoverChatModel([fails(after=["half"]), says("ok")], tags=["nostream"])
    assert ask(ways.agent, model).reply.text == "ok"


class Counting(BaseRateLimiter):
    count = 0

    def acquire(self, *, blocking=True):
        self.count += 1
        return True

    async def aacquire(self, *, blocking=True):
        return self.acquire()


@each(MAIN)
def test_the_routers_and_the_routes_own_limiters_and_callbacks_apply(way, primary):
    limiters, tracers = (Counting(), Counting()), (Recorder(), Recorder())
    route = primary.openai(rate_limiter=limiters[0], callbacks=[tracers[0]])
    model = OrderedFailoverChatModel(
        [Route("a", route)],
        rate_limiter=limiters[1],
        callbacks=[tracers[1]],
        tags=["t"],
        metadata={"m": 1},
    )
    ask(way, model)
    assert (
        [limiter.count for limiter in limiters]
        == [len(tracer.ends) for tracer in tracers]
        == [1, 1]
    )
    [start] = tracers[1].starts
    assert "t" in start["tags"]
    assert (start["metadata"]["m"], start["metadata"]["routing_route"]) == (1, "a")


@pytest.mark.parametrize("settings", [{}, {"first_token_timeout": 30}])
def test_a_routes_cache_answers_whole_conversations_and_is_left_clean(primary, settings):
    model = OrderedFailoverChatModel([primary.openai(cache=InMemoryCache()), says("b")], **settings)

    def converse():
        reply = model.invoke("one")
        return model.invoke([HumanMessage("one"), reply, HumanMessage("two")])

    converse(), converse()
    count = primary.request_count
    assert "inner" not in converse().response_metadata["routing"]
    assert primary.request_count == count


@each(DIRECT)
def test_a_callers_run_id_owns_the_attempts(way):
    run_id, tracer = uuid.uuid4(), Recorder()
    seen = ask(
        way,
        OrderedFailoverChatModel([fails(), says("ok")]),
        config={"run_id": run_id, "callbacks": [tracer]},
    )
    assert seen.text == "ok"
    assert [start["parent_run_id"] for start in tracer.starts] == [run_id, run_id]


def test_generate_counts_usage_once_and_traces_the_real_models():
    model = OrderedFailoverChatModel([fails(), says("ok")], circuit_breaker=False)
    prompts = [[HumanMessage("a")], [HumanMessage("b")]]
    with get_usage_metadata_callback() as usage, collect_runs() as runs:
        result = model.generate(prompts)
    assert [generation.text for [generation] in result.generations] == ["ok", "ok"]
    assert usage.usage_metadata["ok"]["total_tokens"] == 10
    assert [run.name for run in runs.traced_runs] == ["down", "ok"] * 2
    assert wait_for(model.agenerate(prompts)).generations[1][0].text == "ok"


def test_the_profile_is_what_all_routes_share():
    big = says("a", profile={"max_input_tokens": 200, "tool_calling": True, "image_inputs": True})
    small = says(
        "b", profile={"max_input_tokens": 100, "tool_calling": True, "image_inputs": False}
    )
    shared = {"max_input_tokens": 100, "tool_calling": True, "image_inputs": False}
    assert OrderedFailoverChatModel([big, small]).profile == shared
    assert OrderedFailoverChatModel([big, says("unknown")]).profile is None


def test_tokens_are_counted_by_the_first_route():
    counting = Scripted(steps=[], custom_get_token_ids=lambda text: [0] * len(text))
    assert OrderedFailoverChatModel([counting]).get_num_tokens("four") == 4
    assert RoutingChatModel.create(lambda _: counting).get_num_tokens("four words are here") > 0


@each(MAIN)
def test_the_handler_works_from_the_constructor_and_a_sink_may_be_async_or_raise(way):
    heard = []

    async def sink(attempt):
        heard.append(attempt.route)

    raising = AttemptCallbackHandler(lambda attempt: 1 / 0, keep=1)
    model = OrderedFailoverChatModel(
        [fails(), says("ok")], callbacks=[raising, AttemptCallbackHandler(sink)]
    )
    assert ask(way, model).text == "ok"
    assert heard == ["down", "ok"]
    assert [attempt.route for attempt in raising.attempts] == ["ok"]


@each(STREAMED)
@pytest.mark.parametrize(
    "reply",
    [Reply(reasoning="Let me think", text="done"), Reply(tool_calls=[("weather", {"city": "x"})])],
)
def test_reasoning_and_tool_calls_commit(way, primary, reply):
    primary.script(reply)
    model = OrderedFailoverChatModel(
        [primary.anthropic(thinking={"type": "enabled", "budget_tokens": 1024})]
    )
    assert ask(way, model).attempts[0].output_committed
