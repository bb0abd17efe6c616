"""Hedging's budget and its learned delay."""

from threading import Thread

from hypothesis import given
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from langchain_routing.core.hedging import MARGIN, MAX_SAVED, MIN_SAMPLES, WINDOW, Hedging
from tests.core.clock import seeded


class Budget(RuleBasedStateMachine):
    @initialize(share=st.sampled_from([0.125, 0.5, 1]))
    def begin(self, share):
        self.hedging, self.share = Hedging(1.0, share), share
        self.requests = self.hedges = self.burst = self.since_hedge = 0

    @rule(count=st.sampled_from([1, 3, 100]))
    def serve(self, count):
        for _ in range(count):
            self.hedging.earn()
        self.requests += count
        self.since_hedge += count
        self.burst = 0

    @rule(count=st.sampled_from([1, 2, 20]))
    def hedge(self, count):
        for _ in range(count):
            if self.hedging.spend():
                self.hedges, self.burst, self.since_hedge = self.hedges + 1, self.burst + 1, 0
            else:
                assert self.hedges
                assert self.since_hedge * self.share < 1

    @rule()
    def find_no_route(self):
        if self.hedging.spend():
            self.hedging.refund()

    @invariant()
    def hedges_stay_within_their_share(self):
        assert self.hedges <= 1 + self.requests * self.share
        assert self.burst <= MAX_SAVED


TestBudget = Budget.TestCase
TestBudget.settings = seeded(40, stateful_step_count=20)


@seeded(40)
@given(st.randoms(use_true_random=True), st.integers(0, 250))
def test_the_delay_follows_recent_waits_and_ignores_a_few_stalls(draw, count):
    hedging = Hedging("auto", 0.1)
    for number in range(count):
        is_stall = number % 25 == 24 or number < count - WINDOW
        hedging.observe("a", 60 if is_stall else draw.uniform(1, 2))
    assert hedging.delay("b") is None
    if count < MIN_SAMPLES:
        assert hedging.delay("a") is None
    else:
        assert MARGIN <= hedging.delay("a") <= 2 * MARGIN


def test_the_collector_may_report_a_forgotten_stream_at_any_moment():
    hedging = Hedging("auto", 0.1)

    class Interrupted(str):
        """Its hash is taken inside the lock, where a collection could run as well."""

        def __hash__(self):
            hedging.observe("forgotten", 1.0)
            return 0

    thread = Thread(target=hedging.delay, args=(Interrupted("a"),), daemon=True)
    thread.start()
    thread.join(5)
    assert not thread.is_alive()
