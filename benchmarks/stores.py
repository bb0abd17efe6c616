"""What a `RedisStore` adds to a request, and how soon a replica hears of an outage.

It starts a `redis-server` of its own.
"""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

from benchmarks.timing import InMemory, microseconds, print_table
from langchain_routing import OrderedFailoverChatModel, RedisStore, Route, policies
from langchain_routing.testing import Fault, LoopbackProvider
from tests.redis_server import RedisServer

TRIALS = 20


def requests(url: str) -> Iterator[list[str]]:
    with RedisStore(url) as redis:
        models = {
            name: OrderedFailoverChatModel([InMemory()], policies=[policies.Sticky()], store=store)
            for name, store in {"memory": None, "redis": redis}.items()
        }
        for label, config in {
            "no session": None,
            "a session": {"configurable": {"thread_id": "1"}},
        }.items():
            for method in ("invoke", "ainvoke"):
                calls = {
                    name: partial(getattr(m, method), "hi", config) for name, m in models.items()
                }
                yield [
                    f"`{method}`, {label}",
                    *(f"{time:.0f}" for time in microseconds(calls).values()),
                ]


def news_of_an_outage(url: str, trial: int) -> float:
    with (
        LoopbackProvider(default=Fault.billing()) as down,
        RedisStore(url) as one,
        RedisStore(url) as two,
    ):
        routes = [Route("down", down.openai()), InMemory()]
        finder, other = (
            OrderedFailoverChatModel(routes, store=s, name=str(trial)) for s in (one, two)
        )
        # Each trial meets the poll at another point of its cycle.
        sleep(0.2 + 0.01 * trial)
        finder.invoke("hi")
        start = perf_counter()
        while other.health()["down"].state == "closed" and perf_counter() < start + 5:
            sleep(0.001)
        return perf_counter() - start


def main() -> None:
    logging.disable(logging.WARNING)
    with TemporaryDirectory() as folder, RedisServer(Path(folder)) as server:
        print_table(["With `Sticky`", "In memory (µs)", "`RedisStore` (µs)"], requests(server.url))
        waits = [news_of_an_outage(server.url, trial) * 1e3 for trial in range(TRIALS)]
    row = ["An open circuit reaches another replica", f"{median(waits):.0f}", f"{max(waits):.0f}"]
    print_table(["Shared circuits", "Median (ms)", "Worst (ms)"], [row])


if __name__ == "__main__":
    main()
