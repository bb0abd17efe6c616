"""A name that stands for several model groups."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf
from time import monotonic
from typing import Any

from langchain_routing.core.route import Route, named_routes
from langchain_routing.engine.ordered import OrderedRouter, OrderedSettings
from langchain_routing.engine.policy_chain import PolicyChain
from langchain_routing.observability.handler import AttemptCallbackHandler
from langchain_routing.policies.base import RouterInfo
from langchain_routing.stores.memory import MemoryStore
from litellm_hooks.context import ToolLoops
from litellm_hooks.failures import classifier
from litellm_hooks.groups import Group, read_group

# How long a change to the model list may go unnoticed.
REFRESH_SECONDS = 1.0


class VirtualModel:
    """What the requests for one name share. It outlives the Router, which the proxy may replace."""

    def __init__(
        self,
        name: str,
        routes: Iterable[Route | str],
        settings: Mapping[str, Any],
        callbacks: Sequence[AttemptCallbackHandler] = (),
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ValueError("`name` is the model name that callers will ask for, as text.")
        self.name = name
        self.routes = named_routes(routes, to_route)
        checked = OrderedSettings(**settings)
        # With a store of this model's own, pins outlast a change to the model list.
        store = MemoryStore() if checked.store is None else checked.store
        self.settings = checked.model_copy(
            update={"classify": classifier(checked.classify), "store": store}
        )
        self.handlers = checked_handlers(callbacks)
        self.tool_loops = ToolLoops()
        self._described: list[Any] | None = None
        self._fresh_until = -inf
        self._state: tuple[OrderedRouter, dict[str, Group]]

    def current(self, router: Any) -> tuple[OrderedRouter, dict[str, Group]]:
        """Return the engine's router, and each route's group as `router` now has it."""
        if monotonic() >= self._fresh_until:
            self._describe({route.name: read_group(router, route.model) for route in self.routes})
            self._fresh_until = monotonic() + REFRESH_SECONDS
        return self._state

    def check_policies(self) -> None:
        """Raise now, before there is a Router, whatever a policy finds wrong with the routes."""
        # Prices come later, so their lack is nothing to warn of yet.
        routes = tuple(replace(route, price=0) for route in self.routes)
        PolicyChain(self.settings.policies, RouterInfo(routes, self.name, None))

    def _describe(self, groups: dict[str, Group]) -> None:
        """Take in the groups. Health starts afresh only if a model, price or ability changed."""
        routes = [groups[route.name].describe(route) for route in self.routes]
        described = [(r.model_id, r.price, r.profile, r.region) for r in routes]
        if described == self._described:
            self._state = self._state[0], groups
        else:
            self._state = OrderedRouter(routes, self.settings, self.name), groups
            self._described = described


def checked_handlers(callbacks: Sequence[Any]) -> tuple[AttemptCallbackHandler, ...]:
    for handler in callbacks:
        if not isinstance(handler, AttemptCallbackHandler):
            raise TypeError(
                f"`callbacks` takes AttemptCallbackHandler objects; got {type(handler).__name__}."
            )
    return tuple(callbacks)


def to_route(entry: Route | str) -> Route:
    """Return a route whose model is a name."""
    route = Route(entry, entry) if isinstance(entry, str) else entry
    group = route.model if isinstance(route, Route) else route
    if not isinstance(route, Route) or not isinstance(group, str):
        raise TypeError(f"Under LiteLLM a route is a model group; got {type(group).__name__}.")
    return route
