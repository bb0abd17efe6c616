"""Attempts in progress: what each has produced, which one leads, and when each is overdue."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from threading import Lock
from time import time
from typing import Any

from langchain_routing.core.attempt import FailoverAttempt
from langchain_routing.core.clock import Clock
from langchain_routing.core.errors import Phase, RoutingTimeoutError
from langchain_routing.core.failures import Failure
from langchain_routing.core.route import Route
from langchain_routing.core.settings import FailoverSettings


class Race:
    """The attempts that one request has in progress. `wake` may be called from any thread."""

    def __init__(self, clock: Clock, wake: Callable[[], None]) -> None:
        self.flights: list[Flight] = []
        self.clock = clock
        self.wake = wake
        self.lock = Lock()
        self.first_output_wins = True


@dataclass(slots=True, eq=False, repr=False)
class Flight:
    """One attempt in progress. Whoever reads it may be on another thread than the request."""

    route: Route
    race: Race
    started: float
    pending: deque[Any] = field(default_factory=deque)
    """Items that have been read, and that the caller has not had yet."""

    # Set by the engine.
    hedge: bool = False
    """It runs beside a slow attempt."""
    hedge_at: float = inf
    """When another route should start beside it."""
    held_back: bool = False
    """Nothing may reach the caller until the whole answer has been judged."""
    supervised: bool = False
    """It may be given up while it runs, so it is read in the background."""
    wants_progress: bool = False
    """A timer depends on its chunks, so even a whole reply should be streamed inside."""
    delivering: bool = False
    """Its items are going to the caller. Set at the commit."""

    # Set by the adapter.
    call: Any = None
    """The adapter's own state for this attempt."""
    streams: bool = True
    """False if no chunk can come before the whole reply, so that silence means nothing."""
    retries: int = 0
    """The retries that the client would have made by itself."""
    usage: Mapping[str, Any] | None = None
    handing_over: bool = False
    """The caller's listeners are taking a chunk, so the silence is not the route's."""

    # Set by the driver.
    items: Any = None
    reader: Any = None
    ended_at: float | None = None
    error: BaseException | None = None
    reader_time: float = 0.0

    # Set by the methods below.
    first_output_at: float | None = None
    last_chunk_at: float | None = None
    committed: bool = False
    given_up: bool = False
    leads: bool = False
    lost: bool = False
    timeout: Exception | None = None

    def join_as_hedge(self) -> None:
        """Enter the race beside a slow attempt, which may have given output this very moment."""
        self.hedge = self.supervised = self.wants_progress = True
        with self.race.lock:
            self.given_up = self.lost = self.race.flights[0].leads
            self.race.flights.append(self)

    def apply_deadlines(self, settings: FailoverSettings, replaceable: bool) -> None:
        """Ask for the supervision that the deadlines need."""
        if settings.idle_timeout or (settings.first_token_timeout and replaceable):
            self.supervised = self.wants_progress = True
        elif settings.timeout:
            self.supervised = True

    def heard(self, is_output: bool) -> bool:
        """Note a chunk, from any thread. Returns whether the attempt is still wanted."""
        first_chunk = self.last_chunk_at is None
        self.last_chunk_at = self.race.clock()
        if is_output and self.first_output_at is None and self.lead():
            self.first_output_at = self.last_chunk_at
            self.race.wake()
        elif first_chunk:
            self.race.wake()
        return not self.given_up

    def handed_over(self) -> None:
        """Start the idle timer again, now that the listeners have the chunk."""
        if self.supervised and self.last_chunk_at is not None:
            self.last_chunk_at = self.race.clock()
        self.handing_over = False

    def lead(self) -> bool:
        """Make every other attempt lose, unless this one has lost or been given up."""
        with self.race.lock:
            if not self.given_up and self.race.first_output_wins:
                self.leads = True
                for other in self.race.flights:
                    if other is not self and not other.given_up:
                        other.given_up = other.lost = True
            return not self.given_up

    def commit(self) -> bool:
        """Ask to show output to the caller, from any thread. After a yes, a failure is final."""
        if self.held_back or not self.heard(is_output=True):
            return False
        with self.race.lock:
            if not self.given_up:
                self.committed = True
            return not self.given_up

    def give_up(self) -> None:
        """Refuse everything that the attempt sends from now on."""
        with self.race.lock:
            self.given_up = True

    def time_out(self, error: RoutingTimeoutError) -> bool:
        """Give up for silence, unless the first output has arrived this very moment."""
        with self.race.lock:
            if self.leads and error.phase == "first_token_timeout":
                return False
            self.given_up, self.timeout = True, error
            return True

    def overdue_at(self, settings: FailoverSettings, replaceable: bool) -> tuple[float, Phase]:
        """Return when silence becomes a failure, and under which setting."""
        if not self.streams:
            return inf, "idle_timeout"
        if self.first_output_at is None and settings.first_token_timeout is not None:
            wait = settings.first_token_timeout if replaceable else inf
            return self.started + wait, "first_token_timeout"
        if self.last_chunk_at is None or settings.idle_timeout is None:
            return inf, "idle_timeout"
        silent_since = self.race.clock() if self.handing_over else self.last_chunk_at
        return silent_since + settings.idle_timeout, "idle_timeout"

    def to_attempt(
        self, completed: bool, error: BaseException | None, failure: Failure | None
    ) -> FailoverAttempt:
        """Return the record of this attempt, which ends now."""
        now = self.race.clock()
        ended = now if self.ended_at is None else self.ended_at
        first_output = self.first_output_at
        # A frozen dataclass's own constructor takes five times as long.
        attempt = object.__new__(FailoverAttempt)
        fields = {
            "route": self.route.name,
            "model": self.route.model,
            "duration": max(0.0, ended - self.started - self.reader_time),
            "exception": error,
            "response_completed": completed,
            "output_committed": self.committed,
            "time_to_first_update": None if first_output is None else first_output - self.started,
            "kind": failure and failure.kind,
            "usage": self.usage,
            "status": failure and failure.status,
            "model_id": self.route.model_id,
            "started_at": time() - (now - self.started),
            "hedge": self.hedge,
        }
        object.__setattr__(attempt, "__dict__", fields)
        return attempt
