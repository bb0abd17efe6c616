"""Messages and prompts, made without checking again what is known to be valid.

On a healthy call, pydantic's validation would cost more than all of the routing.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import count
from os import getpid
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.prompt_values import ChatPromptValue, PromptValue

from langchain_routing.chat.private import copied
from langchain_routing.core.records import RECORD_KEY

_HUMAN = HumanMessage("")
_serial = count()
_PROMPT = ChatPromptValue(messages=[])


def to_messages(input: Any, convert: Callable[[Any], PromptValue]) -> list[BaseMessage]:
    """Return a model's input as messages. `convert` is LangChain's own conversion."""
    if type(input) is str:
        # Forked workers share the first and last parts.
        fresh = f"{_HUMAN.id}-{getpid()}-{next(_serial)}"
        return [copied(_HUMAN, content=input, id=fresh, additional_kwargs={}, response_metadata={})]
    if type(input) is list and all(map(_is_message_class, set(map(type, input)))):
        return input
    return convert(input).to_messages()


def to_prompt(messages: list[BaseMessage]) -> PromptValue:
    """Wrap `messages` so that the route's model does not convert them a second time."""
    return copied(_PROMPT, messages=messages)


def without_record(message: BaseMessage) -> BaseMessage:
    """A record's timings differ on every run, so they would spoil a cache key."""
    if RECORD_KEY not in message.response_metadata:
        return message
    metadata = {key: value for key, value in message.response_metadata.items() if key != RECORD_KEY}
    return copied(message, response_metadata=metadata)


@lru_cache(maxsize=64)
def _is_message_class(cls: type) -> bool:
    return issubclass(cls, BaseMessage)
