"""The base of every policy."""

from collections.abc import Sequence
from dataclasses import dataclass

from langchain_routing.core.attempt import FailoverAttempt
from langchain_routing.core.context import RoutingContext
from langchain_routing.core.route import Route
from langchain_routing.stores.base import Store


@dataclass(frozen=True)
class RouterInfo:
    """The router that a policy serves. `scope` tells it from others on the same store."""

    routes: tuple[Route, ...]
    scope: str
    store: Store | None


class Policy:
    """Narrows or reorders a request's routes, and may learn from its attempts.

    Override a method, its async twin or both: whichever exists serves both kinds of call. A sync
    method runs on the event loop of an async call, so one that waits needs its twin.
    """

    def attach(self, router: RouterInfo) -> "Policy":
        """Return the policy that serves `router`. Called once, as the router is built."""
        return self

    def apply(self, routes: Sequence[Route], context: RoutingContext) -> Sequence[Route]:
        """Return the routes to try, the best first. A route left out stays out."""
        return routes

    async def aapply(self, routes: Sequence[Route], context: RoutingContext) -> Sequence[Route]:
        """The async twin of `apply`."""
        return self.apply(routes, context)

    def observe(self, attempt: FailoverAttempt, context: RoutingContext) -> None:
        """Hear of an attempt that has ended."""

    async def aobserve(self, attempt: FailoverAttempt, context: RoutingContext) -> None:
        """The async twin of `observe`."""
        self.observe(attempt, context)

    def close(self) -> None:
        """Release what the policy holds. Called when its router closes."""


PINNED = object()
"""The key in `context.state` under which `Sticky` leaves the name of the session's route."""


def to_front(routes: Sequence[Route], name: str | None) -> Sequence[Route]:
    """Return `routes` with the one called `name` first, if it is among them."""
    for position, route in enumerate(routes if name else ()):
        if route.name == name:
            return [route, *routes[:position], *routes[position + 1 :]]
    return routes
