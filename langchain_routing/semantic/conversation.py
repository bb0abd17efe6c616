"""What a history says about the route that a conversation is on."""

from collections.abc import Container, Iterator, Sequence
from itertools import dropwhile

from langchain_core.messages import BaseMessage

from langchain_routing.core.records import answering_route
from langchain_routing.semantic.text import is_from_user, routing_text

# How many earlier user messages are read in a history without routing records.
LOOK_BACK = 8


def last_prompt(messages: Sequence[BaseMessage]) -> str:
    """Return the routing text of the last user message, which is empty if there is none."""
    message = next(filter(is_from_user, reversed(messages)), None)
    return "" if message is None else routing_text(message.content)


def look_back(
    messages: Sequence[BaseMessage], names: Container[str]
) -> tuple[list[str], str | None]:
    """Return the earlier prompts, latest first, back to the last recorded route, and that route."""
    prompts: list[str] = []
    for message in _before_last_prompt(messages):
        if is_from_user(message):
            prompts.append(routing_text(message.content))
        elif route := answering_route(message, names):
            return list(filter(None, prompts)), route
        if len(prompts) == LOOK_BACK:
            break
    return list(filter(None, prompts)), None


def _before_last_prompt(messages: Sequence[BaseMessage]) -> Iterator[BaseMessage]:
    earlier = dropwhile(lambda message: not is_from_user(message), reversed(messages))
    next(earlier, None)
    return earlier
