"""Reads the answer of an attempt that was held back, and runs a user's code on it."""

from collections.abc import Callable
from inspect import signature
from typing import Any, cast

from langchain_core.messages import AIMessage, message_chunk_to_message
from langchain_core.runnables import Runnable

from langchain_routing.chat.exchange import ChatExchange
from langchain_routing.chat.handlers import ambient, with_handlers
from langchain_routing.core.flight import Flight
from langchain_routing.core.hooks import Hook
from langchain_routing.engine.driver import Driver


def answer_of(flight: Flight) -> AIMessage:
    """Return the attempt's whole reply, whether or not it was streamed."""
    first, *rest = flight.pending
    return cast(AIMessage, message_chunk_to_message(first + rest if rest else first))


def to_hook(code: Hook | Runnable[Any, Any] | Callable[..., Any], setting: str) -> Hook:
    """Return a hook on `(subject, context)`. A function gets `context` only if it names it."""
    if isinstance(code, Hook):
        return code
    if isinstance(code, Runnable):
        return Hook(
            lambda subject, _: code.invoke(subject), lambda subject, _: code.ainvoke(subject)
        )
    if not callable(code):
        raise TypeError(f"`{setting}` must be a function or a Runnable; got {type(code).__name__}.")
    # A builtin such as `bool` has no signature to read.
    takes_context = (
        getattr(code, "__module__", "") != "builtins" and "context" in signature(code).parameters
    )

    def call(subject: Any, context: Any) -> Any:
        return code(subject, context=context) if takes_context else code(subject)

    return Hook(call, call)


async def call_unheard(hook: Hook, subject: Any, exchange: ChatExchange, driver: Driver) -> Any:
    """Call `hook`. A model in it is traced and counted, but streams nothing to the caller."""
    callbacks = with_handlers(exchange.config.get("callbacks"), without=exchange.audience)
    with ambient({**exchange.config, "callbacks": callbacks}):
        return await driver.call(hook, subject, exchange.context)
