"""Puts virtual names in front of one Router's methods."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from litellm_hooks.apis import Api, Chat, Messages, Responses
from litellm_hooks.exchange import RouterExchange
from litellm_hooks.gate import Gate
from litellm_hooks.private import SYNC_RESPONSES_FALL_BACK
from litellm_hooks.serving import aserve, serve
from litellm_hooks.virtual import VirtualModel

GateFor = Callable[[str], Gate]
"""Gives the current request's gate for a name."""

_SYNC_METHODS = {"completion": Chat(), "responses": Responses(falls_back=SYNC_RESPONSES_FALL_BACK)}
_ASYNC_METHODS = {
    "acompletion": Chat(),
    "aresponses": Responses(),
    "anthropic_messages": Messages(),
    "aanthropic_messages": Messages(),
}
_OPEN = Gate()


class Switchboard:
    """Serves its own names, and passes every other call on untouched."""

    def __init__(self, router: Any) -> None:
        self._router = router
        self._models: dict[str, tuple[VirtualModel, GateFor | None]] = {}
        self._wrappers: dict[str, Any] = {}
        for methods, wrap in ((_SYNC_METHODS, self._sync), (_ASYNC_METHODS, self._async)):
            for name, api in methods.items():
                self._wrappers[name] = wrap(getattr(router, name), api)
                setattr(router, name, self._wrappers[name])
        router.routing_switchboard = self

    @classmethod
    def of(cls, router: Any) -> "Switchboard":
        """Return the one switchboard of `router`."""
        return getattr(router, "routing_switchboard", None) or cls(router)

    def serves(self, model: VirtualModel) -> bool:
        return self._models.get(model.name, (None,))[0] is model

    def add(self, model: VirtualModel, gate_for: GateFor | None = None) -> None:
        if model.name in self._models:
            raise ValueError(f"{model.name!r} is already installed on this router.")
        check_not_nested([model, *(other for other, _ in self._models.values())])
        self._models[model.name] = model, gate_for

    def remove(self, model: VirtualModel) -> None:
        if not self.serves(model):
            return
        del self._models[model.name]
        if not self._models:
            self._router.routing_switchboard = None
            for name, wrapper in self._wrappers.items():
                # Under someone else's wrapper ours stays, and passes everything on.
                if getattr(self._router, name) is wrapper:
                    setattr(self._router, name, wrapper.__wrapped__)

    def _sync(self, method: Callable[..., Any], api: Api) -> Callable[..., Any]:
        @wraps(method)
        def routed(*args: Any, **kwargs: Any) -> Any:
            exchange = self._exchange(method, api, args, kwargs)
            if exchange and exchange.gate is not _OPEN:
                raise RuntimeError("The proxy's checks are async, so it can't route a sync call.")
            return serve(exchange) if exchange else method(*args, **kwargs)

        return routed

    def _async(self, method: Callable[..., Any], api: Api) -> Callable[..., Any]:
        @wraps(method)
        async def routed(*args: Any, **kwargs: Any) -> Any:
            exchange = self._exchange(method, api, args, kwargs)
            return await (aserve(exchange) if exchange else method(*args, **kwargs))

        return routed

    def _exchange(
        self, method: Callable[..., Any], api: Api, args: tuple[Any, ...], request: dict[str, Any]
    ) -> RouterExchange | None:
        if args:
            request = dict(zip(api.arguments, args, strict=False), **request)
        name = request.get("model")
        if not isinstance(name, str) or (entry := self._models.get(name)) is None:
            return None
        model, gate_for = entry
        gate = gate_for(name) if gate_for else _OPEN
        return RouterExchange(model, self._router, method, api, request, gate)


def check_not_nested(models: list[VirtualModel]) -> None:
    """Refuse a route that names another virtual model, which an attempt would not reach."""
    names = {model.name for model in models}
    for model in models:
        for route in model.routes:
            if route.model in names and route.model != model.name:
                raise ValueError(
                    f"Route {route.name!r} of {model.name!r} names the router {route.model!r}. "
                    "Routers don't nest under LiteLLM: list its groups instead."
                )
