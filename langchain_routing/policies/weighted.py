"""Splits traffic between routes."""

from collections.abc import Sequence
from copy import copy
from math import inf
from random import Random
from typing import Self

from langchain_routing.core.context import RoutingContext
from langchain_routing.core.route import Route
from langchain_routing.policies.base import Policy, RouterInfo


class Weighted(Policy):
    """Draws the order at random, by each route's `weight`. A weight of zero is a standby.

    The whole order is drawn, so the share of a route that is down goes to the rest in proportion.
    A `seed` makes the draws repeat.
    """

    def __init__(self, seed: int | None = None) -> None:
        self.seed = seed
        self._random = Random(seed)

    def attach(self, router: RouterInfo) -> Self:
        attached = copy(self)
        attached._random = Random(self.seed)
        return attached

    def apply(self, routes: Sequence[Route], context: RoutingContext) -> Sequence[Route]:
        # The first of several exponential clocks rings with a chance in proportion to its rate.
        draw = self._random.expovariate
        return sorted(routes, key=lambda route: draw(route.weight) if route.weight else inf)
