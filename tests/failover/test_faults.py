"""The fault table: real clients on default settings, against what providers really do."""

from uuid import uuid4

import pytest

from langchain_routing import OrderedFailoverChatModel, Route
from langchain_routing.testing import Fault, Reply
from tests import ways
from tests.ways import MAIN, ask, each

CLIENTS = pytest.mark.parametrize("client", ["openai", "anthropic"])

BEFORE_OUTPUT = {
    "500": (Fault.status(500), "outage", "closed"),
    "overloaded": (Fault.overloaded(), "outage", "closed"),
    "refused": (None, "outage", "closed"),
    "reset": (Fault.disconnect(), "outage", "closed"),
    "error-in-stream": (Fault.stream_error(), "outage", "closed"),
    "cut": (Fault.cut(), "outage", "closed"),
    "empty": (Fault.empty_stream(), "outage", "closed"),
    "html": (Fault.html(), "outage", "closed"),
    "429": (Fault.rate_limit(retry_after=2), "rate_limit", "open"),
    "billing": (Fault.billing(), "billing", "open"),
    "bad-key": (Fault.bad_key(), "auth", "open"),
    "missing-model": (Fault.missing_model(), "not_found", "open"),
    "overflow": (Fault.context_overflow(), "context_overflow", "closed"),
    "400": (Fault.status(400), "bad_request", "closed"),
}
SILENCES = {
    "hang": Fault.hang(),
    "keep-alive": Fault.keep_alive(),
    "empty-chunks": Fault.empty_chunks(),
}
AFTER_OUTPUT = {
    "cut": Fault.cut(after=2),
    "reset": Fault.disconnect(after=2),
    "error": Fault.stream_error(after=2),
}


@pytest.fixture
def router(primary, backup, client):
    def build(**settings):
        other = "anthropic" if client == "openai" else "openai"
        routes = [
            Route("a", getattr(primary, client)()),
            Route("b", getattr(backup, other)(profile={})),
        ]
        return OrderedFailoverChatModel(routes, **settings)

    return build


@each(MAIN)
@CLIENTS
@pytest.mark.parametrize(("fault", "kind", "state"), BEFORE_OUTPUT.values(), ids=BEFORE_OUTPUT)
def test_a_fault_before_output_moves_on_at_once(way, router, primary, fault, kind, state):
    model = router()
    primary.default = fault
    if fault is None:
        primary.stop()
    seen = ask(way, model)
    assert (seen.error, seen.text) == (None, "Hello from backup.")
    assert seen.trail == [("a", kind), ("b", "completed")]
    assert primary.request_count == (fault is not None)
    assert model.health()["a"].state == state


@each(MAIN)
@CLIENTS
@pytest.mark.parametrize("fault", SILENCES.values(), ids=SILENCES)
def test_a_silent_route_is_given_up_and_hung_up_on(way, router, primary, fault):
    primary.default = fault
    seen = ask(way, router(first_token_timeout=0.1))
    assert (seen.error, seen.text) == (None, "Hello from backup.")
    assert seen.trail == [("a", "timeout"), ("b", "completed")]
    assert primary.wait_until_idle()


@each(MAIN)
@CLIENTS
@pytest.mark.parametrize("fault", AFTER_OUTPUT.values(), ids=AFTER_OUTPUT)
def test_a_broken_answer_is_never_a_success_and_never_spliced(way, router, primary, backup, fault):
    primary.default = fault
    seen = ask(way, router())
    if way in ways.WHOLE:
        assert (seen.error, seen.text) == (None, "Hello from backup.")
    else:
        assert (seen.text, seen.trail, backup.request_count) == ("Hello from", [("a", "outage")], 0)
        assert seen.error is not None


@each(MAIN)
@CLIENTS
def test_a_stall_after_output_ends_at_the_idle_timeout(way, router, primary):
    primary.default = Fault.stall(after=1)
    seen = ask(way, router(idle_timeout=0.5))
    assert seen.attempts[0].exception.phase == "idle_timeout"
    assert seen.text == ("Hello from backup." if way in ways.WHOLE else "Hello")
    assert primary.wait_until_idle()


@each(MAIN)
@CLIENTS
@pytest.mark.parametrize("fault", [Fault.content_filter(), Fault.refusal()], ids=["400", "200"])
def test_a_refusal_tries_another_route_only_on_opt_in(way, router, primary, backup, fault):
    primary.default = fault
    assert len(ask(way, router()).attempts) == 1
    assert backup.request_count == 0
    model = router(failover_on_refusal=True)
    seen = ask(way, model)
    assert (seen.text, seen.trail) == ("Hello from backup.", [("a", "refusal"), ("b", "completed")])
    assert model.health()["a"].failures == 0


@each(MAIN)
@CLIENTS
def test_the_last_routes_refusal_is_a_reply_even_on_opt_in(way, router, primary, backup):
    primary.default = backup.default = Fault.refusal()
    seen = ask(way, router(failover_on_refusal=True))
    assert (seen.error, seen.record["route"]) == (None, "b")


@CLIENTS
@pytest.mark.parametrize("settings", [{}, {"idle_timeout": 30}])
@pytest.mark.parametrize("config", [None, {"run_id": uuid4()}])
def test_an_abandoned_stream_closes_its_connection(router, primary, settings, config):
    primary.default = Reply("word " * 500, chunk_delay=0.05)
    model = router(**settings)
    chunks = model.stream("hi", config and dict(config))
    next(chunks)
    chunks.close()
    assert primary.wait_until_idle()

    async def abandon():
        chunks = model.astream("hi", config and dict(config))
        await anext(chunks)
        await chunks.aclose()

    ways.wait_for(abandon())
    assert primary.wait_until_idle()


@each([ways.stream, ways.astream])
def test_a_route_whose_server_sends_no_finish_reason_can_say_so(way, primary):
    primary.default = Fault.cut(after=3)
    for model in (
        OrderedFailoverChatModel([Route("a", primary.openai(), require_finish_signal=False)]),
        OrderedFailoverChatModel([primary.openai(require_finish_signal=False)]),
        OrderedFailoverChatModel([primary.openai()], require_finish_signal=False),
    ):
        seen = ask(way, model)
        assert (seen.error, seen.text) == (None, "Hello from primary.")


@pytest.mark.parametrize("client", ["openai"])
def test_the_user_can_override_the_classification(router, primary):
    primary.default = Fault.status(418)

    def classify(error):
        return "billing" if getattr(error, "status_code", None) == 418 else None

    assert ask(ways.invoke, router(classify=classify)).trail[0] == ("a", "billing")
    primary.default = Fault.status(500)
    assert ask(ways.invoke, router(classify=classify)).trail[0] == ("a", "outage")


@each([ways.invoke, ways.astream])
def test_history_and_keywords_cross_providers(way, primary, backup):
    thinker = primary.anthropic(thinking={"type": "enabled", "budget_tokens": 1024})
    model = OrderedFailoverChatModel([thinker, backup.openai()])
    primary.script(Reply("one", reasoning="hmm"), Reply("two"), Fault.status(500))
    history = [("user", "1"), ask(way, model, "1").reply, ("user", "2")]
    options = {"seed": 3, "cache_control": {"type": "ephemeral"}, "max_tokens": 2000}
    assert ask(way, model, history, **options).text == "two"
    assert "hmm" in str(primary.requests[-1].body)
    assert ask(way, model, history, **options).text == "Hello from backup."
    sent = backup.requests[-1].body
    assert "hmm" not in str(sent)
    assert (sent["seed"], sent["max_completion_tokens"], "cache_control" in sent) == (
        3,
        2000,
        False,
    )
