"""Selecting one model."""

import json

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.load import dumps
from langchain_core.messages import AIMessage, HumanMessage

from langchain_routing import NoRouteError, OrderedFailoverChatModel, Route, RoutingChatModel
from langchain_routing.testing import Fault
from tests.fakes import Down, Scripted, fails, says
from tests.ways import DIRECT, EVERY, ask, each


@each(EVERY)
def test_the_selected_model_answers_and_the_reply_records_it(way):
    short, long = says("short answer"), says("long answer", name="long")
    router = RoutingChatModel.create(lambda c: long if len(c.messages[-1].text) > 5 else short)
    seen = ask(way, router, "a long question")
    assert seen.text == "long answer"
    assert json.loads(json.dumps(seen.record)) == seen.record
    assert seen.record["route"] == "long"
    assert [attempt["outcome"] for attempt in seen.record["attempts"]] == ["completed"]
    assert short.calls == []


async def choose_async(context):
    return says("chosen")


class SyncSubclass(RoutingChatModel):
    def select_model(self, context):
        return says("chosen")


class AsyncSubclass(RoutingChatModel):
    async def aselect_model(self, context):
        return says("chosen")


@each(DIRECT)
@pytest.mark.parametrize(
    "build", [lambda: RoutingChatModel.create(choose_async), SyncSubclass, AsyncSubclass]
)
def test_any_kind_of_selector_serves_any_kind_of_call(way, build):
    assert ask(way, build()).text == "chosen"


async def test_a_sync_call_with_an_async_selector_works_inside_a_running_loop():
    assert RoutingChatModel.create(choose_async).invoke("hi").text == "chosen"


@each(DIRECT)
def test_each_call_has_its_own_context(way):
    contexts = []
    router = RoutingChatModel.create(lambda context: contexts.append(context) or says("ok"))
    ask(way, router, "one", {"configurable": {"thread_id": 7}})
    ask(way, router, "two", {"configurable": {"thread_id": 7, "session_id": "s"}})
    assert [(c.messages[0].text, c.session_id) for c in contexts] == [("one", "7"), ("two", "s")]
    assert contexts[0].state is not contexts[1].state


def test_a_stream_selects_only_when_it_is_read():
    contexts = []
    chunks = RoutingChatModel.create(lambda c: contexts.append(c) or says("ok")).stream("hi")
    assert contexts == []
    list(chunks)
    assert len(contexts) == 1


@each(DIRECT)
def test_a_selector_changes_copies_and_route_options_go_on_top(way):
    model = says("ok")

    def select(context):
        context.options["stop"].append("b")
        context.options["extra"]["depth"] = 2
        context.messages.append(HumanMessage("added"))
        return Route("only", model, options={"seed": 2})

    messages, stop, extra = [HumanMessage("hi")], ["a"], {"depth": 1}
    ask(way, RoutingChatModel.create(select), messages, stop=stop, extra=extra, seed=1)
    [(sent, options)] = model.calls
    assert [message.text for message in sent] == ["hi", "added"]
    assert options == {"stop": ["a", "b"], "extra": {"depth": 2}, "seed": 2}
    assert (len(messages), stop, extra) == (1, ["a"], {"depth": 1})


@each(DIRECT)
def test_a_plain_router_selects_once_and_raises_the_models_error_as_it_is(way):
    error = Down()
    model = fails(error=error)
    seen = ask(way, RoutingChatModel.create(lambda _: model))
    assert seen.error is error
    assert not hasattr(error, "__notes__")
    assert len(model.calls) == 1


@each(DIRECT)
def test_a_selectors_error_reaches_the_caller_and_is_no_attempt(way):
    seen = ask(way, RoutingChatModel.create(lambda _: 1 / 0))
    assert isinstance(seen.error, ZeroDivisionError)
    assert seen.attempts == []


@each(DIRECT)
def test_selecting_nothing_is_an_error(way):
    assert isinstance(ask(way, RoutingChatModel.create(lambda _: None)).error, NoRouteError)


def test_a_selector_may_choose_by_name():
    router = RoutingChatModel.create(
        lambda c: c.messages[0].text, routes=[Route("fast", says("f"))]
    )
    assert router.invoke("fast").text == "f"
    with pytest.raises(NoRouteError, match="Did you mean 'fast'"):
        router.invoke("fsat")


def test_a_provider_string_serves_as_a_route(primary, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{primary.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "loopback")
    for model in (
        OrderedFailoverChatModel(["openai:gpt-4o"]),
        RoutingChatModel.create(lambda _: "openai:gpt-4o"),
    ):
        assert model.invoke("hi").response_metadata["routing"]["route"] == "openai:gpt-4o"


def test_closing_closes_each_model_once_even_through_nested_routers():
    shared, other = says("a"), says("b")
    inner = OrderedFailoverChatModel([shared, other])
    with OrderedFailoverChatModel([shared, shared.bind(seed=1), inner]) as model:
        pass
    model.close()
    inner.close()
    assert (shared.times_closed, other.times_closed) == (1, 1)


async def test_aclose_prefers_a_models_aclose_and_goes_on_after_an_error():
    class Broken(Scripted):
        async def aclose(self):
            raise Down

    last = says("b")
    with pytest.raises(Down):
        async with OrderedFailoverChatModel([Broken(steps=[]), last]):
            pass
    assert last.times_closed == 1


def test_leave_open_and_create_close_nothing():
    model = says("a")
    OrderedFailoverChatModel([model], leave_open=True).close()
    with RoutingChatModel.create(lambda _: model, routes=[model]) as router:
        router.invoke("hi")
    assert model.times_closed == 0


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda m: OrderedFailoverChatModel([m], first_token_timout=1), "'first_token_timeout'"),
        (lambda m: OrderedFailoverChatModel([m], circuit_breaker={"colldown": 1}), "'cooldown'"),
        (lambda m: OrderedFailoverChatModel([m], timeout=-1), "timeout"),
        (lambda m: OrderedFailoverChatModel([m], max_attempts=0), "max_attempts"),
        (lambda m: OrderedFailoverChatModel([m], cache=InMemoryCache()), "each route's model"),
        (lambda m: OrderedFailoverChatModel([]), "at least one"),
        (lambda m: OrderedFailoverChatModel(m), "list of routes"),
        (lambda m: OrderedFailoverChatModel([42]), "got int"),
        (lambda m: OrderedFailoverChatModel([None]), "no model"),
        (lambda m: OrderedFailoverChatModel([Route("a", m), Route("a", m)]), "Duplicate"),
        (lambda m: RoutingChatModel(), "needs a selector"),
        (lambda m: Route("a", m, examples="one text"), "list of texts"),
        (lambda m: Route("a", m, price=(1, -2)), "price"),
        (lambda m: Route(m, "a"), "name comes first"),
    ],
)
def test_a_mistake_is_named_at_construction(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build(says("ok"))


def test_a_route_that_gives_no_message_is_named():
    model = OrderedFailoverChatModel([Route("parsed", says("ok") | (lambda reply: reply.text))])
    with pytest.raises(TypeError, match="Route 'parsed' gave a"):
        model.invoke("hi")


def test_secrets_stay_out_of_reprs_records_notes_and_logs(primary, backup, caplog):
    primary.default = backup.default = Fault.status(401, message="bad key SECRET")
    routes = [
        primary.openai(default_headers={"x-key": "SECRET"}),
        Route("b", backup.anthropic(), options={"extra_headers": {"x-key": "SECRET"}}),
    ]
    model = OrderedFailoverChatModel(routes)
    with caplog.at_level("DEBUG", "langchain_routing"):
        seen = ask(DIRECT[0], model, "SECRET prompt")
    with pytest.raises(ValueError) as mistake:
        OrderedFailoverChatModel(routes, timout=1)
    shown = [model, model.routes, dumps(model), model.bind(), seen.attempts, seen.error.__notes__]
    shown += [[a.to_dict() for a in seen.attempts], model.health(), caplog.text, mistake.value]
    assert "Check its set-up" in caplog.text
    assert "SECRET" not in repr(shown)


def test_a_copy_with_an_update_uses_the_new_settings():
    model = OrderedFailoverChatModel([fails(), says("ok")])
    with pytest.raises(Down):
        model.model_copy(update={"max_attempts": 1}).invoke("hi")
    assert model.model_copy().invoke("hi").text == "ok"


def test_a_route_that_overrides_its_model_is_described_as_that_model(primary):
    client = primary.openai("gpt-4o-mini")
    model = OrderedFailoverChatModel(
        [client.bind(model="gpt-4o"), Route("b", client, options={"model": "o3"})]
    )
    assert [(r.model_id, r.profile) for r in model.routes] == [
        ("openai:gpt-4o", None),
        ("openai:o3", None),
    ]


@each(DIRECT)
def test_each_prompt_becomes_a_message_of_its_own(way):
    model = says("ok")
    router = OrderedFailoverChatModel([model])
    ask(way, router, "one"), ask(way, router, "two")
    [first], [second] = (messages for messages, _ in model.calls)
    assert first == HumanMessage("one", id=first.id)
    assert first.id != second.id
    assert first.additional_kwargs is not second.additional_kwargs


def test_a_model_with_an_invoke_of_its_own_is_called_through_it():
    class Shouting(Scripted):
        def invoke(self, *args, **kwargs):
            return AIMessage(super().invoke(*args, **kwargs).text.upper())

    assert OrderedFailoverChatModel([Shouting(steps=["ok"])]).invoke("hi").text == "OK"
