"""What the loop asks about routes."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import inf
from time import perf_counter

from langchain_routing.core.attempt import FailoverAttempt
from langchain_routing.core.clock import Clock
from langchain_routing.core.context import RoutingContext
from langchain_routing.core.failures import Failure
from langchain_routing.core.flight import Flight
from langchain_routing.core.hooks import Hook
from langchain_routing.core.route import Route
from langchain_routing.core.settings import FailoverSettings
from langchain_routing.engine.driver import Driver


class Plan(ABC):
    """Chooses the routes of one request. By default a failure selects again, without end."""

    lists_attempts = True
    """The final error gets a note that lists every attempt."""
    observers: Sequence[Hook] = ()
    """Called with each attempt and the context."""
    on_update: Hook | None = None
    """Called with the context, each attempt, and whether it was the last."""

    def __init__(
        self,
        router: str,
        settings: FailoverSettings,
        context: RoutingContext,
        driver: Driver,
        clock: Clock = perf_counter,
    ) -> None:
        self.router = router
        self.settings = settings
        self.context = context
        self.driver = driver
        self.clock = clock
        self.deadline = inf if settings.timeout is None else clock() + settings.timeout

    @abstractmethod
    async def select(self) -> Route:
        """Return the route to try next."""

    def has_next(self) -> bool:
        """Say whether `select` could follow a failure."""
        return True

    def has_alternative(self, route: Route) -> bool:
        """Say whether a silent `route` is worth giving up."""
        return self.has_next()

    def prepare(self, flight: Flight) -> None:  # noqa: B027
        """Set the `hedge_at` or `held_back` of an attempt that is about to start."""

    def not_started(self, route: Route) -> None:  # noqa: B027
        """Hear that time ran out between selecting `route` and calling it."""

    def take_hedge(self) -> Route | None:
        """Return a route to start beside a slow one."""
        return None

    async def objection(self, flight: Flight) -> Exception | None:
        """Judge a complete answer that was held back. An objection fails the attempt."""
        return None

    def ended(self, flight: Flight, attempt: FailoverAttempt, failure: Failure | None) -> None:  # noqa: B027
        """Learn from an attempt, before `has_next` is asked."""

    async def report(self, attempt: FailoverAttempt, is_terminal: bool) -> None:
        """Tell the user's code of an attempt. An error from here ends the request."""
        for observe in self.observers:
            await self.driver.call(observe, attempt, self.context)
        if self.on_update:
            await self.driver.call(self.on_update, self.context, attempt, is_terminal)
