"""What the engine asks of an adapter."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Generator, Sequence
from typing import Any, Generic, TypeVar

from langchain_routing.core.flight import Flight
from langchain_routing.observability.handler import AttemptCallbackHandler

Item = TypeVar("Item")


class Exchange(ABC, Generic[Item]):
    """One request, as an adapter sends it to whichever route the engine picks.

    An attempt is a generator: calling `start` starts it, and closing it closes the upstream. A
    whole reply is a stream of one item. An adapter that sees chunks by another way tells the
    flight through `heard` and `commit`, and fills in its `usage`, `retries` and `streams`.
    """

    whole: bool = False
    """The caller wants one reply, not a stream."""
    handlers: Sequence[AttemptCallbackHandler] = ()
    """Who receives the attempt records."""

    @abstractmethod
    def start(self, flight: Flight) -> Generator[Item, None, None]:
        """Call `flight.route` and yield its items."""

    @abstractmethod
    def astart(self, flight: Flight) -> AsyncGenerator[Item, None]:
        """The async twin of `start`."""

    @abstractmethod
    def is_output(self, item: Item) -> bool:
        """Say whether a streamed item holds text, reasoning or part of a tool call."""

    def is_refusal(self, item: Item) -> bool:
        """Say whether an item marks the reply as a safety refusal."""
        return False

    def chosen(self, flight: Flight) -> Any:
        """Hear that the caller gets this attempt's items. An awaitable result is awaited."""

    def given_up(self, flight: Flight, error: BaseException | None) -> None:
        """Hear that an attempt is left behind on a thread, which may never report its end."""
