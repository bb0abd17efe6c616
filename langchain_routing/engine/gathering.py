"""Asks several routes at once."""

from abc import abstractmethod
from collections.abc import Sequence

from langchain_routing.core.errors import NoQuorumError, RoutingTimeoutError
from langchain_routing.core.failures import FINAL, Failure
from langchain_routing.core.flight import Flight
from langchain_routing.core.route import Route
from langchain_routing.engine.exchange import Item
from langchain_routing.engine.outcomes import list_attempts
from langchain_routing.engine.plan import Plan
from langchain_routing.engine.request import Request


class GatheringPlan(Plan):
    """Says when enough of `routes` have answered, and what the caller then gets."""

    routes: Sequence[Route]
    quorum: int
    _started = 0

    async def select(self) -> Route:
        self._started += 1
        return self.routes[self._started - 1]

    def prepare(self, flight: Flight) -> None:
        flight.held_back = flight.supervised = True

    @abstractmethod
    def is_decided(self, answers: list[Flight], outstanding: int) -> bool:
        """Say whether the attempts still running can no longer change the result."""

    @abstractmethod
    async def combine(self, answers: list[Flight]) -> Flight:
        """Return the attempt whose items the caller gets. `answers` are in the routes' order."""


class Gathering(Request[Item]):
    """A request whose attempts all start together, and of which none wins by being first."""

    plan: GatheringPlan
    _after_failure = "going on without it"

    async def _find_answer(self) -> Flight:
        self._race.first_output_wins = False
        for _ in self.plan.routes:
            await self._start(await self.plan.select())
        started = list(self._flights)
        answers: list[Flight] = []
        try:
            while self._is_worth_waiting(answers):
                flight = await self._next_event()
                if await self._survives(flight):
                    await self._end(flight, completed=True)
                    answers.append(flight)
        except RoutingTimeoutError as expiry:
            if len(answers) < self.plan.quorum:
                raise
            await self.close(expiry)
        await self.close(GeneratorExit())
        if len(answers) < self.plan.quorum:
            self._raise_no_quorum()
        return await self.plan.combine(sorted(answers, key=started.index))

    def _is_worth_waiting(self, answers: list[Flight]) -> bool:
        running = len(self._flights)
        if any(flight.reader is None for flight in self._flights):
            return True
        if not running or len(answers) + running < self.plan.quorum:
            return False
        return len(answers) < self.plan.quorum or not self.plan.is_decided(answers, running)

    def _is_final(self, flight: Flight, failure: Failure) -> bool:
        return failure.kind in FINAL

    def _raise_no_quorum(self) -> None:
        attempts = self.plan.context.attempts
        errors = [attempt.exception for attempt in attempts if attempt.exception]
        error = NoQuorumError(
            f"{len(errors)} of {len(self.plan.routes)} routes failed, "
            f"and the quorum is {self.plan.quorum} answers."
        )
        list_attempts(error, attempts)
        raise error from errors[-1]
