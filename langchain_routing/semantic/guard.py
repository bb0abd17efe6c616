"""Calls to an embedder that may fail or hang."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from typing import Generic, TypeVar

from langchain_routing.core.failures import FailureKind
from langchain_routing.semantic.adapter import EmbeddingError
from langchain_routing.semantic.decision import Reason
from langchain_routing.semantic.waiting import Steps

T = TypeVar("T")
logger = logging.getLogger("langchain_routing.semantic")

TEXTS_PER_TIMEOUT = 128
# A failure is two strikes and a timeout three: three failures in a row, or two timeouts.
_STRIKES = {Reason.EMBEDDER_FAILED: 2, Reason.EMBEDDER_TIMEOUT: 3}
_STRIKES_TO_PAUSE = 6
_FIRST_PAUSE, _LONGEST_PAUSE = 5.0, 30.0
_WRONG_SET_UP = {FailureKind.AUTH, FailureKind.NOT_FOUND, FailureKind.FORBIDDEN}


class UnavailableError(Exception):
    """The embedder gave nothing this time, and the default route answers."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason


@dataclass
class Call(Generic[T]):
    """A call in flight. Several requests may wait for it, and it is counted once."""

    future: Future[T]
    deadline: float | None
    counted: bool = False

    @property
    def seconds_left(self) -> float | None:
        return None if self.deadline is None else max(0.0, self.deadline - time.monotonic())


class Guard:
    """Gives each call a deadline, and leaves an embedder alone for a while once it seems dead."""

    def __init__(
        self, name: str, timeout: float | None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._name, self._timeout, self._clock = name, timeout, clock
        self._lock = threading.Lock()
        self._strikes = 0
        self._pause = _FIRST_PAUSE
        self._paused_until: float | None = None

    def admit(self) -> None:
        """Refuse a call during a pause. After one, let a single call through to find out."""
        with self._lock:
            if self._paused_until is None:
                return
            if self._clock() < self._paused_until:
                raise UnavailableError(Reason.EMBEDDER_PAUSED)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
            self._paused_until = self._clock() + self._pause

    def watch(self, future: Future[T], texts: int) -> Call[T]:
        """Start the clock on a call that embeds this many texts."""
        if self._timeout is None:
            return Call(future, None)
        return Call(future, time.monotonic() + self._timeout * math.ceil(texts / TEXTS_PER_TIMEOUT))

    def result(self, call: Call[T], *, examples: bool = False) -> Steps[T]:
        """Wait for `call`. Raise `UnavailableError`, or a wrong set-up's own error."""
        if not call.future.done():
            yield call.future, call.seconds_left
        if not call.future.done():
            raise self._unavailable(call, Reason.EMBEDDER_TIMEOUT, "timed out")
        try:
            result = call.future.result()
        except CancelledError:  # The event loop that ran the call has shut down.
            raise
        except Exception as error:
            kind = _kind(error)
            refused = kind is FailureKind.BAD_REQUEST or kind is FailureKind.CONTEXT_OVERFLOW
            # Refused examples will be refused again. A refused prompt is one request's trouble.
            if kind in _WRONG_SET_UP or kind is FailureKind.CANCELLED or (refused and examples):
                self._recover()
                raise
            problem = f"failed ({kind}: {type(error).__name__})"
            raise self._unavailable(call, Reason.EMBEDDER_FAILED, problem, not refused) from None
        self._recover()
        return result

    def _recover(self) -> None:
        with self._lock:
            self._strikes, self._pause, self._paused_until = 0, _FIRST_PAUSE, None

    def _unavailable(
        self, call: Call[T], reason: Reason, problem: str, unhealthy: bool = True
    ) -> UnavailableError:
        with self._lock:
            if call.counted:
                return UnavailableError(reason)
            call.counted = True
            self._strikes += _STRIKES[reason] * unhealthy
            if unhealthy and self._strikes >= _STRIKES_TO_PAUSE:
                self._paused_until = self._clock() + self._pause
                problem += f" and is left alone for {self._pause:g} s"
        logger.warning("The embedder %s %s, so the default route answers.", self._name, problem)
        return UnavailableError(reason)


def _kind(error: Exception) -> FailureKind:
    if isinstance(error, EmbeddingError | ImportError | NotImplementedError):
        return FailureKind.NOT_FOUND
    status = getattr(error, "status_code", None)
    return FailureKind.AUTH if status == 401 else FailureKind.OUTAGE
