"""Orders routes by what the request would cost."""

import logging
from collections.abc import Mapping, Sequence
from copy import copy
from math import inf
from typing import Any, Self

from langchain_routing.core.context import RoutingContext
from langchain_routing.core.route import Route
from langchain_routing.core.settings import Count, Settings
from langchain_routing.policies.base import Policy, RouterInfo
from langchain_routing.policies.contents import contents_of
from langchain_routing.policies.prices import Rate, rates_of

logger = logging.getLogger("langchain_routing")

CHARACTERS_PER_TOKEN = 4
TOKENS_PER_MEDIA_BLOCK = 1000
_OUTPUT_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class _CheapestSettings(Settings, title="Cheapest"):
    output_tokens: Count


class Cheapest(Policy):
    """Orders routes by the request's estimated cost. Routes with no known price go last.

    A reply is taken to be `output_tokens` long, or `max_tokens` if that is less.
    """

    def __init__(self, output_tokens: int = 500) -> None:
        self.output_tokens = _CheapestSettings(output_tokens=output_tokens).output_tokens
        self._rates: dict[str, tuple[Rate, ...]] = {}

    def attach(self, router: RouterInfo) -> Self:
        attached = copy(self)
        attached._rates = _rates_by_name(router.routes)
        if unknown := [repr(name) for name, rates in attached._rates.items() if not rates]:
            message = "Cheapest knows no price for %s, and tries such routes last. Set `price`."
            logger.warning(message, ", ".join(unknown))
        return attached

    def apply(self, routes: Sequence[Route], context: RoutingContext) -> Sequence[Route]:
        rates = self._rates or _rates_by_name(routes)
        inputs, outputs = _input_tokens(context), self._output_tokens(context.options)

        def cost(route: Route) -> float:
            own = route.options and self._output_tokens({**context.options, **route.options})
            for above, input_rate, output_rate in rates[route.name]:
                if inputs > above:
                    return inputs * input_rate + (own or outputs) * output_rate
            return inf

        return sorted(routes, key=cost)

    def _output_tokens(self, options: Mapping[str, Any]) -> int:
        caps = [cap for cap in map(options.get, _OUTPUT_CAPS) if isinstance(cap, int) and cap > 0]
        return min([self.output_tokens, *caps])


def _rates_by_name(routes: Sequence[Route]) -> dict[str, tuple[Rate, ...]]:
    return {route.name: rates_of(route) for route in routes}


def _input_tokens(context: RoutingContext) -> float:
    contents = contents_of(context.messages)
    characters = sum(map(len, contents.texts)) + len(str(context.options.get("tools") or ""))
    return characters / CHARACTERS_PER_TOKEN + len(contents.media) * TOKENS_PER_MEDIA_BLOCK
