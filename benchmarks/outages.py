"""Time to an answer when the primary fails, beside `with_fallbacks` and LiteLLM's Router."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from statistics import mean, median
from time import perf_counter
from typing import Any

from benchmarks.peers import litellm_router
from benchmarks.timing import print_table
from langchain_routing import CircuitBreaker, OrderedFailoverChatModel
from langchain_routing.testing import Fault, LoopbackProvider

FAULTS = {
    "500": Fault.status(500),
    "429 with `Retry-After: 2`": Fault.rate_limit(retry_after=2),
    "Connection refused": None,
}
TRIALS = 3
SILENCE_LIMIT = 0.5
OUTAGE_CALLS = 30
Ask = Callable[[], str]


def asking(model: Any) -> Ask:
    return lambda: str(model.invoke("hi").text)


def asking_litellm(primary: LoopbackProvider, backup: LoopbackProvider, **settings: Any) -> Ask:
    router = litellm_router(primary, backup, **settings)
    messages = [{"role": "user", "content": "hi"}]
    return lambda: str(router.completion("primary", messages).choices[0].message.content)


DEFAULTS: list[Callable[[LoopbackProvider, LoopbackProvider], Ask]] = [
    lambda a, b: asking(a.openai().with_fallbacks([b.anthropic()])),
    asking_litellm,
    lambda a, b: asking(OrderedFailoverChatModel([a.openai(), b.anthropic()])),
]


def tuned(timeouts: int) -> list[Callable[[LoopbackProvider, LoopbackProvider], Ask]]:
    """The same timeout and no retries for all. Those that can, skip a route after `timeouts`."""
    limit, breaker = SILENCE_LIMIT, CircuitBreaker(timeouts=timeouts)
    return [
        lambda a, b: asking(a.openai(max_retries=0, timeout=limit).with_fallbacks([b.anthropic()])),
        partial(
            asking_litellm,
            num_retries=0,
            timeout=limit,
            allowed_fails=timeouts - 1,
            cooldown_time=30,
        ),
        lambda a, b: asking(
            OrderedFailoverChatModel(
                [a.openai(), b.anthropic()], first_token_timeout=limit, circuit_breaker=breaker
            )
        ),
    ]


def outage(build: Any, fault: Fault | None, calls: int) -> float:
    """Return the mean seconds to an answer, for a new router whose primary has just failed."""
    with LoopbackProvider("primary") as primary, LoopbackProvider("backup") as backup:
        # Through the backup once, so that no import or first connection is timed.
        build(backup, backup)()
        ask = build(primary, backup)
        ask()
        primary.default = fault
        if fault is None:
            primary.stop()
        times = []
        for _ in range(calls):
            start = perf_counter()
            if (answer := ask()) != "Hello from backup.":
                raise RuntimeError(f"Expected the backup's answer, and got {answer!r}.")
            times.append(perf_counter() - start)
    return mean(times)


def row(label: str, times: list[float]) -> list[str]:
    return [label, *(f"{time * 1e3:,.1f}" for time in times), f"{min(times[:-1]) / times[-1]:.1f}×"]


def rows() -> Iterator[list[str]]:
    for label, fault in FAULTS.items():
        times = [median(outage(build, fault, 1) for _ in range(TRIALS)) for build in DEFAULTS]
        yield row(f"{label}: the first request, all on defaults", times)
    for timeouts in (CircuitBreaker().timeouts, 1):
        times = [outage(build, Fault.hang(), OUTAGE_CALLS) for build in tuned(timeouts)]
        yield row(f"Silence: mean of {OUTAGE_CALLS} requests, skipped after {timeouts}", times)


def main() -> None:
    logging.disable(logging.WARNING)
    peers = ["`with_fallbacks` (ms)", "LiteLLM Router (ms)", "This package (ms)"]
    print_table(["The primary's fault", *peers, "Lead over the better peer"], rows())


if __name__ == "__main__":
    main()
