"""Tail latency when 4% of calls stall for 30 times the usual wait, beside `with_fallbacks`."""

import asyncio
import logging
import random
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median, quantiles
from time import perf_counter
from typing import Any

from benchmarks.timing import print_table
from langchain_routing import OrderedFailoverChatModel
from langchain_routing.testing import LoopbackProvider, Reply

USUAL = 0.05
STALL = 30 * USUAL
STALL_SHARE = 0.04
REQUESTS = 1000
AT_ONCE = 5
MODELS: dict[str, Callable[[Any, Any], Any]] = {
    "`with_fallbacks`": lambda a, b: a.with_fallbacks([b]),
    f"`hedge_after={2 * USUAL}`": lambda a, b: OrderedFailoverChatModel(
        [a, b], hedge_after=2 * USUAL
    ),
    '`hedge_after="auto"`': lambda a, b: OrderedFailoverChatModel([a, b], hedge_after="auto"),
}


def provider(seed: int) -> LoopbackProvider:
    chance = random.Random(seed)

    def reply(_: Any) -> Reply:
        stalls, jitter = chance.random() < STALL_SHARE, chance.uniform(0.8, 1.2)
        return Reply(delay=STALL if stalls else USUAL * jitter)

    return LoopbackProvider(default=reply)


def in_threads(model: Any) -> list[float]:
    def timed(_: int) -> float:
        start = perf_counter()
        model.invoke("hi")
        return perf_counter() - start

    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(timed, range(REQUESTS)))


def in_tasks(model: Any) -> list[float]:
    async def timed(slots: asyncio.Semaphore) -> float:
        async with slots:
            start = perf_counter()
            await model.ainvoke("hi")
            return perf_counter() - start

    async def run() -> list[float]:
        slots = asyncio.Semaphore(AT_ONCE)
        return await asyncio.gather(*(timed(slots) for _ in range(REQUESTS)))

    return asyncio.run(run())


def rows() -> Iterator[list[str]]:
    for way, drive in {"sync": in_threads, "async": in_tasks}.items():
        tails = []
        for name, build in MODELS.items():
            # Both providers stall, each on the same calls for every model.
            with provider(1) as first, provider(2) as second:
                times = drive(build(first.openai(), second.openai()))
                extra = (first.request_count + second.request_count) / REQUESTS - 1
            tails.append(quantiles(times, n=100)[-1])
            figures = [f"{time * 1e3:,.0f}" for time in (median(times), tails[-1])]
            yield [f"{name}, {way}", *figures, f"{tails[0] / tails[-1]:.1f}×", f"{extra:.1%}"]


def main() -> None:
    # A bare client complains when it is freed after its event loop has closed.
    logging.disable(logging.ERROR)
    print_table(["Model", "p50 (ms)", "p99 (ms)", "Lead at p99", "Extra calls"], rows())


if __name__ == "__main__":
    main()
