"""A group of chat models that describes itself, and closes, as one."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from langchain_core.callbacks import Callbacks
from langchain_core.language_models import BaseChatModel, LangSmithParams
from langchain_core.messages import BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatResult, LLMResult
from langchain_core.runnables import RunnableConfig
from pydantic import Field, SkipValidation

from langchain_routing.chat.private import tracing_params
from langchain_routing.chat.target import to_route
from langchain_routing.chat.targets import Targets, shared_profile
from langchain_routing.core.closing import Closing
from langchain_routing.core.hooks import Hook
from langchain_routing.core.route import Route, named_routes
from langchain_routing.core.settings import Settings
from langchain_routing.engine.async_driver import AsyncDriver
from langchain_routing.engine.driver import Driver
from langchain_routing.engine.sync_driver import SyncDriver, run


class ModelGroup(Settings, BaseChatModel, Closing):
    """Holds the routes, and answers for them what LangChain asks of any one model."""

    routes: SkipValidation[Sequence[Any]] = Field(default=(), exclude=True)
    """Routes, chat models or `"provider:model"` strings. Once built, a tuple of `Route`."""
    leave_open: bool = False
    """Closing the router leaves its models open."""
    temperature: float | None = None
    """A default for every call, as are `max_tokens` and `stop`."""
    max_tokens: int | None = None
    stop: list[str] | None = None
    streaming: bool | None = None
    """`True` makes `invoke` stream inside, and `False` forbids streaming."""

    def __init__(self, routes: Any = None, **settings: Any) -> None:
        if routes is not None:
            settings["routes"] = routes
        super().__init__(**settings)

    def model_post_init(self, context: Any, /) -> None:
        # The base would add version metadata, which belongs to the model that really runs.
        if self.cache:
            raise ValueError("A router has no cache of its own: set `cache` on each route's model.")
        if self.routes or self._needs_routes():
            self.routes = named_routes(self.routes, self._to_route)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a copy. With `update` it is built anew, and starts with no health or pins."""
        if not update:
            return super().model_copy(deep=deep)
        return type(self)(
            **{**{name: getattr(self, name) for name in self.model_fields_set}, **update}
        )

    def close(self) -> None:
        """Close each model that has a `close` or an `aclose`, once, unless `leave_open`."""
        run(self._close(SyncDriver()))

    async def aclose(self) -> None:
        """The async twin of `close`."""
        await self._close(AsyncDriver())

    def generate(
        self,
        messages: list[list[BaseMessage]],
        stop: list[str] | None = None,
        callbacks: Callbacks = None,
        **kwargs: Any,
    ) -> LLMResult:
        configs = _generation_configs(len(messages), callbacks, kwargs)
        pairs = zip(messages, configs, strict=True)
        return _result([self.invoke(*pair, stop=stop, **kwargs) for pair in pairs])

    async def agenerate(
        self,
        messages: list[list[BaseMessage]],
        stop: list[str] | None = None,
        callbacks: Callbacks = None,
        **kwargs: Any,
    ) -> LLMResult:
        configs = _generation_configs(len(messages), callbacks, kwargs)
        pairs = zip(messages, configs, strict=True)
        return _result(
            await asyncio.gather(*(self.ainvoke(*p, stop=stop, **kwargs) for p in pairs))
        )

    def get_token_ids(self, text: str) -> list[int]:
        model = self._first_model
        if model is None or self.custom_get_token_ids:
            return super().get_token_ids(text)
        return model.get_token_ids(text)

    def get_num_tokens(self, text: str) -> int:
        if self.custom_get_token_ids:
            return super().get_num_tokens(text)
        model = self._first_model
        return model.get_num_tokens(text) if model else count_tokens_approximately([text])

    def get_num_tokens_from_messages(
        self, messages: list[BaseMessage], tools: Sequence[Any] | None = None
    ) -> int:
        if self.custom_get_token_ids or self._first_model is None:
            return super().get_num_tokens_from_messages(messages, tools)
        return self._first_model.get_num_tokens_from_messages(messages, tools)

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        # A model's own repr can show its headers and its URL's credentials.
        yield "routes", [target.route.name for target in self._targets]

    def _repr_html_(self) -> str:
        from langchain_routing.display import RouteTree

        return RouteTree(self).html()

    def _to_route(self, entry: Any) -> Route:
        route = to_route(entry)
        if self.require_finish_signal is None or route.require_finish_signal is not None:
            return route
        return replace(route, require_finish_signal=self.require_finish_signal)

    def _needs_routes(self) -> bool:
        return True

    def _all_routes(self) -> Sequence[Route]:
        """Return every route that may answer."""
        return self.routes

    def _owned(self) -> list[Any]:
        """Return what closing the router closes."""
        return [] if self.leave_open else [target.model for target in self._targets]

    @cached_property
    def _targets(self) -> Targets:
        return Targets(self._all_routes())

    @cached_property
    def _default_options(self) -> dict[str, Any]:
        options = {
            "temperature": self.temperature,
            "max_tokens": self.max_tokens,
            "stop": self.stop,
        }
        return {name: value for name, value in options.items() if value is not None}

    @cached_property
    def _closed(self) -> dict[int, Any]:
        return {}

    @property
    def _first_model(self) -> BaseChatModel | None:
        return next((target.model for target in self._targets if target.is_chat_model), None)

    @property
    def _llm_type(self) -> str:
        return "routing"

    def _resolve_model_profile(self) -> Any:
        return shared_profile(self._all_routes())

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        if model := self._first_model:
            options = {**self._default_options, **kwargs}
            return tracing_params(model, options | {"stop": stop or self.stop})
        return {"ls_model_name": self.get_name(), **super()._get_ls_params(stop, **kwargs)}

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        reply = self.invoke(messages, stop=stop, **kwargs)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _closeable(self) -> Iterator[Any]:
        """Yield what has not been closed, through nested routers, so a shared model closes once."""
        for owned in self._owned():
            if self._closed.setdefault(id(owned), mark := object()) is mark:
                if isinstance(owned, ModelGroup) and type(owned).close is ModelGroup.close:
                    yield from owned._closeable()
                else:
                    yield owned

    async def _close(self, driver: Driver) -> None:
        # The stack goes on to close the rest when one of them raises.
        async with AsyncExitStack() as stack:
            for owned in reversed({id(owned): owned for owned in self._closeable()}.values()):
                twins = [
                    getattr(owned, name) for name in ("close", "aclose") if hasattr(owned, name)
                ]
                if twins:
                    stack.push_async_callback(driver.call, Hook(twins[0], twins[-1]))


def _generation_configs(
    count: int, callbacks: Callbacks, kwargs: dict[str, Any]
) -> list[RunnableConfig]:
    """Move `generate`'s tracing keywords out of `kwargs`. The run id goes to the first prompt."""
    config: Any = {key: kwargs.pop(key, None) for key in ("tags", "metadata", "run_name")}
    config["callbacks"] = callbacks
    first: Any = {**config, "run_id": kwargs.pop("run_id", None)}
    return [config if position else first for position in range(count)]


def _result(replies: Sequence[BaseMessage]) -> LLMResult:
    return LLMResult(generations=[[ChatGeneration(message=reply)] for reply in replies])
