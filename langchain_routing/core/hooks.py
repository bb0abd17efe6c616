"""A user's code, which may be sync, async or both."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple


class Hook(NamedTuple):
    """What to call from sync code and from async code. Either may return an awaitable."""

    sync: Callable[..., Any]
    asynchronous: Callable[..., Any]


def method_hook(owner: object, name: str, base: type) -> Hook | None:
    """Pair the method `name` with its twin `a<name>`. `None` if only `base` defines them.

    The most derived class that defines either one decides, so an override of one twin is never
    bypassed through the other.
    """
    names = _overridden(type(owner), name, base)  # type: ignore[arg-type]
    return Hook(getattr(owner, names[0]), getattr(owner, names[-1])) if names else None


@lru_cache(maxsize=512)
def _overridden(cls: type, name: str, base: type) -> tuple[str, ...]:
    for ancestor in cls.__mro__:
        if ancestor is base:
            break
        if names := tuple(twin for twin in (name, f"a{name}") if twin in vars(ancestor)):
            return names
    return ()
