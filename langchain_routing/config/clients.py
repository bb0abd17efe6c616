"""Builds a provider's chat model or embedder from `"provider:model"` and its settings."""

import os
from typing import Any

from pydantic import AliasChoices

from langchain_routing.config.entry import Entry
from langchain_routing.config.errors import shown_name
from langchain_routing.config.keywords import parameters, read_keywords
from langchain_routing.config.private import Kind, client_class, provider_names
from langchain_routing.core.errors import suggest
from langchain_routing.core.extras import require

_FACTORIES = {"chat_models": "init_chat_model", "embeddings": "init_embeddings"}
# Its clients load a repository into this process, which can run the repository's code.
_RUNS_CODE = "huggingface"


def build_client(kind: Kind, model: str, owner: Entry, client: Entry, keyless: bool = False) -> Any:
    """Build the client that `owner` describes. A `keyless` one only tells of its model.

    A setting that the class doesn't declare is an error. Many clients would send it along with
    each request, so a misspelt `base_url` would take prompts to the wrong server.
    """
    types = _settings(client_class(kind, _provider(kind, model, owner)))
    entries = client.mapping(types)
    if keyless:
        entries = {name: entry for name, entry in entries.items() if _is_set(entry)}
    keywords = read_keywords(entries, types)
    if keyless and "api_key" in types:
        keywords["api_key"] = "unused"
    factory = getattr(require(f"langchain.{kind}", "openai,anthropic"), _FACTORIES[kind])
    with owner.blamed(secrets=client):
        return factory(model, **keywords)


def _is_set(entry: Entry) -> bool:
    return all(map(os.environ.get, entry.variables()))


def _provider(kind: Kind, model: str, owner: Entry) -> str:
    provider, _, name = model.partition(":")
    if not name.strip():
        raise owner.error("A model is written `provider:model`, such as `openai:gpt-4o-mini`.")
    if provider == _RUNS_CODE:
        raise owner.error("This provider can run a model's own code, so a file can't name it.")
    if provider not in (known := provider_names(kind)):
        raise owner.error(f"Unknown provider. {suggest(shown_name(provider).lower(), known)}")
    return provider


def _settings(cls: Any) -> dict[str, Any]:
    """Return the type of each setting, under every name that the class takes it by."""
    types = parameters(cls)
    config = getattr(cls, "model_config", {})
    for name, field in getattr(cls, "model_fields", {}).items():
        if (alias := field.validation_alias) is not None:
            spellings = alias.choices if isinstance(alias, AliasChoices) else [alias]
            annotation = types[name]
            if not (config.get("populate_by_name") or config.get("validate_by_name")):
                del types[name]
            types |= {each: annotation for each in spellings if isinstance(each, str)}
    return {name: types[name] for name in types.keys() - {"model", "model_name", "model_id"}}
