"""The wire formats, one to a file."""

from langchain_routing.testing.dialects.anthropic import AnthropicMessages
from langchain_routing.testing.dialects.base import Dialect, Rejected
from langchain_routing.testing.dialects.openai_chat import OpenAIChat
from langchain_routing.testing.dialects.openai_responses import OpenAIResponses
from langchain_routing.testing.steps import ReceivedRequest

__all__ = ["Dialect", "Rejected", "dialect_for"]


def dialect_for(request: ReceivedRequest, name: str) -> Dialect:
    """The dialect of a request's path. Errors on any other path are told in OpenAI's."""
    for dialect in (AnthropicMessages, OpenAIResponses):
        if request.path.removesuffix("/count_tokens").endswith(dialect.path):
            return dialect(request.body, name)
    return OpenAIChat(request.body, name)
