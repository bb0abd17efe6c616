"""Ordered failover: routes, policies, circuits and hedging, for any adapter."""

from collections.abc import Iterable, Sequence
from functools import partial
from hashlib import sha256
from time import perf_counter
from typing import Annotated, Literal

from pydantic import Field

from langchain_routing.core.attempt import FailoverAttempt
from langchain_routing.core.circuits import Circuits, RouteHealth
from langchain_routing.core.clock import Clock
from langchain_routing.core.context import RoutingContext
from langchain_routing.core.errors import RoutingTimeoutError
from langchain_routing.core.failures import MISCONFIGURED, Failure, FailureKind
from langchain_routing.core.flight import Flight
from langchain_routing.core.hedging import Hedging
from langchain_routing.core.route import Route
from langchain_routing.core.settings import CircuitBreaker, FailoverSettings, Seconds
from langchain_routing.core.walk import Walk
from langchain_routing.engine.driver import Driver
from langchain_routing.engine.plan import Plan
from langchain_routing.engine.policy_chain import PolicyChain
from langchain_routing.observability.logs import log_circuit
from langchain_routing.policies.base import Policy, RouterInfo
from langchain_routing.stores.base import Store

# With one of these keywords, a caller can bring on such failures by itself.
_SELF_INFLICTED = {
    "timeout": {FailureKind.TIMEOUT},
    "model": {*MISCONFIGURED, FailureKind.RATE_LIMIT},
    "api_key": {*MISCONFIGURED, FailureKind.RATE_LIMIT},
    "extra_headers": {FailureKind.AUTH},
    "previous_response_id": {FailureKind.NOT_FOUND},
}


class OrderedSettings(FailoverSettings):
    """The settings of ordered failover."""

    policies: Sequence[Policy] = Field(default=(), repr=False)
    """Narrow and reorder the routes for each request, from left to right."""
    circuit_breaker: bool | CircuitBreaker = True
    """Move failing routes to the back for a while."""
    hedge_after: Seconds | Literal["auto"] | None = None
    """Start the next route beside one that has given no output for this long."""
    hedge_budget: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The most hedges for each request, on average."""
    store: Store | None = Field(default=None, repr=False)
    """Holds session pins and shares circuits. Left out, they stay in this router's memory."""


class OrderedRouter:
    """What the requests of one ordered router share.

    Routers on one store share pins and circuits if they have the same `name` or, with no name,
    the same routes and `endpoints`.
    """

    def __init__(
        self,
        routes: Sequence[Route],
        settings: OrderedSettings,
        name: str | None = None,
        clock: Clock = perf_counter,
        endpoints: Iterable[str] = (),
    ) -> None:
        self.routes = tuple(routes)
        self.settings = settings
        self.name = name or "failover"
        self.clock = clock
        scope = name or _fingerprint(self.routes, endpoints)
        self.policies = PolicyChain(
            settings.policies, RouterInfo(self.routes, scope, settings.store)
        )
        after = settings.hedge_after
        self.hedging = None if after is None else Hedging(after, settings.hedge_budget)
        self.circuits = self.sharing = None
        if breaker := settings.circuit_breaker:
            self.circuits = Circuits(CircuitBreaker() if breaker is True else breaker, clock)
            self.circuits.listeners.append(partial(log_circuit, self.name))
            if settings.store is not None:
                names = [route.name for route in self.routes]
                self.sharing = settings.store.share_circuits(scope, names, self.circuits)

    def health(self) -> dict[str, RouteHealth]:
        """Return each route's circuit, by name."""
        circuits = self.circuits
        return {r.name: circuits.health(r.name) if circuits else RouteHealth() for r in self.routes}


class OrderedPlan(Plan):
    """One request's walk over an `OrderedRouter`."""

    defers_retries = False
    """An outer router has other routes ready, and will do the retrying."""
    _has_started = False
    _walk: Walk

    def __init__(self, router: OrderedRouter, context: RoutingContext, driver: Driver) -> None:
        super().__init__(router.name, router.settings, context, driver, router.clock)
        self._shared = router
        self.observers = router.policies.observers

    async def select(self) -> Route:
        shared = self._shared
        if not self._has_started:
            self._has_started = True
            routes = await shared.policies.order(self.context, self.driver)
            self._walk = Walk(routes, shared.circuits, self.deadline, self.clock)
            if shared.hedging:
                shared.hedging.earn()
        route, backoff = self._walk.take()
        if backoff:
            await self.driver.sleep(backoff)
        return route

    def has_next(self) -> bool:
        return self._walk.has_next()

    def has_alternative(self, route: Route) -> bool:
        return self._walk.has_alternative(route)

    def prepare(self, flight: Flight) -> None:
        hedging = self._shared.hedging
        if hedging and self._walk.has_untried():
            # Even before "auto" has a delay, it needs to see the first output.
            flight.supervised = flight.wants_progress = True
            if (delay := hedging.delay(flight.route.name)) is not None:
                flight.hedge_at = flight.started + delay

    def not_started(self, route: Route) -> None:
        self._walk.ended(route)

    def take_hedge(self) -> Route | None:
        hedging = self._shared.hedging
        if hedging is None or not hedging.spend():
            return None
        route = self._walk.take_healthy()
        if route is None:
            hedging.refund()
        return route

    def ended(self, flight: Flight, attempt: FailoverAttempt, failure: Failure | None) -> None:
        route, circuits, hedging = flight.route, self._shared.circuits, self._shared.hedging
        if failure is not None:
            retries = flight.retries if route.retries is None else route.retries
            deferred = self.defers_retries and not route.retry_first
            self._walk.failed(route, failure, 0 if deferred else retries)
            if circuits and not self.is_self_inflicted(failure, attempt):
                circuits.failed(route.name, flight.started, failure)
        elif flight.lost:
            self._walk.put_back(route)
        if circuits and attempt.response_completed:
            circuits.succeeded(route.name, flight.started)
        self._walk.ended(route)
        # A hedge that lost was cut short by chance, so its time says nothing.
        if hedging and failure is None and not (flight.lost and flight.hedge):
            hedging.observe(route.name, attempt.time_to_first_update or attempt.duration)

    def is_self_inflicted(self, failure: Failure, attempt: FailoverAttempt) -> bool:
        """Say whether this caller may have caused `failure`, which then opens no circuit."""
        if isinstance(attempt.exception, RoutingTimeoutError):
            return False
        return any(failure.kind in _SELF_INFLICTED.get(key, ()) for key in self.context.options)


def _fingerprint(routes: Sequence[Route], endpoints: Iterable[str]) -> str:
    members = sorted((route.name, route.model_id or "", route.region or "") for route in routes)
    return sha256(repr([members, sorted(endpoints)]).encode()).hexdigest()[:16]
