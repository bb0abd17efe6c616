"""The routing record on a reply: writing it, and reading it back from a history."""

from collections.abc import Container, Iterator, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_routing.core.context import RoutingContext

RECORD_KEY = "routing"


def routing_record(route: str | None, context: RoutingContext) -> dict[str, Any]:
    """Return the plain JSON that goes into `response_metadata["routing"]`."""
    attempts = [attempt.to_dict() for attempt in context.attempts]
    return {"route": route, **context.record, "attempts": attempts}


def answering_routes(message: BaseMessage) -> Iterator[str]:
    """Yield the route that gave `message`, for each nested router, the outermost first."""
    record = message.response_metadata.get(RECORD_KEY)
    while isinstance(record, dict):
        if isinstance(route := record.get("route"), str):
            yield route
        record = record.get("inner")


def answering_route(message: BaseMessage, names: Container[str]) -> str | None:
    """Return which of `names` gave `message`, if its record says so."""
    return next((route for route in answering_routes(message) if route in names), None)


def tool_loop_route(messages: Sequence[BaseMessage], names: Container[str]) -> str | None:
    """Return the route that asked for the tool results which end `messages`."""
    answered = False
    for message in reversed(messages):
        if message.type == "tool":
            answered = True
        elif message.type != "system":
            return answering_route(message, names) if answered else None
    return None
