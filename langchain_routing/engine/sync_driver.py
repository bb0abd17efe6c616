"""Runs requests from sync code."""

import asyncio
import time
from collections.abc import Awaitable, Coroutine, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from inspect import isawaitable
from itertools import chain
from queue import Empty, SimpleQueue
from threading import TIMEOUT_MAX, Thread
from typing import Any, TypeVar, cast

from langchain_routing.core.flight import Flight
from langchain_routing.core.hooks import Hook
from langchain_routing.engine.driver import Driver, keep, release_frames
from langchain_routing.engine.exchange import Exchange, Item
from langchain_routing.engine.private import hang_up
from langchain_routing.engine.request import END, Request

Result = TypeVar("Result")


def run(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine that awaits nothing but a `SyncDriver`."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return cast(Result, done.value)
    raise RuntimeError("A sync request awaited something other than its driver.")


def stream(request: Request[Item]) -> Generator[Item, None, None]:
    """Yield the items of the attempt that answers."""
    flight = run(request.open())
    clock = flight.race.clock
    try:
        for item in _items(request, flight):
            paused = clock()
            try:
                yield item
            finally:
                if flight.ended_at is None:
                    flight.reader_time += clock() - paused
    except BaseException as error:
        run(request.close(error))
        raise
    run(request.close(None))


def _items(request: Request[Item], flight: Flight) -> Iterator[Item]:
    if not flight.supervised:
        return chain(flight.pending, flight.items)
    return iter(lambda: run(request.next_item(flight)), END)


def interrupt(flight: Flight) -> None:
    """Break the connection of an attempt that is being read in the background."""
    if isinstance(reader := flight.reader, Thread):
        hang_up(reader)


class SyncDriver(Driver):
    """Blocks the caller's thread. A supervised attempt is read on a daemon thread of its own."""

    def __init__(self) -> None:
        self._wakes: SimpleQueue[None] | None = None

    async def call(self, hook: Hook, *args: Any) -> Any:
        return await self.resolve(hook.sync(*args))

    async def resolve(self, result: Any) -> Any:
        if result is None or not isawaitable(result):
            return result
        # This thread may be inside a running loop, as in Jupyter, so the new loop gets its own.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(copy_context().run, asyncio.run, _awaited(result)).result()

    async def read(self, flight: Flight, exchange: Exchange[Any]) -> None:
        if not flight.supervised:
            _read(flight, exchange)
            return
        if self._wakes is None:
            self._wakes = SimpleQueue()
        arguments = (self._read_in_background, flight, exchange)
        flight.reader = reader = Thread(
            target=copy_context().run, args=arguments, name="routing-attempt", daemon=True
        )
        reader.start()

    async def close(
        self, flight: Flight, exchange: Exchange[Any], error: BaseException | None
    ) -> None:
        with flight.race.lock:
            reader, flight.reader = flight.reader, None
        if reader is None:
            _close(flight)
        else:
            exchange.given_up(flight, error)
            hang_up(reader)

    async def wait(self, seconds: float) -> None:
        assert self._wakes is not None
        with suppress(Empty):
            self._wakes.get(timeout=min(max(seconds, 0), TIMEOUT_MAX / 2))
        while not self._wakes.empty():
            self._wakes.get()

    def wake(self) -> None:
        if self._wakes is not None:
            self._wakes.put(None)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    def _read_in_background(self, flight: Flight, exchange: Exchange[Any]) -> None:
        _read(flight, exchange)
        with flight.race.lock:
            left_behind, flight.reader = flight.reader is None, None
        if left_behind:
            release_frames(flight)
            _close(flight)
        self.wake()


def _read(flight: Flight, exchange: Exchange[Any]) -> None:
    try:
        if flight.items is None:
            flight.items = exchange.start(flight)
        for item in flight.items:
            if keep(flight, exchange, item):
                return
    except BaseException as error:
        flight.error = error
    flight.ended_at = flight.race.clock()


def _close(flight: Flight) -> None:
    if flight.items is not None:
        # The attempt's outcome is settled, so an error from closing it changes nothing.
        with suppress(Exception):
            flight.items.close()


async def _awaited(awaitable: Awaitable[Result]) -> Result:
    return await awaitable
