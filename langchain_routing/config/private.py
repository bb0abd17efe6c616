"""LangChain's private tables of providers. They give a client's class before it is built."""

from typing import Any, Literal

from langchain_routing.core.extras import require

Kind = Literal["chat_models", "embeddings"]


def provider_names(kind: Kind) -> list[str]:
    return list(_module(kind)._BUILTIN_PROVIDERS)


def client_class(kind: Kind, provider: str) -> Any:
    """Import the provider's class. A missing package raises with its install command."""
    module = _module(kind)
    if kind == "chat_models":
        return module._get_chat_model_creator(provider).keywords["cls"]
    return module._get_embeddings_class_creator(provider).keywords["cls"]


def _module(kind: Kind) -> Any:
    return require(f"langchain.{kind}.base", "openai,anthropic")
