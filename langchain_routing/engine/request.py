"""The failover loop."""

from math import inf
from typing import Any, Generic

from langchain_core.exceptions import ModelRefusalError

from langchain_routing.core.errors import Phase, RoutingTimeoutError
from langchain_routing.core.failures import FINAL, Failure, FailureKind
from langchain_routing.core.flight import Flight, Race
from langchain_routing.core.route import Route
from langchain_routing.engine.exchange import Exchange, Item
from langchain_routing.engine.outcomes import failure_of, hand_to_sinks, list_attempts
from langchain_routing.engine.plan import Plan
from langchain_routing.observability.logs import log_failover
from langchain_routing.observability.signals import signals_for

END: Any = object()


class Request(Generic[Item]):
    """Runs one request's attempts, and reports each exactly once.

    A whole reply needs only `reply`. A stream is `open`, then items, then `close`, and each
    driver's `stream` does that.
    """

    _after_failure = "failing over"

    def __init__(self, plan: Plan, exchange: Exchange[Item]) -> None:
        self.plan = plan
        self.exchange = exchange
        self._settings = settings = plan.settings
        self._driver = plan.driver
        self._race = Race(plan.clock, plan.driver.wake)
        self._flights = self._race.flights
        self._attempts_left = settings.max_attempts or inf
        self._is_timed = settings.first_token_timeout or settings.idle_timeout or settings.timeout
        self._expiry: RoutingTimeoutError | None = None
        self._signal = signals_for(plan.router)

    async def reply(self) -> Item:
        """Return the one item of a whole reply."""
        reply: Item = (await self.open()).pending[0]
        return reply

    async def open(self) -> Flight:
        """Run attempts until one has output for the caller, or has completed."""
        try:
            flight = await self._find_answer()
            if (releasing := self.exchange.chosen(flight)) is not None:
                await self._driver.resolve(releasing)
        except BaseException as error:
            # An error of the user's own code is no failure of the attempts still running.
            is_users = isinstance(error, Exception) and error is not self._expiry
            await self.close(GeneratorExit() if is_users else error)
            raise
        return flight

    async def next_item(self, flight: Flight) -> Any:
        """Return the answer's next item or `END`, within the deadlines."""
        if not flight.pending:
            # A caller that was away may have blocked the event loop, and the reader with it.
            flight.last_chunk_at = self.plan.clock()
        while True:
            # The order matters: a reader queues its last item before it steps down.
            reading = flight.reader is not None
            if flight.pending:
                return flight.pending.popleft()
            if not reading and flight.error is not None:
                raise flight.error
            if not reading and flight.ended_at is not None:
                return END
            self._check_deadline()
            if not reading:
                await self._driver.read(flight, self.exchange)
            elif timeout := self._timeout_of(flight):
                raise timeout
            else:
                await self._wait()

    async def close(self, error: BaseException | None) -> None:
        """End the attempts still running: completed with no error, abandoned by `GeneratorExit`."""
        completed = error is None
        if isinstance(error, GeneratorExit):
            error = None
        if self._flights:
            try:
                await self._end(self._flights[0], error, completed=completed, final=True)
            finally:
                if self._flights:
                    await self.close(error or GeneratorExit())

    async def _find_answer(self) -> Flight:
        while True:
            if not self._flights:
                await self._start(await self.plan.select())
            flight = await self._next_event()
            if await self._survives(flight) and (
                len(self._flights) == 1 or await self._wins(flight)
            ):
                if flight.ended_at is not None:
                    await self._end(flight, completed=True, final=True)
                else:
                    flight.delivering = flight.commit()
                    # With no timer left to run, the caller's own thread or task reads on.
                    flight.supervised = bool(self._settings.idle_timeout or self._settings.timeout)
                return flight

    async def _wins(self, flight: Flight) -> bool:
        """End the rivals of `flight`, unless one of them has got ahead of it."""
        if not flight.lead():
            return False
        for loser in [other for other in self._flights if other is not flight]:
            await self._end(loser)
        return True

    async def _start(self, route: Route, hedge: bool = False) -> None:
        if self._is_timed:
            try:
                self._check_deadline()
            except RoutingTimeoutError:
                self.plan.not_started(route)
                raise
        self._attempts_left -= 1
        flight = Flight(route, self._race, self.plan.clock())
        if hedge:
            flight.join_as_hedge()
        else:
            self._flights.append(flight)
        self.plan.prepare(flight)
        if self._is_timed:
            flight.apply_deadlines(self._settings, self._is_replaceable(flight))
        if not flight.lost:
            await self._driver.read(flight, self.exchange)

    async def _next_event(self) -> Flight:
        """Return an attempt that has lost, paused, ended or been silent for too long."""
        while True:
            for flight in self._flights:
                if flight.lost or flight.reader is None:
                    return flight
            self._check_deadline()
            for flight in self._flights:
                if (timeout := self._timeout_of(flight)) and flight.time_out(timeout):
                    return flight
            if self.plan.clock() < self._hedge_at():
                await self._wait()
                continue
            self._flights[0].hedge_at = inf
            if route := self.plan.take_hedge():
                await self._start(route, hedge=True)

    async def _survives(self, flight: Flight) -> bool:
        """End `flight` if it lost, failed or gave an answer that won't do."""
        if flight.lost:
            await self._end(flight)
            return False
        error = flight.timeout or flight.error
        if error is None and flight.ended_at is not None and not flight.committed:
            error = self._refusal(flight) if self._settings.failover_on_refusal else None
            if error is None and flight.held_back:
                try:
                    error = await self.plan.objection(flight)
                except Exception:
                    # The check is at fault, and the route is not.
                    await self._end(flight, completed=True, final=True)
                    raise
        if error is None:
            return True
        completed = flight.timeout is None and flight.error is None
        if await self._end(flight, error, completed=completed):
            if self._flights:
                await self.close(GeneratorExit())
                list_attempts(error, self.plan.context.attempts)
            raise error
        return False

    async def _end(
        self,
        flight: Flight,
        error: BaseException | None = None,
        *,
        completed: bool = False,
        final: bool = False,
    ) -> bool:
        """Close and report an attempt. Returns whether the request ends with it."""
        plan = self.plan
        with self._race.lock:
            self._flights.remove(flight)
        failure = None
        try:
            try:
                if error is not None:
                    failure = self._failure_of(error)
            finally:
                if not completed:
                    flight.give_up()
                    await self._driver.close(flight, self.exchange, error)
        except BaseException:
            # A cancellation, or the user's classifier, ends the request but loses no record.
            final = True
            raise
        finally:
            attempt = flight.to_attempt(completed, error, failure)
            plan.context.attempts.append(attempt)
            plan.ended(flight, attempt, failure)
            if self._signal:
                self._signal(attempt)
            if error is not None and failure is not None:
                final = final or self._is_final(flight, failure)
                if not final:
                    log_failover(plan.router, attempt, self._after_failure)
                elif plan.lists_attempts and failure.kind is not FailureKind.CANCELLED:
                    list_attempts(error, plan.context.attempts)
            try:
                if self.exchange.handlers:
                    await hand_to_sinks(attempt, self.exchange.handlers, plan)
            finally:
                if plan.observers or plan.on_update:
                    await plan.report(attempt, final and not self._flights)
        return final

    def _failure_of(self, error: BaseException) -> Failure:
        if error is self._expiry:
            return Failure(FailureKind.DEADLINE)
        return failure_of(error, self._settings.classify)

    def _is_final(self, flight: Flight, failure: Failure) -> bool:
        if flight.committed or failure.kind in FINAL:
            return True
        if failure.kind is FailureKind.REFUSAL and not self._settings.failover_on_refusal:
            return True
        return not (self._has_rival(flight) or (self._attempts_left and self.plan.has_next()))

    def _is_replaceable(self, flight: Flight) -> bool:
        if self._has_rival(flight):
            return True
        return bool(self._attempts_left) and self.plan.has_alternative(flight.route)

    def _has_rival(self, flight: Flight) -> bool:
        """A rival that has lost can answer only in a new attempt."""
        rivals = [other for other in self._flights if other is not flight]
        return any(self._attempts_left or not rival.lost for rival in rivals)

    def _refusal(self, flight: Flight) -> Exception | None:
        """The last route's refusal is a reply like any other, so the caller gets it whole."""
        if self._is_replaceable(flight) and any(map(self.exchange.is_refusal, flight.pending)):
            return ModelRefusalError()
        return None

    def _hedge_at(self) -> float:
        first = self._flights[0]
        if len(self._flights) > 1 or first.leads or not self._attempts_left:
            return inf
        return first.hedge_at

    def _overdue_at(self, flight: Flight) -> tuple[float, Phase]:
        return flight.overdue_at(self._settings, self._is_replaceable(flight))

    def _timeout_of(self, flight: Flight) -> RoutingTimeoutError | None:
        due, phase = self._overdue_at(flight)
        if self.plan.clock() < due:
            return None
        limit = getattr(self._settings, phase)
        message = f"Route {flight.route.name!r} was silent for {limit:g} s ({phase})."
        return RoutingTimeoutError(message, phase)

    def _check_deadline(self) -> None:
        if self.plan.deadline < inf and self.plan.clock() >= self.plan.deadline:
            self._expiry = RoutingTimeoutError(
                f"The request took more than {self._settings.timeout:g} s (timeout)."
            )
            if self.plan.context.attempts:
                list_attempts(self._expiry, self.plan.context.attempts)
            raise self._expiry

    async def _wait(self) -> None:
        timers = [self._overdue_at(flight)[0] for flight in self._flights]
        due = min(self.plan.deadline, self._hedge_at(), *timers)
        await self._driver.wait(due - self.plan.clock())
