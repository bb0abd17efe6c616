"""What a route's tokens cost: its own `price`, or the table that `genai-prices` ships with."""

from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, NamedTuple

from langchain_routing.core.extras import require
from langchain_routing.core.route import Route

# LangChain's and LiteLLM's names for providers that the table misses or takes for another.
_PROVIDERS = {
    "azure_ai": "azure",
    "azure_openai": "azure",
    "fireworks_ai": "fireworks",
    "google_anthropic_vertex": "google",
}


class Rate(NamedTuple):
    """US dollars for a million tokens, in a request with more than `above` input tokens."""

    above: int
    input: float
    output: float


def rates_of(route: Route) -> tuple[Rate, ...]:
    """Return the route's rates, for the longest requests first. There are none if unknown."""
    if isinstance(route.price, tuple):
        return (Rate(-1, *route.price),)
    return _listed_rates(route.model_id) if route.model_id else ()


@lru_cache(maxsize=1024)
def _listed_rates(model_id: str) -> tuple[Rate, ...]:
    provider, _, name = model_id.partition(":")
    try:
        _, model = _table().find_provider_model(
            name, None, _PROVIDERS.get(provider, provider), None
        )
    except LookupError:
        return ()
    # An off-peak discount must not depend on the hour at which a replica happened to start.
    today = [model.get_prices(datetime.now(UTC).replace(hour=hour)) for hour in range(24)]
    return max(map(_rates, today))


def _rates(prices: Any) -> tuple[Rate, ...]:
    both = prices.input_mtok, prices.output_mtok
    if None in both:
        return ()
    inputs, outputs = (_steps(price) for price in both)
    return tuple(
        Rate(start, _step_at(inputs, start), _step_at(outputs, start))
        for start in sorted({*inputs, *outputs}, reverse=True)
    )


def _steps(price: Any) -> dict[int, float]:
    tiers = {tier.start: float(tier.price) for tier in getattr(price, "tiers", ())}
    return {-1: float(getattr(price, "base", price)), **tiers}


def _step_at(steps: dict[int, float], tokens: int) -> float:
    return steps[max(start for start in steps if start <= tokens)]


@cache
def _table() -> Any:
    """A snapshot of our own, which the library's network updater never replaces."""
    providers = require("genai_prices.data", "prices").providers
    return require("genai_prices.data_snapshot", "prices").DataSnapshot(providers, False)
