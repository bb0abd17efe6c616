"""Logic that waits is written once, as a generator, and run by a sync or an async driver."""

import asyncio
import threading
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")

# Yields a future and how many seconds to wait for it, and is resumed after either.
Steps = Generator[tuple[Future[Any], float | None], None, T]
Loop = asyncio.AbstractEventLoop | None


def drive(steps: Steps[T]) -> T:
    """Run `steps`, blocking at each wait."""
    try:
        while True:
            future, seconds = next(steps)
            with suppress(TimeoutError, CancelledError):
                future.exception(seconds)
    except StopIteration as end:
        result: T = end.value
        return result


async def adrive(steps: Steps[T]) -> T:
    """Run `steps`, leaving the event loop free at each wait."""
    try:
        while True:
            await _wait(*next(steps))
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        steps.close()


async def _wait(future: Future[Any], seconds: float | None) -> None:
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # The loop has closed since.
            loop.call_soon_threadsafe(done.set)

    future.add_done_callback(wake)
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await done.wait()


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Start `work` on a thread that can hang without filling a pool or holding up the exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    name = "langchain-routing-embedder"
    threading.Thread(target=copy_context().run, args=(run,), name=name, daemon=True).start()
    return future


def off_loop(work: Callable[[], T], loop: Loop) -> Steps[T]:
    """Do CPU work: at once for a sync caller, and in the loop's own pool for an async one."""
    if loop is None:
        return work()
    future = asyncio.run_coroutine_threadsafe(asyncio.to_thread(work), loop)
    yield future, None
    return future.result()
