"""The stream that the caller gets: the answering group's own, read through the engine."""

from collections.abc import AsyncGenerator, Generator
from typing import Any, Self


class _StandIn:
    """Passes for LiteLLM's stream, whose type and attributes the proxy logs and bills by."""

    _stream: Any
    _first: list[Any]
    _rest: Any

    def __init__(self, stream: Any, first: Any, rest: Any) -> None:
        vars(self).update(_stream=stream, _first=[first], _rest=rest)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._stream)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._stream, name, value)


class Stream(_StandIn):
    """A sync stream whose `first` item has been read."""

    _rest: Generator[Any, None, None]

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self._first.pop() if self._first else next(self._rest)

    def close(self) -> None:
        self._first.clear()
        self._rest.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class AsyncStream(_StandIn):
    """An async stream whose `first` item has been read."""

    _rest: AsyncGenerator[Any, None]

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        return self._first.pop() if self._first else await anext(self._rest)

    async def aclose(self) -> None:
        self._first.clear()
        await self._rest.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()
