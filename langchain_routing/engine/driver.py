"""What the loop asks of a driver.

The loop is written once, as coroutines. The async driver's methods suspend. The sync driver's
methods block and never suspend, so sync code runs the same coroutines with no event loop.
"""

from abc import ABC, abstractmethod
from traceback import clear_frames
from typing import Any

from langchain_routing.core.flight import Flight
from langchain_routing.core.hooks import Hook
from langchain_routing.engine.exchange import Exchange

# How far a background read may get ahead of a slow reader.
READ_AHEAD = 256


class Driver(ABC):
    """Does one request's waiting."""

    @abstractmethod
    async def call(self, hook: Hook, *args: Any) -> Any:
        """Call the fitting twin of `hook`, and return its result."""

    @abstractmethod
    async def resolve(self, result: Any) -> Any:
        """Return `result`, awaited if it is awaitable."""

    @abstractmethod
    async def read(self, flight: Flight, exchange: Exchange[Any]) -> None:
        """Read until `keep` says to pause, in the background if the flight is supervised.

        `flight.reader` is set while a background read runs. The end of the items sets
        `flight.ended_at`, and an exception sets `flight.error` too.
        """

    @abstractmethod
    async def close(
        self, flight: Flight, exchange: Exchange[Any], error: BaseException | None
    ) -> None:
        """Close an attempt that was given up, without waiting long for it."""

    @abstractmethod
    async def wait(self, seconds: float) -> None:
        """Wait for a `wake` since the last wait, for at most `seconds`, which may be infinite."""

    @abstractmethod
    def wake(self) -> None:
        """End the wait, from any thread."""

    @abstractmethod
    async def sleep(self, seconds: float) -> None:
        """Wait out a backoff."""


def release_frames(flight: Flight) -> None:
    """Free the frames of an error that nobody will see. They may hold an open response."""
    error = flight.error
    while error is not None:
        clear_frames(error.__traceback__)
        error = error.__context__


def keep(flight: Flight, exchange: Exchange[Any], item: Any) -> bool:
    """Queue an item for the caller. Returns whether to pause reading."""
    flight.pending.append(item)
    if exchange.whole:
        return False
    if flight.delivering:
        flight.heard(is_output=False)
        flight.race.wake()
        return flight.given_up or len(flight.pending) >= READ_AHEAD
    is_output = exchange.is_output(item)
    return not flight.heard(is_output) or (is_output and not flight.held_back)
