"""Chat models that select again after a failure."""

from functools import cached_property
from typing import Any, ClassVar

from langchain_core.messages import AIMessage

from langchain_routing.chat.exchange import ChatExchange
from langchain_routing.chat.routing import RoutingChatModel
from langchain_routing.chat.target import ClientSetup
from langchain_routing.core.attempt import FailoverAttempt
from langchain_routing.core.circuits import RouteHealth
from langchain_routing.core.context import RoutingContext
from langchain_routing.core.hooks import Hook, method_hook
from langchain_routing.core.settings import FailoverSettings
from langchain_routing.engine.driver import Driver
from langchain_routing.engine.ordered import OrderedPlan, OrderedRouter, OrderedSettings
from langchain_routing.engine.plan import Plan
from langchain_routing.engine.request import Request


class FailoverChatModel(RoutingChatModel, FailoverSettings):
    """Selects again after each failure that came before any output reached the caller.

    Override `select_model` or `aselect_model`, where `context.attempts` tells what has failed.
    With no `max_attempts`, it goes on until an attempt succeeds or the selector raises. Each model
    keeps its client's own retries, since only the selector knows whether another is ready.
    """

    _client_setup: ClassVar[ClientSetup] = ClientSetup(guarded=True)

    def on_routing_update(
        self, context: RoutingContext, attempt: FailoverAttempt, is_terminal: bool
    ) -> None:
        """Hear of each attempt as it ends, before the next selection. An error ends the request."""

    async def aon_routing_update(
        self, context: RoutingContext, attempt: FailoverAttempt, is_terminal: bool
    ) -> None:
        """The async twin of `on_routing_update`. Either one serves both kinds of call."""
        self.on_routing_update(context, attempt, is_terminal)

    @cached_property
    def _on_update(self) -> Hook | None:
        return method_hook(self, "on_routing_update", FailoverChatModel)

    def _plan(self, exchange: ChatExchange, driver: Driver) -> Plan:
        return self._selector_plan(self, exchange, driver)

    def _request(self, exchange: ChatExchange, driver: Driver) -> Request[AIMessage]:
        plan = self._plan(exchange, driver)
        plan.on_update = self._on_update
        return Request(plan, exchange)


class OrderedFailoverChatModel(FailoverChatModel, OrderedSettings):
    """Tries `routes` in order, or as `policies` order them, until one answers.

    A client's own retries wait until every route has failed, and a route that keeps failing moves
    to the back for a while. When all fail, the last error is raised with a list of the attempts.
    """

    _client_setup: ClassVar[ClientSetup] = ClientSetup(guarded=True, keep_retries=False)

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        # Built now: a mistake shows at once, and no client is first made during an outage.
        for route in self._ordered.routes:
            self._targets[route].client(self._setup)

    def health(self) -> dict[str, RouteHealth]:
        """Return the state of each route's circuit, by name."""
        return self._ordered.health()

    @cached_property
    def _ordered(self) -> OrderedRouter:
        endpoints = [t.provider.endpoint(t.model) for t in self._targets if t.provider]
        return OrderedRouter(self.routes, self, self.name, endpoints=endpoints)

    def _check_selector(self) -> None:
        if self._selection is not None:
            raise TypeError(
                "An ordered router takes no selector: order its routes with `policies`."
            )

    def _needs_routes(self) -> bool:
        return True

    def _ordered_plan(self, exchange: ChatExchange, driver: Driver) -> OrderedPlan:
        return OrderedPlan(self._ordered, exchange.context, driver)

    def _owned(self) -> list[Any]:
        policies = [] if self.leave_open else self._ordered.policies.attached
        return [*super()._owned(), *policies, self._ordered.sharing]

    def _plan(self, exchange: ChatExchange, driver: Driver) -> Plan:
        plan = self._ordered_plan(exchange, driver)
        if outer := exchange.outer:
            plan.defers_retries = not outer.exchange.setup.keep_retries
        return plan
