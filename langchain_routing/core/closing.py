"""`with` and `async with`, for what has a `close` and an `aclose`."""

from abc import ABC, abstractmethod
from typing import Self


class Closing(ABC):
    """Closes at the end of a `with` or an `async with` block."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    async def aclose(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()
