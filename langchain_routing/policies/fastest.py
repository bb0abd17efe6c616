"""Orders routes by how soon they answer."""

from collections import deque
from collections.abc import Sequence
from copy import copy
from math import inf
from statistics import median_low
from threading import RLock
from time import monotonic
from typing import Annotated, Self

from pydantic import Field

from langchain_routing.core.attempt import FailoverAttempt
from langchain_routing.core.clock import Clock
from langchain_routing.core.context import RoutingContext
from langchain_routing.core.failures import MISCONFIGURED, TRANSIENT
from langchain_routing.core.route import Route
from langchain_routing.core.settings import Seconds, Settings
from langchain_routing.policies.base import Policy, RouterInfo, to_front

# A median of five ignores two strays, and follows a real change on its third sample.
WINDOW = 5
# Its multiples spread the samples evenly, yet never fall in step with a pattern in the traffic.
GOLDEN_RATIO = 0.6180339887498949


class _FastestSettings(Settings, title="Fastest"):
    explore: Annotated[float, Field(ge=0, le=1, strict=True)]
    max_age: Seconds


class _Figures:
    """The median of each route's latest samples of one measure."""

    def __init__(self, max_age: float, clock: Clock) -> None:
        self.medians: dict[str, float] = {}
        self._samples: dict[str, deque[tuple[float, float]]] = {}
        self._max_age = max_age
        self._clock = clock

    def add(self, route: str, seconds: float) -> None:
        now, samples = self._clock(), self._samples.setdefault(route, deque(maxlen=WINDOW))
        while samples and now - samples[0][0] > self._max_age:
            samples.popleft()
        samples.append((now, seconds))
        self.medians[route] = median_low([seconds for _, seconds in samples])


class Fastest(Policy):
    """Orders routes by their recent time to first output, and keeps sampling the slower ones.

    Where most replies are not streamed, it compares the times of whole replies instead.

    Args:
        explore: The share of requests that go first to the route sampled longest ago.
        max_age: The seconds after which a sample is forgotten, as soon as there is a newer one.
    """

    def __init__(
        self, explore: float = 0.1, max_age: float = 300.0, *, clock: Clock = monotonic
    ) -> None:
        _FastestSettings(explore=explore, max_age=max_age)
        self.explore = explore
        self.max_age = max_age
        self._clock = clock
        self._start_afresh()

    def attach(self, router: RouterInfo) -> Self:
        attached = copy(self)
        attached._start_afresh()
        return attached

    def apply(self, routes: Sequence[Route], context: RoutingContext) -> Sequence[Route]:
        with self._lock:
            self._requests += 1
            figures = self._figures()
            ranked = sorted(routes, key=lambda route: figures.get(route.name, inf))
            first = self._first([route.name for route in ranked])
            self._offered_at[first] = self._requests
            self._to_beat[first] = figures.get(ranked[0].name, inf)
            self._promising.discard(first)
        return to_front(ranked, first)

    def observe(self, attempt: FailoverAttempt, context: RoutingContext) -> None:
        route = attempt.route
        with self._lock:
            if attempt.kind in TRANSIENT or attempt.kind in MISCONFIGURED:
                # However soon it failed, it gave no answer.
                self._add_wait_in_vain(route, inf)
            elif attempt.outcome == "completed" or attempt.time_to_first_update is not None:
                sample = self._add_answer(attempt)
                # One sample can't move a median, so a route that beat the best is asked again.
                if sample < self._to_beat.get(route, 0.0) < self._figures().get(route, 0.0):
                    self._promising.add(route)
            elif attempt.duration > self._figures().get(route, inf):
                # An attempt that was cut short is news only if it was late already.
                self._add_wait_in_vain(route, attempt.duration)

    def _start_afresh(self) -> None:
        self._first_output = _Figures(self.max_age, self._clock)
        self._whole = _Figures(self.max_age, self._clock)
        self._streamed: deque[bool] = deque(maxlen=4 * WINDOW)
        self._requests = 0
        self._offered_at: dict[str, int] = {}
        self._to_beat: dict[str, float] = {}
        self._promising: set[str] = set()
        # Reentrant: the collector may close an abandoned stream, and so report it, at any point.
        self._lock = RLock()

    def _add_answer(self, attempt: FailoverAttempt) -> float:
        """Return the sample in the measure by which routes are now ranked."""
        first_output = attempt.time_to_first_update
        self._streamed.append(first_output is not None)
        if first_output is not None:
            self._first_output.add(attempt.route, first_output)
        if attempt.response_completed:
            self._whole.add(attempt.route, attempt.duration)
        if first_output is not None and self._is_streaming():
            return first_output
        return attempt.duration if attempt.response_completed else inf

    def _add_wait_in_vain(self, route: str, seconds: float) -> None:
        self._whole.add(route, seconds)
        if route in self._first_output.medians:
            self._first_output.add(route, seconds)

    def _is_streaming(self) -> bool:
        return 2 * sum(self._streamed) > len(self._streamed)

    def _figures(self) -> dict[str, float]:
        """For a route that has never streamed, the whole reply is its first output."""
        if self._is_streaming():
            return self._whole.medians | self._first_output.medians
        return self._whole.medians

    def _first(self, ranked: list[str]) -> str:
        for name in ranked:
            if name in self._promising or name not in self._offered_at:
                return name
        if self._requests * GOLDEN_RATIO % 1 < self.explore:
            return min(ranked[1:] or ranked, key=self._offered_at.__getitem__)
        return ranked[0]
