"""One LiteLLM request, as the engine sees it."""

from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from litellm.responses.utils import ResponsesAPIRequestUtils

from langchain_routing.core.flight import Flight
from langchain_routing.core.records import RECORD_KEY
from langchain_routing.engine.exchange import Exchange
from litellm_hooks.apis import Api
from litellm_hooks.call import Call
from litellm_hooks.context import NOT_OPTIONS, RequestContext
from litellm_hooks.gate import Gate
from litellm_hooks.private import hidden_params

if TYPE_CHECKING:
    from litellm_hooks.virtual import VirtualModel

ROUTE_HEADER = "x-routing-route"
ATTEMPTS_HEADER = "x-routing-attempts"


class RouterExchange(Exchange[Any]):
    """Sends a request through `method`, the Router's own, to whichever group the engine picks."""

    answer: Call
    """The attempt that the caller gets."""
    _calls: list[Call]

    def __init__(
        self,
        model: "VirtualModel",
        router: Any,
        method: Callable[..., Any],
        api: Api,
        request: dict[str, Any],
        gate: Gate,
    ) -> None:
        self.router, self.method, self.api, self.gate = router, method, api, gate
        self.ordered, self.groups = model.current(router)
        self.handlers = model.handlers
        self.whole = not request.get("stream")
        self.fixed = {key: request[key] for key in NOT_OPTIONS.intersection(request)}
        self._loops = model.tool_loops
        self._calls = []
        self.context = RequestContext(api, request, gate.caller, self._continued(request))
        self.context.state[Gate] = gate

    def start(self, flight: Flight) -> Generator[Any, None, None]:
        return self._call(flight).run()

    def astart(self, flight: Flight) -> AsyncGenerator[Any, None]:
        return self._call(flight).arun()

    def is_output(self, item: Any) -> bool:
        return self.api.is_output(item)

    def is_refusal(self, item: Any) -> bool:
        return self.api.is_refusal(item)

    def chosen(self, flight: Flight) -> None:
        self.answer = flight.call
        self.answer.adopt()

    def failed(self) -> None:
        """Hear that no attempt answered, so that the proxy logs the failure as the last one's."""
        if self._calls and not hasattr(self, "answer"):
            self._calls[-1].adopt()

    def remember_calls(self, call_ids: Iterable[str], route: str) -> None:
        self._loops.remember(self.gate.caller, call_ids, route)

    def stamp(self, reply: Any) -> Any:
        """Put the routing record, and the headers that the proxy sends, on a reply or a stream."""
        route, hidden = self.answer.flight.route.name, hidden_params(reply)
        hidden[RECORD_KEY] = self.context.routing_record(route)
        hidden["additional_headers"] = {
            **(hidden.get("additional_headers") or {}),
            ROUTE_HEADER: quote(route, safe="/:@"),
            ATTEMPTS_HEADER: str(len(self._calls)),
        }
        return reply

    def _call(self, flight: Flight) -> Call:
        call = Call(self, flight)
        self._calls.append(call)
        return call

    def _continued(self, request: dict[str, Any]) -> str | None:
        if isinstance(previous := request.get("previous_response_id"), str):
            deployment = ResponsesAPIRequestUtils.get_model_id_from_response_id(previous)
            for name, group in self.groups.items():
                if deployment in group.deployment_ids:
                    return name
        return self._loops.route_of(self.gate.caller, self.api.answered_call(request))
