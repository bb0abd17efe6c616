"""One LangChain request, as the engine sees it."""

from collections.abc import AsyncGenerator, Generator, Sequence
from typing import Any, TypeVar

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from langchain_routing.chat.call import Call
from langchain_routing.chat.gate import audience_among
from langchain_routing.chat.handlers import handlers_of
from langchain_routing.chat.output import is_output
from langchain_routing.chat.private import copied
from langchain_routing.chat.structured import Parsing
from langchain_routing.chat.target import ClientSetup
from langchain_routing.chat.targets import Targets
from langchain_routing.core.context import RoutingContext
from langchain_routing.core.flight import Flight
from langchain_routing.core.records import RECORD_KEY
from langchain_routing.engine.exchange import Exchange
from langchain_routing.observability.handler import AttemptCallbackHandler
from langchain_routing.providers import is_refusal

Message = TypeVar("Message", bound=AIMessage)


class ChatExchange(Exchange[AIMessage]):
    """Sends a request's messages, options and config to whichever route the engine picks."""

    outer: Call | None = None
    """The attempt of an outer router that this request serves."""
    parsing: Parsing | None = None
    audience: list[BaseCallbackHandler] = []  # noqa: RUF012
    streams = True
    """False if the router's settings forbid streaming."""
    forces_streaming = False
    route: str | None = None
    """The name of the route that answers."""

    def __init__(
        self,
        context: RoutingContext,
        config: RunnableConfig,
        targets: Targets,
        setup: ClientSetup,
        whole: bool,
        is_async: bool,
    ) -> None:
        self.context = context
        self.config = config
        self.targets = targets
        self.setup = setup
        self.whole = whole
        self.is_async = is_async
        if handlers := handlers_of(config.get("callbacks")):
            self.handlers: Sequence[AttemptCallbackHandler] = [
                handler for handler in handlers if isinstance(handler, AttemptCallbackHandler)
            ]
            self.audience = audience_among(handlers, config.get("tags", ()))

    def start(self, flight: Flight) -> Generator[AIMessage, None, None]:
        call = Call(self, flight)
        return _once(call) if self.whole else call.stream()

    def astart(self, flight: Flight) -> AsyncGenerator[AIMessage, None]:
        call = Call(self, flight)
        return _aonce(call) if self.whole else call.astream()

    def is_output(self, item: AIMessage) -> bool:
        return is_output(item)

    def is_refusal(self, item: AIMessage) -> bool:
        return is_refusal(item)

    def chosen(self, flight: Flight) -> Any:
        call: Call = flight.call
        self.route = flight.route.name
        if flight.ended_at is not None or not flight.supervised:
            # Nothing will be left behind now, and without this cycle the request is freed at once.
            flight.call = None
        if self.parsing and call.parsing:
            self.parsing.parser = call.parsing.parser
        return call.gate.release() if call.gate else None

    def given_up(self, flight: Flight, error: BaseException | None) -> None:
        if flight.call:
            flight.call.leave_behind(error)

    def stamped(self, message: Message) -> Message:
        """Return a copy of `message` with the routing record. A cache may hold the original."""
        record = self.context.routing_record(self.route)
        if inner := message.response_metadata.get(RECORD_KEY):
            record["inner"] = inner
        metadata = {**message.response_metadata, RECORD_KEY: record}
        return copied(message, response_metadata=metadata)


def _once(call: Call) -> Generator[AIMessage, None, None]:
    yield call.invoke()


async def _aonce(call: Call) -> AsyncGenerator[AIMessage, None]:
    yield await call.ainvoke()
