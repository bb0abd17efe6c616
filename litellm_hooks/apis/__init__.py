"""The three APIs that a Router serves, one to a file."""

from litellm_hooks.apis.base import Api, Reading
from litellm_hooks.apis.chat import Chat
from litellm_hooks.apis.messages import Messages
from litellm_hooks.apis.responses import Responses

__all__ = ["Api", "Chat", "Messages", "Reading", "Responses"]
