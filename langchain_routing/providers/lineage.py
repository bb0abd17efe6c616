"""Recognises other libraries' classes without importing them."""

from functools import lru_cache


def lineage(value: object) -> tuple[str, ...]:
    """The value's classes as "package.Class", the most specific first."""
    kind: type = type(value)
    return _lineage(kind)


@lru_cache(maxsize=512)
def _lineage(kind: type) -> tuple[str, ...]:
    return tuple(f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in kind.__mro__)
