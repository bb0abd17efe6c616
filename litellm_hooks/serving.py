"""Runs one request through the engine, and returns what the Router's own method would."""

from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

from langchain_routing.engine import async_driver, sync_driver
from langchain_routing.engine.driver import Driver
from langchain_routing.engine.request import Request
from litellm_hooks.embeddings import current_gate
from litellm_hooks.exchange import RouterExchange
from litellm_hooks.failures import RouterPlan, litellm_errors
from litellm_hooks.streams import AsyncStream, Stream


def serve(exchange: RouterExchange) -> Any:
    """Return the reply, or a stream that has reached its first output."""
    request = _request(exchange, sync_driver.SyncDriver())
    with _opening(exchange):
        if exchange.whole:
            return exchange.stamp(sync_driver.run(request.reply()))
        items = _items(request, exchange)
        first = next(items)
    return Stream(exchange.stamp(exchange.answer.stream), first, items)


async def aserve(exchange: RouterExchange) -> Any:
    """The async twin of `serve`."""
    request = _request(exchange, async_driver.AsyncDriver())
    with _opening(exchange):
        if exchange.whole:
            return exchange.stamp(await request.reply())
        items = _aitems(request, exchange)
        first = await anext(items)
    return AsyncStream(exchange.stamp(exchange.answer.stream), first, items)


def _request(exchange: RouterExchange, driver: Driver) -> Request[Any]:
    return Request(RouterPlan(exchange.ordered, exchange.context, driver), exchange)


@contextmanager
def _opening(exchange: RouterExchange) -> Iterator[None]:
    token = current_gate.set(exchange.gate)
    try:
        with litellm_errors(exchange.ordered.name, exchange.context.attempts):
            yield
    except BaseException:
        exchange.failed()
        raise
    finally:
        current_gate.reset(token)


def _items(request: Request[Any], exchange: RouterExchange) -> Generator[Any, None, None]:
    with litellm_errors(exchange.ordered.name, exchange.context.attempts):
        yield from sync_driver.stream(request)
    exchange.stamp(exchange.answer.stream)


async def _aitems(request: Request[Any], exchange: RouterExchange) -> AsyncGenerator[Any, None]:
    with litellm_errors(exchange.ordered.name, exchange.context.attempts):
        async with aclosing(async_driver.stream(request)) as items:
            async for item in items:
                yield item
    exchange.stamp(exchange.answer.stream)
