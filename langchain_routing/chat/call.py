"""One attempt at one chat model."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import AbstractContextManager, aclosing, closing, nullcontext
from typing import TYPE_CHECKING, Any

from langchain_core.callbacks import CallbackManager
from langchain_core.globals import get_llm_cache
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.ai import add_usage
from langchain_core.runnables import RunnableConfig

from langchain_routing.chat.gate import Gate, gate_for
from langchain_routing.chat.handlers import ambient, handlers_of, with_handlers
from langchain_routing.chat.messages import to_prompt, without_record
from langchain_routing.chat.private import can_stream
from langchain_routing.chat.structured import PARSING, Parsing
from langchain_routing.chat.target import Target
from langchain_routing.chat.watcher import GivenUp, StreamingWatcher, Watcher
from langchain_routing.core.flight import Flight
from langchain_routing.core.records import answering_route
from langchain_routing.engine.sync_driver import interrupt

if TYPE_CHECKING:
    from langchain_routing.chat.exchange import ChatExchange

OUTER = "routing_outer"
"""The keyword that tells a nested router which call it serves."""
ROUTE_METADATA = "routing_route"


class Call:
    """Calls the route's own public method, so its cache, rate limiter and callbacks all apply."""

    gate: Gate | None = None
    watcher: Watcher | None = None
    parsing: Parsing | None = None
    inner: "Call | None" = None

    def __init__(self, exchange: "ChatExchange", flight: Flight) -> None:
        self.exchange = exchange
        self.flight = flight
        target = exchange.targets[flight.route]
        if target.is_configurable:
            target = Target(flight.route, exchange.config)
        self.target = target
        setup = exchange.setup
        streams_inside = exchange.whole and (flight.wants_progress or exchange.forces_streaming)
        if streams_inside or (exchange.outer and exchange.outer.streams_inside):
            streams_inside, setup = True, setup._replace(stream_usage=True)
        self.streams_inside: bool = streams_inside
        client = target.client(setup)

        runnable, options = client.model, exchange.context.options
        if flight.route.options:
            options = {**options, **flight.route.options}
        structure = exchange.parsing.structure if exchange.parsing else None
        self.parsing = Parsing(structure) if structure else None
        if target.is_router:
            options = {**options, OUTER: self, PARSING: self.parsing}
        elif options or structure:
            runnable, options, parser = client.invocation(options, structure)
            if self.parsing and parser:
                self.parsing.parser = parser
        self.runnable: Any = target.wrap(runnable) if target.wrappers else runnable
        self.options = {**target.options, **options} if target.options else options
        # Anything but the model itself merges the ambient callbacks back in, past the gate.
        self._is_direct = target.is_chat_model and self.runnable is client.model
        self.messages = self._history(client.model)
        self.config = self._config()
        if not target.is_router:
            flight.retries = 0 if setup.keep_retries else target.retries
            if flight.supervised or exchange.outer:
                self._tell_flights(client.model)
        flight.call = self

    def invoke(self) -> AIMessage:
        try:
            if self._is_direct and self.target.has_plain_invoke:
                return self._counted(
                    self._generate(self.runnable.generate).generations[0][0].message
                )
            with self._isolation():
                return self._counted(
                    self.runnable.invoke(self._input(), self.config, **self.options)
                )
        except Exception:
            self._stop_if_given_up()
            raise

    async def ainvoke(self) -> AIMessage:
        if self._is_direct and self.target.has_plain_invoke:
            result = await self._generate(self.runnable.agenerate)
            return self._counted(result.generations[0][0].message)
        with self._isolation():
            return self._counted(
                await self.runnable.ainvoke(self._input(), self.config, **self.options)
            )

    def stream(self) -> Generator[AIMessage, None, None]:
        chunks: Any = self.runnable.stream(self._input(), self.config, **self.options)
        try:
            with closing(chunks):
                for chunk in chunks if self._is_direct else self._isolated(chunks):
                    yield self._counted(chunk) if chunk.usage_metadata else chunk
        except Exception:
            self._stop_if_given_up()
            raise

    async def astream(self) -> AsyncGenerator[AIMessage, None]:
        chunks: Any = self.runnable.astream(self._input(), self.config, **self.options)
        async with aclosing(chunks):
            async for chunk in chunks if self._is_direct else self._aisolated(chunks):
                yield self._counted(chunk) if chunk.usage_metadata else chunk

    def leave_behind(self, error: BaseException | None) -> None:
        """End the call's runs, and the connections that nested routers read on other threads."""
        if self.watcher:
            own = handlers_of(self.target.model.callbacks) if self.target.is_chat_model else []
            handlers = with_handlers(self.config.get("callbacks"), own)
            self.watcher.end_runs(handlers_of(handlers), error)
        call = self.inner
        while call:
            for flight in list(call.flight.race.flights):
                interrupt(flight)
            call = call.inner

    def _lineage(self) -> Iterator["Call"]:
        call: Call | None = self
        while call:
            yield call
            call = call.exchange.outer

    def _stop_if_given_up(self) -> None:
        """An outer router that hung up on this call must not look like a failure of the route."""
        if any(call.flight.given_up for call in self._lineage()):
            raise GivenUp

    def _tell_flights(self, model: Any) -> None:
        """Let this router and those around it know what kind of client is being called."""
        streams, retries = self.exchange.streams, self.flight.retries
        if streams and self.target.is_chat_model:
            streams = can_stream(model, self.options, self.exchange.is_async)
        for call in self._lineage():
            call.flight.streams = streams
            call.flight.retries = max(call.flight.retries, retries)
            if call.flight.route.retries is not None:
                retries = call.flight.route.retries
            if call.exchange.outer:
                call.exchange.outer.inner = call

    def _history(self, model: Any) -> list[BaseMessage]:
        messages = self.exchange.context.messages
        provider = self.target.provider
        # A lone prompt in plain text suits every provider.
        if provider and (len(messages) != 1 or type(messages[0].content) is not str):
            messages = provider.adapt_history(model, messages, self._is_own)
            if model.cache or (model.cache is None and get_llm_cache()):
                messages = list(map(without_record, messages))
        return messages

    def _input(self) -> Any:
        return to_prompt(self.messages) if self._is_direct else list(self.messages)

    def _generate(self, generate: Any) -> Any:
        get = self.config.get
        return generate(
            [self.messages],
            callbacks=get("callbacks"),
            tags=get("tags"),
            metadata=get("metadata"),
            run_name=get("run_name"),
            **self.options,
        )

    def _is_own(self, message: BaseMessage) -> bool:
        return all(
            answering_route(message, call.exchange.targets.by_name)
            in (None, call.flight.route.name)
            for call in self._lineage()
        )

    def _config(self) -> RunnableConfig:
        exchange, flight = self.exchange, self.flight
        config = exchange.config.copy()
        config["metadata"] = {**config.get("metadata", {}), ROUTE_METADATA: flight.route.name}
        first: list[Any] = []
        if flight.supervised or exchange.forces_streaming:
            wants_chunks = self.streams_inside and exchange.streams
            self.watcher = (StreamingWatcher if wants_chunks else Watcher)(flight)
            first.append(self.watcher)
            if not exchange.is_async:
                # This adds the tracers that the environment asks for, so `end_runs` reaches them.
                config["callbacks"] = CallbackManager.configure(config.get("callbacks"))
        if exchange.audience:
            self.gate = gate_for(flight, exchange.audience, exchange.is_async, exchange.streams)
            first.append(self.gate)
        if first:
            config["callbacks"] = with_handlers(config.get("callbacks"), first, exchange.audience)
        return config

    def _isolation(self) -> AbstractContextManager[None]:
        return nullcontext() if self._is_direct else ambient({**self.config, "callbacks": None})

    def _isolated(self, chunks: Iterator[Any]) -> Iterator[AIMessage]:
        while True:
            with self._isolation():
                chunk = next(chunks, None)
            if chunk is None:
                return
            yield self._checked(chunk)

    async def _aisolated(self, chunks: AsyncIterator[Any]) -> AsyncIterator[AIMessage]:
        while True:
            with self._isolation():
                chunk = await anext(chunks, None)
            if chunk is None:
                return
            yield self._checked(chunk)

    def _checked(self, message: Any) -> AIMessage:
        if not isinstance(message, AIMessage):
            raise TypeError(
                f"Route {self.flight.route.name!r} gave a {type(message).__name__}, not a message. "
                "Put parsers and `with_structured_output` after the router."
            )
        return message

    def _counted(self, message: Any) -> AIMessage:
        message = self._checked(message)
        # A nested router's own attempts carry the usage.
        if (usage := message.usage_metadata) and not self.target.is_router:
            so_far: Any = self.flight.usage
            self.flight.usage = add_usage(so_far, usage) if so_far else usage
        return message  # type: ignore[no-any-return]
