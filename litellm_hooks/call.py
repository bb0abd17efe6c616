"""One attempt at one model group."""

from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import aclosing, closing
from typing import TYPE_CHECKING, Any

from langchain_routing.core.flight import Flight
from langchain_routing.core.options import copy_options
from litellm_hooks import private
from litellm_hooks.failures import Denied

if TYPE_CHECKING:
    from litellm_hooks.exchange import RouterExchange

# With these, LiteLLM would try models that are not among the routes.
_WIDENING = (
    "fallbacks",
    "context_window_fallbacks",
    "content_policy_fallbacks",
    "context_window_fallback_dict",
    "model_list",
    "specific_deployment",
)
_LOG = "litellm_logging_obj"


class Call:
    """Calls the Router's own method, so its load balancing, cache and callbacks all apply."""

    stream: Any = None
    _failed = False
    _log: Any = None

    def __init__(self, exchange: "RouterExchange", flight: Flight) -> None:
        flight.call = self
        self.exchange, self.flight = exchange, flight
        route, api, groups = flight.route, exchange.api, exchange.groups
        group = groups[route.name]
        self.reading = api.reading(route.model)
        request = {**exchange.fixed, **exchange.context.options}
        api.adapt(request, group, groups.values())
        if route.options:
            request |= copy_options(route.options)
        retries = (request.get("num_retries"), group.retries, exchange.router.num_retries)
        flight.retries = next((count for count in retries if isinstance(count, int)), 0)
        for key in _WIDENING:
            request.pop(key, None)
        self.request = request = {**request, "num_retries": 0, "model": route.model}
        if api.falls_back:
            request["disable_fallbacks"] = True
        if exchange.whole:
            # Outside the proxy, LiteLLM shows a guardrail only replies that are not streamed.
            guarded = _LOG not in request and (group.has_guardrails or "guardrails" in request)
            flight.streams = (
                flight.wants_progress
                and group.streams
                and not guarded
                and api.can_assemble(request)
            )
            if flight.streams:
                request |= api.streaming
        else:
            flight.streams = group.streams
        self._isolate()

    def run(self) -> Generator[Any, None, None]:
        """Yield the reply, or the items of the stream."""
        reply = self.exchange.method(**self.request)
        if not self.request.get("stream"):
            yield self._whole(reply)
        elif not self.exchange.whole:
            yield from self._items(reply)
        else:
            with closing(self._items(reply)) as items:
                streamed = [self._heard(item) for item in items]
            yield self._assembled(streamed)

    async def arun(self) -> AsyncGenerator[Any, None]:
        """The async twin of `run`."""
        exchange = self.exchange
        first = not (exchange.context.attempts or self.flight.hedge)
        if denial := await exchange.gate.admit(self.flight.route.model, self.request, first):
            raise Denied from denial
        reply = await exchange.method(**self.request)
        if not self.request.get("stream"):
            yield self._whole(reply)
            return
        async with aclosing(self._aitems(reply)) as items:
            if exchange.whole:
                yield self._assembled([self._heard(item) async for item in items])
            else:
                async for item in items:
                    yield item

    def adopt(self) -> None:
        """Make this attempt's metadata and log the request's, as a direct call would have."""
        originals = {}
        for key in private.METADATA_KEYS:
            if isinstance(original := self.exchange.fixed.get(key), dict):
                original.update(self.request[key])
                originals[id(self.request[key])] = original
        if log := self.exchange.fixed.get(_LOG):
            private.adopt_log(log, self._log, originals)

    def _isolate(self) -> None:
        """LiteLLM writes a call's deployment into these, and attempts can overlap."""
        request, twins = self.request, {}
        for key in private.METADATA_KEYS:
            if isinstance(original := self.exchange.fixed.get(key), dict):
                twins[id(original)] = request[key] = {**original, **request[key]}
        if log := request.get(_LOG):
            self._watch(private.fork_log(log, twins))
        elif request.get("stream"):
            self._watch(self.exchange.api.new_log(request))
        if self._log:
            request[_LOG] = self._log

    def _watch(self, log: Any) -> None:
        if log is not None:
            self._log = log
            private.mute_success(log, self._is_discarded)

    def _is_discarded(self) -> bool:
        flight = self.flight
        return not flight.committed and bool(self._failed or flight.lost or flight.timeout)

    def _items(self, stream: Any) -> Generator[Any, None, None]:
        self._open(stream)
        try:
            for chunk in stream:
                yield from self._read(chunk)
            self._close()
        except Exception:
            self._failed = True
            raise
        finally:
            if close := getattr(stream, "close", None):
                close()

    async def _aitems(self, stream: Any) -> AsyncGenerator[Any, None]:
        self._open(stream)
        try:
            async for chunk in stream:
                for item in self._read(chunk):
                    yield item
            self._close()
        except Exception:
            self._failed = True
            raise
        finally:
            # Not every one of LiteLLM's wrappers closes what it wraps.
            for layer in (stream, self.reading.source):
                if close := getattr(layer, "aclose", None):
                    await close()

    def _open(self, stream: Any) -> None:
        self.stream = stream
        self.reading.open(stream, self.flight.route.require_finish_signal is not False)
        if self._log is None:
            self._watch(getattr(stream, "logging_obj", None))

    def _read(self, chunk: Any) -> Iterator[Any]:
        for item in self.reading.read_chunk(chunk):
            self._note()
            yield item

    def _close(self) -> None:
        self.reading.close()
        self._note()
        # With no finish reason to go by, only output tells an answer from an empty stream.
        if self.flight.route.require_finish_signal is False and self.flight.first_output_at is None:
            raise self.reading.cut()

    def _heard(self, item: Any) -> Any:
        self.flight.heard(self.flight.first_output_at is None and self.exchange.is_output(item))
        return item

    def _whole(self, reply: Any) -> Any:
        self.reading.read_reply(reply)
        self._note()
        return reply

    def _assembled(self, streamed: list[Any]) -> Any:
        reply = self.reading.assemble(streamed, self.request)
        hidden = private.hidden_params(reply)
        hidden |= private.hidden_params(self.stream)
        hidden.pop("response_cost", None)  # The stream's, from before it had any usage.
        hidden["response_cost"] = self._log.response_cost_calculator(result=reply)
        return reply

    def _note(self) -> None:
        """A client may send a tool's result before this stream has ended."""
        reading = self.reading
        self.flight.usage = reading.usage
        if reading.call_ids:
            self.exchange.remember_calls(reading.call_ids, self.flight.route.name)
            reading.call_ids = []
