"""A chat model that asks several models at once and combines their answers."""

import json
from functools import cached_property, partial
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from pydantic import Field
from pydantic_core import to_jsonable_python

from langchain_routing.chat.base import BaseRouter
from langchain_routing.chat.exchange import ChatExchange
from langchain_routing.chat.output import as_chunk
from langchain_routing.core import voting
from langchain_routing.core.errors import AnswerRejectedError
from langchain_routing.core.flight import Flight
from langchain_routing.core.hooks import Hook
from langchain_routing.core.route import Route
from langchain_routing.core.settings import Count, FailoverSettings, Seconds
from langchain_routing.engine.driver import Driver
from langchain_routing.engine.gathering import Gathering, GatheringPlan
from langchain_routing.engine.request import Request
from langchain_routing.providers import is_refusal
from langchain_routing.quality.answers import answer_of, call_unheard, to_hook
from langchain_routing.quality.judging import DEFAULT_CRITERIA, best_of


class EnsembleChatModel(BaseRouter):
    """Asks all `routes` at once. Only the combined answer reaches the caller, by any stream."""

    combine: Any = Field(default="vote", exclude=True)
    """`"vote"`, a judge model, or a function or Runnable from the answers to a message or text."""
    criteria: str = DEFAULT_CRITERIA
    """What a judge model looks for."""
    quorum: Count | None = None
    """The fewest answers to combine. Left out, more than half of the routes."""
    timeout: Seconds | None = None
    """Seconds until the answers so far are combined, if they make a quorum."""

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        if (self.quorum or 0) > len(self.routes):
            raise ValueError(f"`quorum` is {self.quorum}, but there are {len(self.routes)} routes.")
        if isinstance(self.combine, str) and self.combine != "vote":
            raise ValueError('`combine` must be "vote", a judge model, a function or a Runnable.')
        _ = self._combiner

    @cached_property
    def _combiner(self) -> Hook | None:
        if isinstance(self.combine, BaseChatModel):
            return best_of(self.combine, self.criteria)
        return None if isinstance(self.combine, str) else to_hook(self.combine, "combine")

    def _request(self, exchange: ChatExchange, driver: Driver) -> Request[AIMessage]:
        return Gathering(_EnsemblePlan(self, exchange, driver), exchange)


class _EnsemblePlan(GatheringPlan):
    def __init__(self, ensemble: EnsembleChatModel, exchange: ChatExchange, driver: Driver) -> None:
        settings = FailoverSettings.model_construct(timeout=ensemble.timeout)
        super().__init__(ensemble.name or "ensemble", settings, exchange.context, driver)
        self.routes = ensemble.routes
        self.quorum = ensemble.quorum or len(self.routes) // 2 + 1
        self._combiner = ensemble._combiner
        self._exchange = exchange
        self._answers: dict[Flight, AIMessage] = {}
        self._ballots: dict[Flight, str] = {}

    async def objection(self, flight: Flight) -> Exception | None:
        answer = self._answers[flight] = answer_of(flight)
        parsing = flight.call.parsing
        if is_refusal(answer):
            self._ballots[flight] = "refusal"
        elif parsing is None:
            self._ballots[flight] = _ballot(answer)
        else:
            parse = to_hook(partial(_parsed, parsing.parser), "parser")
            parsed = await call_unheard(parse, answer, self._exchange, self.driver)
            if parsed is None:
                return AnswerRejectedError(f"Route {flight.route.name!r} did not fit the schema.")
            self._ballots[flight] = _canonical(parsed)
        return None

    def is_decided(self, answers: list[Flight], outstanding: int) -> bool:
        ballots = [self._ballots[flight] for flight in answers]
        return self._combiner is None and voting.is_decided(ballots, outstanding)

    async def combine(self, answers: list[Flight]) -> Flight:
        result = None
        if self._combiner is not None:
            messages = [self._answers[flight] for flight in answers]
            result = await call_unheard(self._combiner, messages, self._exchange, self.driver)
        if result is None:
            position, votes = voting.winner([self._ballots[flight] for flight in answers])
            self.context.record["votes"] = votes
            return answers[position]
        picked = (flight for flight in answers if self._answers[flight] is result)
        return next(picked, None) or self._as_flight(result, answers[0])

    def _as_flight(self, result: Any, first: Flight) -> Flight:
        """Present a new message as the answer. A structured one is read as the first route's."""
        if not isinstance(result, AIMessage | str):
            raise TypeError(f"`combine` must give a message or text; got {type(result).__name__}.")
        message = AIMessage(result) if isinstance(result, str) else result
        first.route = Route("combined", first.route.model)
        first.call.gate = None
        first.pending.clear()
        first.pending.append(message if self._exchange.whole else as_chunk(message))
        return first


def _parsed(parser: Any, answer: AIMessage) -> Any:
    try:
        return parser.invoke(answer)
    except ValueError:
        return None


def _ballot(answer: AIMessage) -> str:
    """Return what two answers must share to agree: the same calls, JSON or words."""
    if answer.tool_calls:
        return "calls " + _canonical(
            sorted(_canonical([c["name"], c["args"]]) for c in answer.tool_calls)
        )
    try:
        return "json " + _canonical(json.loads(answer.text.strip().rstrip(".")))
    except ValueError:
        return "text " + " ".join(answer.text.casefold().split()).rstrip(".!")


def _canonical(value: Any) -> str:
    return json.dumps(to_jsonable_python(value, serialize_unknown=True), sort_keys=True)
