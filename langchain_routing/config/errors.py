"""A mistake in a description, and where it stands."""

from typing import NamedTuple

from langchain_routing.core.errors import RoutingError


class ConfigError(RoutingError, ValueError):
    """A mistake in a router's description. It quotes no value, since one may be a secret.

    Attributes:
        where: The file, or what the caller named the description.
        line: Counted from 1, where known.
        path: The key's path, such as `routes[0].region`.
    """

    def __init__(
        self, problem: str, where: str = "", line: int | None = None, path: str = ""
    ) -> None:
        self.where, self.line, self.path = where, line, path
        location = where if line is None else f"{where}, line {line}"
        super().__init__(": ".join(filter(None, [location, path, problem])))


class Place(NamedTuple):
    """Where a value stands."""

    where: str
    line: int | None = None
    path: str = ""

    def inside(self, key: str | int, line: int | None = None) -> "Place":
        """Return the place of a mapping's key or of a list's item."""
        step = f"[{key}]" if isinstance(key, int) else f".{shown_name(key)}"
        return Place(self.where, line, (self.path + step).removeprefix("."))

    def error(self, problem: str) -> ConfigError:
        return ConfigError(problem, *self)


def shown_name(name: str) -> str:
    """Return a name up to its first separator: in `{api_key:sk-1}`, the secret is in the key."""
    for position, character in enumerate(name):
        if position == 40 or not (character.isalnum() or character in "_-"):
            return f"{name[:position]}..."
    return name
