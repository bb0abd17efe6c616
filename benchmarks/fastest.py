"""How soon `Fastest` follows a change, what millions of sessions hold, and what a policy costs.

Run with `python -m benchmarks.fastest`.
"""

import gc
import random
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median
from timeit import repeat

import psutil
from langchain_core.messages import AIMessage, HumanMessage

from langchain_routing import (
    FailoverAttempt,
    OrderedFailoverChatModel,
    Route,
    RoutingContext,
    policies,
)
from langchain_routing.testing import LoopbackProvider, Reply

# Each route's seconds to first output, which vary by a fifth either way from call to call.
DELAYS = {"a": 0.04, "b": 0.08, "c": 0.12}
CHANGES = {
    "The fastest route slows down": {"a": 0.16},
    "The slowest route becomes the fastest": {"c": 0.01},
}
TRIALS = 5
REQUESTS = 80
IN_A_ROW = 5


def follow_a_change(change: dict[str, float], trial: int) -> tuple[int | None, float]:
    """Return the requests until the new best route has had `IN_A_ROW`, and its later share."""
    delays, noise = dict(DELAYS), random.Random(trial)

    def provider(name: str) -> LoopbackProvider:
        return LoopbackProvider(
            name, lambda _: Reply(name, delay=delays[name] * noise.uniform(0.8, 1.2))
        )

    with ExitStack() as stack:
        routes = [Route(name, stack.enter_context(provider(name)).openai()) for name in delays]
        model = OrderedFailoverChatModel(routes, policies=[policies.Fastest()])

        def answerers(count: int) -> str:
            return "".join(chunk.text for _ in range(count) for chunk in model.stream("hi"))

        # Each trial's change comes at another point between two samples of a slow route.
        answerers(30 + 4 * trial)
        delays.update(change)
        after = answerers(REQUESTS)
    best = min(delays, key=delays.__getitem__)
    start = after.find(best * IN_A_ROW)
    return (None if start < 0 else start + IN_A_ROW), after[50:].count(best) / (REQUESTS - 50)


def following() -> Iterator[str]:
    yield f"| Change | Requests until {IN_A_ROW} in a row: median | Worst | Share after 50 |"
    yield "|---|--:|--:|--:|"
    for name, change in CHANGES.items():
        counts, shares = zip(*(follow_a_change(change, t) for t in range(TRIALS)), strict=True)
        needed = [float("inf") if count is None else count for count in counts]
        yield f"| {name} | {median(needed)} | {max(needed)} | {sum(shares) / TRIALS:.0%} |"


def memory() -> Iterator[str]:
    routes = (Route("a", "unused"), Route("b", "unused"))
    sticky = policies.Sticky().attach(policies.RouterInfo(routes, "benchmark", None))
    answered = FailoverAttempt("b", None, 0.1, response_completed=True)
    gc.collect()
    before = psutil.Process().memory_info().rss
    yield "| Distinct sessions through `Sticky` | Resident memory gained (MB) |"
    yield "|--:|--:|"
    for number in range(1, 3_000_001):
        context = RoutingContext(session_id=f"session-{number}")
        sticky.apply(routes, context)
        sticky.observe(answered, context)
        if number in (100_000, 500_000) or number % 1_000_000 == 0:
            yield f"| {number:,} | {(psutil.Process().memory_info().rss - before) / 1e6:.1f} |"


def cost_of(policy: policies.Policy, route_count: int, message_count: int) -> float:
    """Return the microseconds that one request spends in the policy."""
    profile = {"max_input_tokens": 128_000, "tool_calling": True}
    routes = tuple(
        Route(str(number), "unused", region="eu", price=(number % 7, 3), profile=profile)
        for number in range(route_count)
    )
    turn = [AIMessage("Here is a longer answer. " * 12), HumanMessage("Tell me more. " * 5)]
    tools = [{"type": "function", "function": {"name": "look", "parameters": {}}}]
    context = RoutingContext(turn * (message_count // 2), {"tools": tools}, "session")
    attached = policy.attach(policies.RouterInfo(routes, "benchmark", None))
    attempts = {r: FailoverAttempt(r.name, None, 0.1, response_completed=True) for r in routes}

    def request() -> None:
        attached.observe(attempts[attached.apply(routes, context)[0]], context)

    return min(repeat(request, number=50, repeat=9)) / 50 * 1e6


def costs() -> Iterator[str]:
    yield "| Policy | 3 routes, 2 messages (µs) | 200 routes, 2,000 messages (µs) |"
    yield "|---|--:|--:|"
    kinds = (policies.Sticky, policies.Fastest, policies.Cheapest, policies.Weighted)
    for policy in (*(kind() for kind in kinds), policies.Capable(), policies.InRegion("eu")):
        small, large = cost_of(policy, 3, 2), cost_of(policy, 200, 2000)
        yield f"| `{type(policy).__name__}` | {small:.1f} | {large:.0f} |"


if __name__ == "__main__":
    for table in (memory, costs, following):
        print(*table(), sep="\n", end="\n\n", flush=True)
