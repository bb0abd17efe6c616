"""Applies a router's policies, from left to right."""

from collections.abc import Iterable, Sequence

from langchain_routing.core.context import RoutingContext
from langchain_routing.core.errors import NoRouteError
from langchain_routing.core.hooks import method_hook
from langchain_routing.core.route import Route
from langchain_routing.engine.driver import Driver
from langchain_routing.policies.base import Policy, RouterInfo


class PolicyChain:
    """The policies of one router."""

    def __init__(self, policies: Iterable[Policy], router: RouterInfo) -> None:
        self.attached = [policy.attach(router) for policy in policies]
        self.observers = [
            hook for policy in self.attached if (hook := method_hook(policy, "observe", Policy))
        ]
        self._steps = [
            (type(policy).__name__, hook)
            for policy in self.attached
            if (hook := method_hook(policy, "apply", Policy))
        ]
        self._routes = router.routes
        self._names = frozenset(route.name for route in router.routes)

    async def order(self, context: RoutingContext, driver: Driver) -> Sequence[Route]:
        """Return the routes that this request may use, the best first."""
        routes: Sequence[Route] = self._routes
        narrowings: list[tuple[str, Sequence[Route], Sequence[Route]]] = []
        for name, apply in self._steps:
            kept = _among(routes, await driver.call(apply, list(routes), context), name)
            if len(kept) < len(routes):
                narrowings.append((name, routes, kept))
            if not kept:
                reasons = "; ".join(_dropped(*narrowing) for narrowing in narrowings)
                raise NoRouteError(f"No route is left: {reasons}.")
            routes = kept
        # Another model can't continue a tool loop's reasoning, so that outranks any preference.
        if current := context.tool_loop_route(self._names):
            return sorted(routes, key=lambda route: route.name != current)
        return routes


def _among(offered: Sequence[Route], result: Iterable[Route], policy: str) -> list[Route]:
    """Return the routes of `result` that were offered, so that no policy brings one back."""
    if not isinstance(result, Iterable) or isinstance(result, str):
        raise TypeError(f"{policy}.apply must return routes; got {type(result).__name__}.")
    allowed = set(offered)
    chosen = dict.fromkeys(result)
    if allowed.issuperset(chosen):
        return list(chosen)
    if not all(isinstance(route, Route) for route in chosen):
        raise TypeError(f"{policy}.apply must return routes, not their names or models.")
    return [route for route in chosen if route in allowed]


def _dropped(policy: str, before: Sequence[Route], after: Sequence[Route]) -> str:
    kept = set(after)
    return f"{policy} dropped {', '.join(repr(r.name) for r in before if r not in kept)}"
