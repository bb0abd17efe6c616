"""Calls to an embedder that may fail or hang."""

import logging
import math
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from threading import Lock
from time import perf_counter
from typing import Generic, TypeVar

from langchain_routing.core.circuits import Circuits
from langchain_routing.core.failures import Failure, FailureKind
from langchain_routing.core.settings import CircuitBreaker
from langchain_routing.providers import classify
from langchain_routing.semantic.adapter import EmbeddingError
from langchain_routing.semantic.decision import Reason
from langchain_routing.semantic.waiting import Steps

T = TypeVar("T")
logger = logging.getLogger("langchain_routing.semantic")

TEXTS_PER_TIMEOUT = 128
_RAISED = {FailureKind.AUTH, FailureKind.NOT_FOUND, FailureKind.FORBIDDEN, FailureKind.CANCELLED}
# A refused prompt is one request's trouble, but refused examples will be refused every time.
_RAISED_FOR_EXAMPLES = {*_RAISED, FailureKind.BAD_REQUEST, FailureKind.CONTEXT_OVERFLOW}


class UnavailableError(Exception):
    """The embedder gave nothing this time, and the default route answers."""

    def __init__(self, reason: Reason) -> None:
        self.reason = reason


@dataclass
class Call(Generic[T]):
    """A call in flight. Several requests may wait for it, and only the first reports on it."""

    future: Future[T]
    started: float
    deadline: float | None
    unreported: Lock = field(default_factory=Lock)

    @property
    def seconds_left(self) -> float | None:
        return None if self.deadline is None else max(0.0, self.deadline - perf_counter())


class Guard:
    """Gives each call a deadline, and the embedder the same circuit breaker that a route has."""

    def __init__(self, name: str, timeout: float | None) -> None:
        self._name, self._timeout = name, timeout
        self._circuits = Circuits(CircuitBreaker())

    def admit(self) -> None:
        """Refuse a call while the circuit is open."""
        if self._circuits.admit(self._name) is None:
            raise UnavailableError(Reason.EMBEDDER_PAUSED)

    def watch(self, future: Future[T], texts: int) -> Call[T]:
        """Start the clock on a call that embeds this many texts."""
        seconds = self._timeout and self._timeout * math.ceil(texts / TEXTS_PER_TIMEOUT)
        now = perf_counter()
        return Call(future, now, seconds and now + seconds)

    def result(self, call: Call[T], *, examples: bool = False) -> Steps[T]:
        """Wait for `call`. Raise `UnavailableError`, or a wrong set-up's own error."""
        try:
            if not call.future.done():
                yield call.future, call.seconds_left
            if not call.future.done():
                self._report(call, Failure(FailureKind.TIMEOUT), "no reply in time")
                raise UnavailableError(Reason.EMBEDDER_TIMEOUT)
            return self._outcome(call, _RAISED_FOR_EXAMPLES if examples else _RAISED)
        finally:
            self._circuits.release_probe(self._name)

    def recovered(self) -> None:
        """Close the circuit: the embedder has just answered."""
        self._circuits.succeeded(self._name, perf_counter())

    def _outcome(self, call: Call[T], raised: set[FailureKind]) -> T:
        try:
            result = call.future.result()
        except (EmbeddingError, ImportError, CancelledError):
            raise
        except Exception as error:
            failure = classify(error)
            if failure.kind in raised:
                raise
            self._report(call, failure, type(error).__name__)
            raise UnavailableError(Reason.EMBEDDER_FAILED) from None
        self._circuits.succeeded(self._name, call.started)
        return result

    def _report(self, call: Call[T], failure: Failure, cause: str) -> None:
        if not call.unreported.acquire(blocking=False):
            return
        self._circuits.failed(self._name, call.started, failure)
        pause = self._circuits.health(self._name).retry_in
        logger.warning(
            "The embedder %s failed (%s: %s), so the default route answers%s.",
            self._name,
            failure.kind,
            cause,
            f" for the next {pause:.0f} s" if pause else "",
        )
