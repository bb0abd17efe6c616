"""The loop's promises, for any faults, timings, deadlines, hedges and callers."""

from asyncio import CancelledError
from contextlib import closing
from dataclasses import dataclass
from math import inf

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from langchain_routing import AttemptCallbackHandler, Route, RoutingContext, RoutingTimeoutError
from langchain_routing.core.failures import Failure, FailureKind
from langchain_routing.core.hooks import Hook
from langchain_routing.engine import sync_driver
from langchain_routing.engine.ordered import OrderedPlan, OrderedRouter, OrderedSettings
from langchain_routing.engine.request import Request
from tests.core.clock import FakeClock, seeded
from tests.engine.simulation import FakeDriver, ProviderError, Script, ScriptedExchange, classify

KINDS = ["outage", "outage", "outage", "rate_limit", "auth", "bad_request", "refusal"]


class HookError(Exception):
    pass


@dataclass
class Caller:
    way: str = "invoke"
    lag: float = 0
    pause: float = 0
    cancel_after: float = inf
    leave_after: float = inf
    hook_fails_at: int | None = None


def random_settings(draw):
    return OrderedSettings(
        max_attempts=draw.choice([None, None, 1, 2, 2, 3]),
        first_token_timeout=draw.choice([None, 2.0]),
        idle_timeout=draw.choice([None, None, 3.0]),
        timeout=draw.choice([None, None, 2.0, 6.0]),
        hedge_after=draw.choice([None, 1.0, 1.0, "auto"]),
        hedge_budget=draw.choice([0.25, 1]),
        circuit_breaker=draw.choice([False, True, {"failures": 1, "cooldown": 1.0}]),
        failover_on_refusal=draw.random() < 0.3,
        classify=classify,
    )


def random_script(draw):
    def gap():
        return draw.choice([0, 0, 0.25, 0.5, 1, 1.5, 2, 8])

    chunks = tuple((gap(), draw.random() < 0.6) for _ in range(draw.randint(0, 3)))
    failure = Failure(FailureKind(draw.choice(KINDS)), retry_after=1)
    return Script(chunks, gap(), failure if draw.random() < 0.6 else None)


def random_caller(draw):
    return Caller(
        way=draw.choice(["invoke", "watched", "stream"]),
        lag=draw.choice([0, 0.25, 0.5]),
        pause=draw.choice([0, 4]),
        cancel_after=draw.randrange(24) / 4 if draw.random() < 0.2 else inf,
        leave_after=draw.choice([inf, inf, inf, 1, 2]),
        hook_fails_at=draw.choice([*[None] * 8, 1, 2]),
    )


class Run:
    """One request, and all that its caller saw."""

    def __init__(self, router, scripts, caller):
        self.router, self.settings, self.caller = router, router.settings, caller
        self.health_before, self.began = router.health(), router.clock()
        self.exchange = ScriptedExchange(scripts, caller.way)
        self.exchange.handlers = [sink := AttemptCallbackHandler()]
        self.driver = FakeDriver(router.clock, self.exchange, caller.lag, caller.cancel_after)
        plan = OrderedPlan(router, RoutingContext(), self.driver)
        plan.on_update = Hook(self.on_update, self.on_update)
        self.updates, self.error, self.has_left = [], None, False
        try:
            self.call(Request(plan, self.exchange))
        except (ProviderError, RoutingTimeoutError, HookError, CancelledError) as error:
            self.error = error
        self.attempts, self.sunk = plan.context.attempts, sink.attempts
        self.plays, self.text = self.exchange.plays, "".join(self.exchange.shown)

    def call(self, request):
        shown = self.exchange.shown
        if self.caller.way != "stream":
            reply = sync_driver.run(request.reply())
            shown += [] if self.caller.way == "watched" else [reply]
            return
        with closing(sync_driver.stream(request)) as chunks:
            for chunk in chunks:
                shown.append(chunk)
                if len(shown) == self.caller.leave_after:
                    self.has_left = True
                    return
                back_at = self.router.clock() + self.caller.pause
                self.driver.pass_until(back_at, is_cancellable=False)

    def on_update(self, context, attempt, is_terminal):
        self.updates.append((attempt, is_terminal, len(self.exchange.plays)))
        if len(self.updates) == self.caller.hook_fails_at:
            raise HookError


def every_attempt_is_closed_and_reported_once(run):
    assert run.attempts == run.sunk == [attempt for attempt, _, _ in run.updates]
    assert sorted(a.route for a in run.attempts) == sorted(p.flight.route.name for p in run.plays)
    assert all(play.is_over for play in run.plays)
    assert len(run.plays) <= (run.settings.max_attempts or inf)


def an_attempt_is_reported_before_the_next_is_selected(run):
    for position, play in enumerate(run.plays):
        reported = sum(started <= position for _, _, started in run.updates)
        assert reported == position - play.flight.hedge


def only_the_last_report_is_terminal(run):
    flags = [is_terminal for _, is_terminal, _ in run.updates]
    assert not any(flags[:-1])
    if run.error is None or isinstance(run.error, ProviderError):
        assert flags[-1]


def the_caller_hears_one_attempt_and_all_of_it(run):
    committed = [play for play in run.plays if play.flight.committed]
    assert len(committed) <= 1
    if run.error is None and not run.has_left:
        assert [a.outcome for a in run.attempts].count("completed") == 1
        whole = [play.text for play in run.plays if not play.script.failure]
        assert run.text in whole
    elif run.text:
        assert committed[0].text.startswith(run.text)
    if run.has_left and run.text:
        assert run.attempts[-1].exception is None


def nothing_starts_once_the_request_is_settled(run):
    last_start = max((play.flight.started for play in run.plays), default=-inf)
    assert last_start < run.began + (run.settings.timeout or inf)
    for position, (attempt, _, started) in enumerate(run.updates, 1):
        is_refused = attempt.kind == "refusal" and not run.settings.failover_on_refusal
        if attempt.output_committed or is_refused or position == run.caller.hook_fails_at:
            assert started == len(run.plays)
    if run.driver.was_cancelled:
        assert isinstance(run.error, CancelledError | HookError)


def a_request_fails_only_when_nothing_is_left(run):
    if not isinstance(run.error, ProviderError):
        return
    last = [attempt for attempt in run.attempts if attempt.exception][-1]
    assert run.error is last.exception
    assert all(str(attempt) in run.error.__notes__[-1] for attempt in run.attempts)
    is_refused = last.kind == "refusal" and not run.settings.failover_on_refusal
    if not (last.output_committed or is_refused or len(run.plays) == run.settings.max_attempts):
        failed = {attempt.route for attempt in run.attempts if attempt.exception}
        assert failed == {route.name for route in run.router.routes}


def deadlines_cut_only_what_they_should(run):
    settings, lag = run.settings, run.caller.lag
    assert getattr(run.error, "phase", None) != "first_token_timeout"
    for attempt in run.attempts:
        if getattr(attempt.exception, "phase", None) == "first_token_timeout":
            assert attempt.time_to_first_update is None
            assert attempt.duration >= settings.first_token_timeout
    for play in run.plays:
        if getattr(play.flight.timeout, "phase", None) == "idle_timeout":
            gaps = [gap for gap, _ in play.script.chunks]
            assert max(*gaps, play.script.last_gap) >= settings.idle_timeout
    if settings.timeout and not (run.caller.way == "stream" and run.caller.pause):
        assert run.router.clock() <= run.began + settings.timeout + 12 * lag
    if not lag and settings.first_token_timeout and not settings.max_attempts:
        untried = {route.name for route in run.router.routes}
        for play in run.plays:
            untried.discard(play.flight.route.name)
            waited = (play.flight.first_output_at or -inf) - play.flight.started
            assert waited <= settings.first_token_timeout or not untried or settings.hedge_after


def a_duration_leaves_out_the_readers_time(run):
    if not run.caller.lag and len(run.plays) == 1:
        script = run.plays[0].script
        assert run.attempts[0].duration <= sum(gap for gap, _ in script.chunks) + script.last_gap


def a_hedge_starts_only_beside_a_silent_attempt(run):
    for position, play in enumerate(run.plays):
        if play.flight.hedge and run.settings.hedge_after != "auto":
            assert any(
                earlier.flight.started + run.settings.hedge_after <= play.flight.started
                and (earlier.flight.first_output_at or inf) >= play.flight.started
                for earlier in run.plays[:position]
            )


def only_a_routes_own_failures_count_against_it(run):
    for name, health in run.router.health().items():
        errors = [a.exception for a in run.attempts if a.route == name]
        own = sum(
            isinstance(error, ProviderError) or getattr(error, "phase", "timeout") != "timeout"
            for error in errors
        )
        assert health.failures <= run.health_before[name].failures + own
        if health.state == "half_open":
            assert run.router.circuits.admit(name) == "probe"
            run.router.circuits.release_probe(name)


PROMISES = [
    every_attempt_is_closed_and_reported_once,
    an_attempt_is_reported_before_the_next_is_selected,
    only_the_last_report_is_terminal,
    the_caller_hears_one_attempt_and_all_of_it,
    nothing_starts_once_the_request_is_settled,
    a_request_fails_only_when_nothing_is_left,
    deadlines_cut_only_what_they_should,
    a_duration_leaves_out_the_readers_time,
    a_hedge_starts_only_beside_a_silent_attempt,
    only_a_routes_own_failures_count_against_it,
]
# A seeded generator draws a request far faster than a strategy would.
DRAWS = st.randoms(use_true_random=True)


class Engine(RuleBasedStateMachine):
    @initialize(draw=DRAWS)
    def build(self, draw):
        routes = [
            Route(name, "model", retries=draw.choice([0, 0, 2]), retry_first=draw.random() < 0.1)
            for name in "abc"[: draw.choice([1, 2, 2, 3, 3])]
        ]
        self.router = OrderedRouter(routes, random_settings(draw), clock=FakeClock())
        self.requests = self.hedges = 0

    @rule(draw=DRAWS)
    def serve_some(self, draw):
        for _ in range(10):
            scripts = {name: [random_script(draw), random_script(draw)] for name in "abc"}
            run = Run(self.router, scripts, random_caller(draw))
            for promise in PROMISES:
                promise(run)
            self.requests += 1
            self.hedges += sum(attempt.hedge for attempt in run.attempts)

    @rule(seconds=st.sampled_from([2, 400]))
    def rest(self, seconds):
        self.router.clock.now += seconds

    @invariant()
    def hedges_stay_within_the_budget(self):
        assert self.hedges <= 1 + self.requests * self.router.settings.hedge_budget


TestEngine = Engine.TestCase
TestEngine.settings = seeded(400, stateful_step_count=10)


def test_a_hedge_that_lost_to_a_failure_does_not_lift_max_attempts():
    settings = OrderedSettings(max_attempts=2, hedge_after=1.0, classify=classify)
    router = OrderedRouter([Route(name, "model") for name in "ab"], settings, clock=FakeClock())
    speaks_and_fails = Script(((2, True),), failure=Failure(FailureKind.OUTAGE))
    run = Run(router, {"a": [speaks_and_fails], "b": [Script(((8, True),))]}, Caller(lag=0.25))
    assert [attempt.outcome for attempt in run.attempts] == ["failed", "abandoned"]
    for promise in PROMISES:
        promise(run)
