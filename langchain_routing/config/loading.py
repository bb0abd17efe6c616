"""From a file to a LangChain chat model."""

import os
from dataclasses import replace
from typing import Any

from langchain_routing.chat.failover import OrderedFailoverChatModel
from langchain_routing.chat.target import to_route
from langchain_routing.config.clients import build_client
from langchain_routing.config.description import RouterDescription, read_description
from langchain_routing.core.route import Route


class LoadedChatModel(OrderedFailoverChatModel):
    """An ordered router from a file. Nobody else holds its store, so it closes that too."""

    def _owned(self) -> list[Any]:
        return [*super()._owned(), *filter(None, [self.store])]


def load(path: str | os.PathLike[str]) -> OrderedFailoverChatModel:
    """Build the router that a YAML file describes. A mistake in it raises `ConfigError`."""
    description = read_description(path)
    routes = chat_routes(description)
    settings = description.build_settings()
    with description.blamed():
        return LoadedChatModel(routes=routes, name=description.name, **settings)


def chat_routes(description: RouterDescription, keyless: bool = False) -> list[Route]:
    """Return the routes with their clients. `keyless` ones have profiles, but can't be called."""
    routes = []
    for each in description.routes:
        client = build_client("chat_models", each.route.model, each.entry, each.client, keyless)
        routes.append(to_route(replace(each.route, model=client)))
    return routes
