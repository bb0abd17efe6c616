"""Semantic routing as a policy."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from langchain_routing.core.context import RoutingContext
from langchain_routing.core.errors import suggest
from langchain_routing.core.route import Route
from langchain_routing.policies.base import PINNED, Policy, RouterInfo, to_front
from langchain_routing.semantic import Decision, Reason, SemanticMatcher, SemanticSettings


class Semantic(Policy):
    """Puts the route whose examples fit best first. It drops none, so failover follows.

    Next come any other routes that match, the default, the routes without examples, and the rest.
    When nothing matches, the default comes first and the order is otherwise left alone.
    After `Sticky`, only a match moves a session off its pinned route.

    Args:
        default: The name of the route for prompts that match nothing.
        **settings: See `SemanticSettings`.
    """

    matcher: SemanticMatcher
    """What makes the decisions, once the policy is attached to a router."""

    def __init__(self, *, default: str | None = None, **settings: Any) -> None:
        if not isinstance(default, str | None):
            raise TypeError(f"`default` is a route's name; got {type(default).__name__}.")
        self.default = default
        self.settings = SemanticSettings(**settings)

    def attach(self, router: RouterInfo) -> "Semantic":
        by_name = {route.name: route for route in router.routes}
        if self.default is not None and self.default not in by_name:
            raise ValueError(
                f"No route is named {self.default!r}. {suggest(self.default, by_name)}"
            )
        default = by_name.pop(self.default) if self.default else None
        routes = [route for route in by_name.values() if route.examples]
        # The first router gets this very object, so that its user can reach `matcher`.
        attached = copy(self) if hasattr(self, "matcher") else self
        attached.matcher = SemanticMatcher(routes, default, others=by_name, **dict(self.settings))
        return attached

    def apply(self, routes: Sequence[Route], context: RoutingContext) -> Sequence[Route]:
        return self._ordered(routes, self.matcher.decide(context.messages), context)

    async def aapply(self, routes: Sequence[Route], context: RoutingContext) -> Sequence[Route]:
        return self._ordered(routes, await self.matcher.adecide(context.messages), context)

    def close(self) -> None:
        self.matcher.close()

    async def aclose(self) -> None:
        """The async twin of `close`."""
        await self.matcher.aclose()

    def _ordered(
        self, routes: Sequence[Route], decision: Decision, context: RoutingContext
    ) -> Sequence[Route]:
        context.record.update(decision.to_record())
        ranked = self._ranked(routes, decision)
        if decision.reason in (Reason.MATCHED, Reason.DEFAULT_EXAMPLE):
            return ranked
        return to_front(ranked, context.state.get(PINNED))

    def _ranked(self, routes: Sequence[Route], decision: Decision) -> Sequence[Route]:
        if decision.route == self.default:
            return sorted(routes, key=lambda route: route.name != self.default)
        first = dict.fromkeys([decision.route, *decision.matches, self.default])
        rank = {name: position for position, name in enumerate(first)}
        return sorted(routes, key=lambda r: (rank.get(r.name, len(rank)), bool(r.examples)))
