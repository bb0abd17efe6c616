"""A chat model that escalates until an answer is good enough."""

from functools import cached_property
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from pydantic import Field

from langchain_routing.chat.exchange import ChatExchange
from langchain_routing.chat.failover import OrderedFailoverChatModel
from langchain_routing.core.errors import AnswerRejectedError
from langchain_routing.core.flight import Flight
from langchain_routing.core.hooks import Hook
from langchain_routing.engine.driver import Driver
from langchain_routing.engine.ordered import OrderedPlan
from langchain_routing.providers import is_refusal
from langchain_routing.quality.answers import answer_of, call_unheard, to_hook
from langchain_routing.quality.judging import DEFAULT_CRITERIA, approval


class CascadeChatModel(OrderedFailoverChatModel):
    """Asks `routes` in order, until `accept` passes an answer. A failed route escalates too.

    An answer is held back until it has passed, so a rejected one reaches the caller by no stream.
    """

    accept: Any = Field(exclude=True)
    """A function, a Runnable or a judge model, or a list of them that must all pass."""
    on_last_rejected: Literal["raise", "return"] = "raise"
    """Raise `AnswerRejectedError`, or give the last route's answer as it comes, unchecked."""

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        if not self._checks:
            raise ValueError("`accept` is empty: give at least one check.")

    @cached_property
    def _checks(self) -> list[Hook]:
        is_list = type(self.accept) in (list, tuple)
        return [
            approval(check, DEFAULT_CRITERIA)
            if isinstance(check, BaseChatModel)
            else to_hook(check, "accept")
            for check in (self.accept if is_list else [self.accept])
        ]

    def _ordered_plan(self, exchange: ChatExchange, driver: Driver) -> OrderedPlan:
        return _CascadePlan(self, exchange, driver)


class _CascadePlan(OrderedPlan):
    def __init__(self, cascade: CascadeChatModel, exchange: ChatExchange, driver: Driver) -> None:
        super().__init__(cascade._ordered, exchange.context, driver)
        self._cascade = cascade
        self._exchange = exchange

    def prepare(self, flight: Flight) -> None:
        super().prepare(flight)
        cascade = self._cascade
        is_last = (
            flight.route is cascade.routes[-1]
            or not self.has_next()
            or len(self.context.attempts) + 1 == cascade.max_attempts
        )
        flight.held_back = cascade.on_last_rejected == "raise" or not is_last

    async def objection(self, flight: Flight) -> Exception | None:
        answer = answer_of(flight)
        # Escalating from a refusal would route around it, which only `failover_on_refusal` allows.
        if is_refusal(answer):
            return None
        if parsing := flight.call.parsing:
            self.context.output_parser = parsing.parser
        for number, check in enumerate(self._cascade._checks, 1):
            verdict = await call_unheard(check, answer, self._exchange, self.driver)
            if isinstance(verdict, BaseMessage | str):
                raise TypeError(f"`accept` must give True or False; got {type(verdict).__name__}.")
            if not verdict:
                name = flight.route.name
                return AnswerRejectedError(f"Check {number} rejected the answer of route {name!r}.")
        return None
