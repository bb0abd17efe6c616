"""A chat model that selects one model for each request."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

from langchain_core.messages import AIMessage
from pydantic import Field

from langchain_routing.chat.base import BaseRouter
from langchain_routing.chat.exchange import ChatExchange
from langchain_routing.chat.target import ClientSetup
from langchain_routing.chat.targets import Targets
from langchain_routing.core.context import RoutingContext
from langchain_routing.core.hooks import Hook, method_hook
from langchain_routing.core.route import Route
from langchain_routing.core.settings import FailoverSettings
from langchain_routing.engine.driver import Driver
from langchain_routing.engine.plan import Plan
from langchain_routing.engine.request import Request

_ONE_ATTEMPT = FailoverSettings.model_construct(max_attempts=1)


class RoutingChatModel(BaseRouter):
    """Selects one model and forwards to it. The model's error reaches the caller as it is.

    Use `create`, or override `select_model` or `aselect_model`. `routes` is optional: it lets a
    selector choose by name, and gives the router a profile and models to close.
    """

    selector: Callable[[RoutingContext], Any] | None = Field(default=None, exclude=True)
    """Stands in for `select_model`."""
    _client_setup: ClassVar[ClientSetup] = ClientSetup()

    @classmethod
    def create(
        cls, selector: Callable[[RoutingContext], Any], **settings: Any
    ) -> "RoutingChatModel":
        """Return a router that asks `selector`, which is sync or async. It owns no model."""
        return cls(selector=selector, leave_open=True, **settings)

    def select_model(self, context: RoutingContext) -> Any:
        """Return a model, a `"provider:model"` string, a `Route` or the name of one of `routes`.

        On an async call this runs on the event loop, so one that waits needs `aselect_model`.
        """
        raise NotImplementedError

    async def aselect_model(self, context: RoutingContext) -> Any:
        """The async twin of `select_model`. Either one serves both kinds of call."""
        return self.select_model(context)

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        self._check_selector()

    def _check_selector(self) -> None:
        if self._selection is None:
            raise TypeError(
                f"{type(self).__name__} needs a selector: use `create(selector)`, "
                "or override `select_model` or `aselect_model`."
            )

    @cached_property
    def _selection(self) -> Hook | None:
        if self.selector is not None:
            return Hook(self.selector, self.selector)
        return method_hook(self, "select_model", RoutingChatModel)

    def _needs_routes(self) -> bool:
        return False

    def _request(self, exchange: ChatExchange, driver: Driver) -> Request[AIMessage]:
        plan = self._selector_plan(_ONE_ATTEMPT, exchange, driver)
        plan.lists_attempts = False
        return Request(plan, exchange)

    def _selector_plan(
        self, settings: FailoverSettings, exchange: ChatExchange, driver: Driver
    ) -> Plan:
        assert self._selection is not None
        plan = SelectorPlan(self.name or type(self).__name__, settings, exchange.context, driver)
        plan.selection, plan.targets = self._selection, self._targets
        return plan


class SelectorPlan(Plan):
    """Asks the user's selector for every attempt."""

    selection: Hook
    targets: Targets

    async def select(self) -> Route:
        return self.targets.route_for(await self.driver.call(self.selection, self.context))
