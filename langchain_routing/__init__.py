"""Routing and failover for LangChain chat models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from langchain_routing import policies
from langchain_routing.chat.failover import FailoverChatModel, OrderedFailoverChatModel
from langchain_routing.chat.routing import RoutingChatModel
from langchain_routing.core.attempt import FailoverAttempt
from langchain_routing.core.context import RoutingContext
from langchain_routing.core.errors import (
    AnswerRejectedError,
    NoQuorumError,
    NoRouteError,
    RoutingError,
    RoutingTimeoutError,
)
from langchain_routing.core.failures import FailureKind
from langchain_routing.core.route import Route
from langchain_routing.core.settings import CircuitBreaker
from langchain_routing.observability.handler import AttemptCallbackHandler

if TYPE_CHECKING:
    from langchain_routing.chat.semantic import SemanticRoutingChatModel
    from langchain_routing.config import ConfigError
    from langchain_routing.config.loading import load
    from langchain_routing.quality import checks
    from langchain_routing.quality.cascade import CascadeChatModel
    from langchain_routing.quality.ensemble import EnsembleChatModel
    from langchain_routing.semantic import EmbeddingsAdapter, LocalEmbeddings
    from langchain_routing.stores.memory import MemoryStore
    from langchain_routing.stores.redis.store import RedisStore

# Imported on first use, so that failover alone loads no NumPy and starts quickly.
_LAZY = {
    "ConfigError": "config",
    "load": "config.loading",
    "CascadeChatModel": "quality.cascade",
    "EnsembleChatModel": "quality.ensemble",
    "EmbeddingsAdapter": "semantic",
    "LocalEmbeddings": "semantic",
    "MemoryStore": "stores.memory",
    "RedisStore": "stores.redis.store",
    "SemanticRoutingChatModel": "chat.semantic",
}

__all__ = [
    "AnswerRejectedError",
    "AttemptCallbackHandler",
    "CascadeChatModel",
    "CircuitBreaker",
    "ConfigError",
    "EmbeddingsAdapter",
    "EnsembleChatModel",
    "FailoverAttempt",
    "FailoverChatModel",
    "FailureKind",
    "LocalEmbeddings",
    "MemoryStore",
    "NoQuorumError",
    "NoRouteError",
    "OrderedFailoverChatModel",
    "RedisStore",
    "Route",
    "RoutingChatModel",
    "RoutingContext",
    "RoutingError",
    "RoutingTimeoutError",
    "SemanticRoutingChatModel",
    "checks",
    "load",
    "policies",
]


def __getattr__(name: str) -> Any:
    if name == "checks":
        return import_module(f"{__name__}.quality.checks")
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
