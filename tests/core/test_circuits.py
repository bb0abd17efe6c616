"""The breaker's promises, under any interleaving of requests that overlap in time."""

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from langchain_routing.core.circuits import PROBE_LEASE, Circuits, RouteHealth
from langchain_routing.core.failures import MISCONFIGURED, TRANSIENT, Failure, FailureKind
from langchain_routing.core.settings import CircuitBreaker
from tests.core.clock import FakeClock, seeded

SETTINGS = CircuitBreaker(cooldown=4, max_cooldown=16, max_retry_after=64)
OUTAGES = st.sampled_from([Failure(FailureKind.OUTAGE), Failure(FailureKind.TIMEOUT)])
FAILURES = st.builds(Failure, st.sampled_from(FailureKind), st.sampled_from([None, 1, 32, 512]))


class Breaker(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.clock = FakeClock()
        self.circuits = Circuits(SETTINGS, self.clock)
        self.announced = []
        self.circuits.listeners.append(lambda route, health: self.announced.append(health))
        self.running = []
        self.in_a_row = []
        self.opened_at = self.probed_at = None
        self.cooldown = 0

    @property
    def health(self):
        return self.circuits.health("a")

    @rule(seconds=st.sampled_from([0.5, 4, 16, 64, 512]))
    def wait(self, seconds):
        self.clock.now += seconds

    @rule(as_last_resort=st.booleans())
    def start(self, as_last_resort):
        is_probed = self.probed_at is not None and self.clock() < self.probed_at + PROBE_LEASE
        expected = {"closed": "closed", "open": None, "half_open": None if is_probed else "probe"}
        admission = self.circuits.admit("a")
        assert admission == expected[self.health.state]
        if admission == "probe":
            self.probed_at = self.clock()
        if admission or as_last_resort:
            self.running.append((self.clock(), admission == "probe"))
            self.clock.now += 0.25

    @precondition(lambda self: self.running)
    @rule(which=st.integers(0, 3), outcome=FAILURES | st.sampled_from(["completed", "abandoned"]))
    def end(self, which, outcome):
        started, is_probe = self.running.pop(which % len(self.running))
        if outcome == "completed":
            self.succeed(started)
        elif outcome != "abandoned":
            self.fail(started, outcome)
        if is_probe:
            self.circuits.release_probe("a")
            self.probed_at = None

    @rule(failure=FAILURES)
    def succeed_after_another_has_failed(self, failure):
        started = self.clock()
        self.clock.now += 0.25
        self.fail(self.clock(), failure)
        self.succeed(started)

    @rule(failures=st.lists(OUTAGES, min_size=1, max_size=3))
    def fail_at_once(self, failures):
        for failure in failures:
            self.fail(self.clock(), failure)

    @rule(seconds=st.sampled_from([1, 32]))
    def hear_from_a_replica(self, seconds):
        before = self.health
        self.circuits.adopt("a", RouteHealth("open", FailureKind.OUTAGE, retry_in=seconds))
        self.expect_opening(before, seconds)
        assert not self.announced

    def succeed(self, started):
        before = self.health
        self.circuits.succeeded("a", started)
        if self.opened_at is not None and started < self.opened_at:
            assert (self.health, self.announced) == (before, [])
            return
        assert self.health == RouteHealth()
        assert self.announced == ([] if before.state == "closed" else [RouteHealth()])
        self.in_a_row, self.announced, self.cooldown = [], [], 0
        self.opened_at = self.probed_at = None

    def fail(self, started, failure):
        before = self.health
        self.circuits.failed("a", started, failure)
        if failure.kind in TRANSIENT | MISCONFIGURED:
            self.in_a_row.append(failure.kind)
        extended = self.expect_opening(before, self.opening_for(before, started, failure))
        assert self.announced == ([self.health] if extended else [])
        self.announced = []

    def opening_for(self, before, started, failure):
        if failure.kind in MISCONFIGURED:
            return SETTINGS.misconfigured_cooldown
        if failure.kind is FailureKind.RATE_LIMIT:
            return {None: 4, 512: 64}.get(failure.retry_after, failure.retry_after)
        trips = len(self.in_a_row) >= 3 or self.in_a_row.count(FailureKind.TIMEOUT) >= 2
        counts = trips if before.state == "closed" else started >= self.open_until
        if failure.kind not in TRANSIENT or not counts:
            return 0
        self.cooldown = {0: 4, 4: 8}.get(self.cooldown, 16)
        return self.cooldown

    def expect_opening(self, before, seconds):
        """Overlapping openings keep the later end."""
        assert self.health.retry_in == max(before.retry_in, seconds)
        if seconds <= before.retry_in:
            assert self.health.state == before.state
            return False
        self.opened_at, self.open_until = self.clock(), self.clock() + seconds
        return True

    @invariant()
    def failures_are_counted_against_their_own_route(self):
        assert self.health.failures == len(self.in_a_row)
        assert (self.circuits.health("b"), self.circuits.admit("b")) == (RouteHealth(), "closed")


TestBreaker = Breaker.TestCase
TestBreaker.settings = seeded(100, stateful_step_count=40)
