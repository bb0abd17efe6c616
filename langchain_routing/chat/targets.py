"""A router's routes and their models."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from threading import Lock
from typing import Any

from langchain_routing.chat.target import Target, to_route
from langchain_routing.core.errors import NoRouteError, suggest
from langchain_routing.core.route import Route

# A selector may build a new model for every request, so what it chose is kept only for a while.
REMEMBERED_CHOICES = 128


class Targets:
    """The routes that a router was given, and those that its selector chose of late."""

    def __init__(self, routes: Sequence[Route]) -> None:
        self.by_name = {route.name: Target(route) for route in routes}
        self._by_model = {id(route.model): route for route in reversed(routes)}
        self._choices: OrderedDict[object, tuple[object, Route]] = OrderedDict()
        self._chosen: dict[Route, Target] = {}
        self._lock = Lock()

    def __iter__(self) -> Iterator[Target]:
        return iter(self.by_name.values())

    def __getitem__(self, route: Route) -> Target:
        target = self.by_name.get(route.name)
        if target is not None and target.route is route:
            return target
        return self._chosen.get(route) or Target(route)

    def route_for(self, choice: Any) -> Route:
        """Return the route for what a selector gave: a route, its name, a model or its string."""
        if choice is None:
            raise NoRouteError("The selector chose nothing. It must return a model or a route.")
        if isinstance(choice, str):
            if choice in self.by_name:
                return self.by_name[choice].route
            if self.by_name and ":" not in choice:
                raise NoRouteError(f"No route is named {choice!r}. {suggest(choice, self.by_name)}")
        elif isinstance(choice, Route):
            if choice.name in self.by_name and self.by_name[choice.name].route is choice:
                return choice
        elif route := self._by_model.get(id(choice)):
            return route
        key = choice if isinstance(choice, str) else id(choice)
        remembered = self._choices.get(key)
        return remembered[1] if remembered else self._remember(key, choice)

    def _remember(self, key: object, choice: Any) -> Route:
        route = to_route(choice)
        with self._lock:
            # Holding the choice keeps its id from passing to another object.
            route = self._choices.setdefault(key, (choice, route))[1]
            self._chosen[route] = Target(route)
            if len(self._choices) > REMEMBERED_CHOICES:
                self._chosen.pop(self._choices.popitem(last=False)[1][1], None)
        return route


def shared_profile(routes: Sequence[Route]) -> dict[str, Any] | None:
    """Return the capabilities that every route has, and the smallest of their limits."""
    profiles = [route.profile for route in routes if route.profile]
    if not routes or len(profiles) < len(routes):
        return None
    columns = {key: [profile.get(key) for profile in profiles] for key in profiles[0]}
    return {
        key: min(values)  # type: ignore[type-var]
        for key, values in columns.items()
        if all(isinstance(value, int) for value in values)
    }
