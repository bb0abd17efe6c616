"""`first_token_timeout`, `idle_timeout` and `timeout`."""

import subprocess
import sys
import threading

import pytest

from langchain_routing import OrderedFailoverChatModel, Route, RoutingTimeoutError
from langchain_routing.providers import http
from langchain_routing.testing import Fault, Reply
from tests import ways
from tests.fakes import Recorder, Scripted, eventually, says
from tests.ways import EVERY, MAIN, ask, each


@each(MAIN)
def test_a_flowing_answer_is_never_cut(way):
    flowing = Scripted(steps=["one", 0.8, " two"])
    model = OrderedFailoverChatModel([flowing, says("b")], first_token_timeout=0.5)
    assert ask(way, model).text == "one two"


@each(MAIN)
@pytest.mark.parametrize("settings", [{}, {"max_attempts": 2}])
def test_the_last_route_left_is_never_cut(way, primary, settings):
    primary.default = Fault.status(500)
    routes = [primary.openai(), says("slow", after=0.2), *([says("c")] if settings else [])]
    model = OrderedFailoverChatModel(routes, first_token_timeout=0.1, **settings)
    assert ask(way, model).text == "slow"


@each(MAIN)
@pytest.mark.parametrize("nest", [lambda m: m, lambda m: OrderedFailoverChatModel([m])])
def test_a_route_that_cannot_stream_is_not_cut(way, nest):
    whole = nest(says("whole", after=0.6, disable_streaming=True))
    model = OrderedFailoverChatModel([whole, says("b")], first_token_timeout=0.4)
    assert ask(way, model).text == "whole"


@each([ways.invoke, ways.ainvoke])
@pytest.mark.parametrize("client", ["openai", "anthropic"])
def test_invoke_keeps_its_usage_when_it_streams_inside(way, primary, client):
    route = getattr(primary, client)()
    seen = ask(way, OrderedFailoverChatModel([route, says("b")], first_token_timeout=30))
    assert primary.requests[-1].body["stream"]
    assert (
        seen.reply.usage_metadata["total_tokens"]
        == route.invoke("hi").usage_metadata["total_tokens"]
    )


@each(MAIN)
def test_thinking_time_falls_under_the_first_token_timeout_and_not_the_idle_one(way):
    model = OrderedFailoverChatModel(
        [says("deep", after=0.8), says("b")], first_token_timeout=30, idle_timeout=0.5
    )
    assert ask(way, model).text == "deep"


@each(MAIN)
@pytest.mark.parametrize("step", [Fault.hang(), Reply("word " * 500, chunk_delay=0.02)])
def test_the_overall_timeout_ends_the_request_and_blames_no_route(way, primary, step):
    primary.default = Fault.hang() if way in ways.WHOLE else step
    second = says("never")
    model = OrderedFailoverChatModel([Route("a", primary.openai()), second], timeout=0.2)
    seen = ask(way, model)
    assert isinstance(seen.error, RoutingTimeoutError)
    assert (seen.error.phase, seen.trail, second.calls) == ("timeout", [("a", "deadline")], [])
    assert model.health()["a"].failures == 0
    assert primary.wait_until_idle()


@each(EVERY)
def test_an_attempt_that_was_given_up_is_never_heard_again(way):
    late, tracer = says("too late", after=0.7), Recorder()
    model = OrderedFailoverChatModel([late, says("on time")], first_token_timeout=0.3)
    seen = ask(way, model, config={"callbacks": [tracer]})
    assert (seen.text, tracer.open_runs) == ("on time", set())
    assert eventually(lambda: late.streams_closed == 1)
    assert ("too" in tracer.tokens, len(tracer.ends), len(tracer.errors)) == (False, 1, 1)


@each(MAIN)
@pytest.mark.parametrize("inner_settings", [{}, {"timeout": 60}])
def test_giving_up_a_nested_router_stops_it_without_blaming_its_route(way, primary, inner_settings):
    primary.default = Fault.hang()
    unused = says("unused")
    inner = OrderedFailoverChatModel([Route("a", primary.openai()), unused], **inner_settings)
    assert (
        ask(way, OrderedFailoverChatModel([inner, says("b")], first_token_timeout=0.2)).text == "b"
    )
    assert primary.wait_until_idle()
    assert eventually(lambda: not any(t.name.startswith("routing-") for t in threading.enumerate()))
    assert (unused.calls, inner.health()["a"].failures) == ([], 0)


def test_an_attempt_that_was_given_up_does_not_hold_up_the_exit():
    program = (
        "from langchain_routing import OrderedFailoverChatModel\n"
        "from tests.fakes import says\n"
        "routes = [says('a', after=3600.0), says('b')]\n"
        "print(OrderedFailoverChatModel(routes, first_token_timeout=0.05).invoke('hi').text)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=90
    )
    assert (done.stdout, done.stderr) == ("b\n", "")


@each([ways.invoke, ways.ainvoke, ways.stream, ways.astream])
@pytest.mark.parametrize("client", ["openai", "anthropic"])
def test_with_no_deadline_keep_alives_last_no_longer_than_silence(
    way, primary, client, monkeypatch
):
    monkeypatch.setattr(http, "USUAL_TIMEOUT", 0.2)
    primary.default = Fault.keep_alive()
    model = OrderedFailoverChatModel([Route("a", getattr(primary, client)(timeout=0.2)), says("b")])
    assert [attempt.outcome for attempt in ask(way, model).attempts] == ["failed", "completed"]
    assert primary.wait_until_idle()
