"""A second route starts beside a slow one."""

import pytest

from langchain_routing import OrderedFailoverChatModel, Route
from langchain_routing.testing import Fault
from tests import ways
from tests.fakes import Down, Recorder, Scripted, eventually, fails, says
from tests.ways import EVERY, MAIN, ask, each


@each(EVERY)
@pytest.mark.parametrize("fault", [Fault.hang(), Fault.empty_chunks()])
def test_the_first_real_output_wins_and_the_loser_is_closed(way, primary, backup, fault):
    primary.default = fault
    model = OrderedFailoverChatModel(
        [Route("a", primary.openai()), Route("b", backup.anthropic())], hedge_after=0.05
    )
    tracer = Recorder()
    seen = ask(way, model, config={"callbacks": [tracer]})
    assert (seen.text, "".join(tracer.tokens), tracer.open_runs) == ("Hello from backup.",) * 2 + (
        set(),
    )
    assert seen.trail == [("a", "abandoned"), ("b", "completed")]
    assert [attempt.hedge for attempt in seen.attempts] == [False, True]
    assert model.health()["a"].failures == 0
    assert primary.wait_until_idle()


@each(EVERY)
def test_the_first_route_can_still_win(way):
    hedge, tracer = says("hedge", after=1.0), Recorder()
    model = OrderedFailoverChatModel([says("first wins", "a", after=0.3), hedge], hedge_after=0.02)
    seen = ask(way, model, config={"callbacks": [tracer]})
    assert (seen.text, seen.trail) == ("first wins", [("hedge", "abandoned"), ("a", "completed")])
    assert eventually(lambda: hedge.streams_closed == 1)
    assert "hedge" not in tracer.tokens


@each(MAIN)
def test_a_flowing_answer_is_not_hedged(way):
    second = says("b")
    model = OrderedFailoverChatModel(
        [Scripted(steps=["one", 0.8, " two"]), second], hedge_after=0.5
    )
    assert (ask(way, model).text, second.calls) == ("one two", [])


@each(MAIN)
@pytest.mark.parametrize("swap", [False, True])
def test_when_one_of_the_pair_fails_the_other_goes_on(way, swap):
    routes = [fails(after=[0.2]), says("ok", after=0.7)]
    model = OrderedFailoverChatModel(routes[::-1] if swap else routes, hedge_after=0.02)
    assert ask(way, model).trail == [("down", "outage"), ("ok", "completed")]


@each([ways.invoke, ways.ainvoke])
def test_the_loser_is_asked_again_if_the_winner_fails_unseen(way):
    routes = [says("slow", after=0.6), Scripted(name="b", steps=["half", 0.1, Down()])]
    seen = ask(way, OrderedFailoverChatModel(routes, hedge_after=0.02))
    assert seen.trail == [("slow", "abandoned"), ("b", "outage"), ("slow", "completed")]


@each([ways.invoke, ways.astream])
def test_the_budget_keeps_a_general_slowdown_from_doubling_the_load(way):
    second = says("b")
    model = OrderedFailoverChatModel([says("a", after=0.04), second], hedge_after=0.002)
    for _ in range(40):
        ask(way, model)
    assert 3 <= len(second.calls) <= 1 + 40 * 0.1


@each([ways.invoke, ways.astream])
def test_auto_learns_the_delay_from_the_route(way):
    first, second = says("a"), says("b")
    model = OrderedFailoverChatModel([first, second], hedge_after="auto", hedge_budget=1)
    for _ in range(5):
        ask(way, model)
    assert second.calls == []
    first.steps = [20.0, "late"]
    assert ask(way, model).text == "b"


@pytest.mark.parametrize("settings", [{"max_attempts": 1}, {"circuit_breaker": {"failures": 1}}])
def test_no_hedge_goes_past_max_attempts_or_to_an_open_route(settings):
    down = fails()
    routes = (
        [says("a", after=0.1), down] if "max_attempts" in settings else [down, says("a", after=0.1)]
    )
    model = OrderedFailoverChatModel(routes, hedge_after=0.02, hedge_budget=1, **settings)
    model.invoke("hi")
    assert ask(ways.invoke, model).trail == [("a", "completed")]
