"""Runs requests from async code."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from inspect import isawaitable
from math import inf
from threading import get_ident
from typing import Any

from langchain_core.exceptions import ExpectedCancellation

from langchain_routing.core.flight import Flight
from langchain_routing.core.hooks import Hook
from langchain_routing.engine.driver import Driver, keep, release_frames
from langchain_routing.engine.exchange import Exchange, Item
from langchain_routing.engine.request import END, Request

# How long a cancelled attempt may take to close its connection before it is left behind.
CANCEL_GRACE = 0.1

# The event loop holds its tasks only weakly.
_readers: set[asyncio.Task[None]] = set()


async def stream(request: Request[Item]) -> AsyncGenerator[Item, None]:
    """Yield the items of the attempt that answers."""
    flight = await request.open()
    clock = flight.race.clock
    try:
        while True:
            if flight.pending or flight.supervised:
                item = await request.next_item(flight)
            else:
                item = await anext(flight.items, END)
            if item is END:
                break
            paused = clock()
            try:
                yield item
            finally:
                if flight.ended_at is None:
                    flight.reader_time += clock() - paused
    except BaseException as error:
        await request.close(error)
        raise
    await request.close(None)


class AsyncDriver(Driver):
    """Suspends the caller's task. A supervised attempt is read by a task of its own."""

    _loop: asyncio.AbstractEventLoop | None = None
    _thread: int
    _woken: asyncio.Event

    async def call(self, hook: Hook, *args: Any) -> Any:
        return await self.resolve(hook.asynchronous(*args))

    async def resolve(self, result: Any) -> Any:
        return await result if result is not None and isawaitable(result) else result

    async def read(self, flight: Flight, exchange: Exchange[Any]) -> None:
        if not flight.supervised:
            await _read(flight, exchange)
            return
        if self._loop is None:
            self._thread, self._woken = get_ident(), asyncio.Event()
            self._loop = asyncio.get_running_loop()
        flight.reader = task = self._loop.create_task(self._read_in_background(flight, exchange))
        _readers.add(task)
        task.add_done_callback(_readers.discard)

    async def close(
        self, flight: Flight, exchange: Exchange[Any], error: BaseException | None
    ) -> None:
        reader, flight.reader = flight.reader, None
        if reader is None:
            await _close(flight)
        else:
            reader.cancel(ExpectedCancellation("The router gave this attempt up."))
            await asyncio.wait([reader], timeout=CANCEL_GRACE)
            if reader.cancelled():
                # It never ran, so it closed nothing.
                await _close(flight)

    async def wait(self, seconds: float) -> None:
        assert self._loop is not None
        timer = None if seconds == inf else self._loop.call_later(seconds, self._woken.set)
        try:
            await self._woken.wait()
        finally:
            self._woken.clear()
            if timer:
                timer.cancel()

    def wake(self) -> None:
        if self._loop is None:
            return
        if get_ident() == self._thread:
            self._woken.set()
        else:
            # A sync model's thread can outlive the loop that gave it up.
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._woken.set)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _read_in_background(self, flight: Flight, exchange: Exchange[Any]) -> None:
        await _read(flight, exchange)
        left_behind, flight.reader = flight.reader is None, None
        if left_behind:
            release_frames(flight)
            await _close(flight)
        self.wake()


async def _read(flight: Flight, exchange: Exchange[Any]) -> None:
    try:
        if flight.items is None:
            flight.items = exchange.astart(flight)
        async for item in flight.items:
            if keep(flight, exchange, item):
                return
    except BaseException as error:
        flight.error = error
    flight.ended_at = flight.race.clock()


async def _close(flight: Flight) -> None:
    if flight.items is not None:
        # The attempt's outcome is settled, so an error from closing it changes nothing.
        with suppress(Exception):
            await flight.items.aclose()
