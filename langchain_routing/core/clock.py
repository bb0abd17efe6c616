"""The one source of time that decisions are given."""

from collections.abc import Callable

Clock = Callable[[], float]
