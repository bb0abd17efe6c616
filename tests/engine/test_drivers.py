"""The real sync and async drivers make the same attempts for the same faults."""

import asyncio
from contextlib import aclosing, closing

from hypothesis import given
from hypothesis import strategies as st

from langchain_routing import Route, RoutingContext
from langchain_routing.core.failures import Failure, FailureKind
from langchain_routing.engine import async_driver, sync_driver
from langchain_routing.engine.ordered import OrderedPlan, OrderedRouter, OrderedSettings
from langchain_routing.engine.request import Request
from tests.core.clock import FakeClock, seeded
from tests.engine.simulation import FakeDriver, ProviderError, Script, ScriptedExchange, classify
from tests.fakes import eventually

# So short a hint adds nothing to the clock, so a retry is due at once.
FAILURES = st.builds(Failure, st.sampled_from(FailureKind), retry_after=st.just(1e-30))
OUTAGE = st.just(Failure(FailureKind.OUTAGE, retry_after=1e-30))
CHUNKS = st.lists(st.tuples(st.just(0), st.booleans()), max_size=3).map(tuple)
SCRIPTS = st.lists(
    st.builds(Script, CHUNKS, failure=OUTAGE | FAILURES | st.none()), min_size=1, max_size=2
)
# The clock stands still, so these never fire, but they move the reading to threads and tasks.
TIMERS = ["first_token_timeout", "idle_timeout", "timeout", "hedge_after"]
SETTINGS = st.fixed_dictionaries(
    {"max_attempts": st.sampled_from([None, None, 2, 4])},
    optional=dict.fromkeys(TIMERS, st.just(60.0)),
)


def read(request, leave_after):
    shown = request.exchange.shown
    if request.exchange.whole:
        return shown.append(sync_driver.run(request.reply()))
    with closing(sync_driver.stream(request)) as chunks:
        for chunk in chunks:
            shown.append(chunk)
            if len(shown) == leave_after:
                break
    return None


async def aread(request, leave_after):
    shown = request.exchange.shown
    if request.exchange.whole:
        return shown.append(await request.reply())
    async with aclosing(async_driver.stream(request)) as chunks:
        async for chunk in chunks:
            shown.append(chunk)
            if len(shown) == leave_after:
                break
    return None


def observe(kind, requests, settings, retries):
    routes = [Route(name, "model", retries=retries) for name in "abc"]
    router = OrderedRouter(
        routes, OrderedSettings(classify=classify, **settings), clock=FakeClock()
    )
    for scripts, way, leave_after in requests:
        exchange, context, failure = ScriptedExchange(scripts, way), RoutingContext(), None
        drivers = {"sync": sync_driver.SyncDriver, "async": async_driver.AsyncDriver}
        driver = drivers[kind]() if kind in drivers else FakeDriver(router.clock, exchange)
        request = Request(OrderedPlan(router, context, driver), exchange)
        try:
            if kind == "async":
                asyncio.run(aread(request, leave_after))
            else:
                read(request, leave_after)
        except ProviderError as error:
            failure = error.failure
        assert eventually(lambda: all(play.is_over for play in exchange.plays))  # noqa: B023
        trail = [(a.route, a.outcome, a.kind, a.output_committed) for a in context.attempts]
        yield trail, exchange.shown, failure, router.health()


@seeded(150)
@given(
    st.lists(
        st.tuples(
            st.fixed_dictionaries(dict.fromkeys("abc", SCRIPTS)),
            st.sampled_from(["invoke", "watched", "stream"]),
            st.sampled_from([None, None, 1, 2]),
        ),
        min_size=1,
        max_size=3,
    ),
    SETTINGS,
    st.integers(0, 2),
)
def test_every_driver_makes_the_same_attempts(requests, settings, retries):
    sync, asynchronous, fake = (
        list(observe(kind, requests, settings, retries)) for kind in ("sync", "async", "fake")
    )
    assert sync == asynchronous == fake
