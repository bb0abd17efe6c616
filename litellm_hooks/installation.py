"""Adds a routed name to a `litellm.Router`."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from langchain_routing.core.circuits import RouteHealth
from langchain_routing.core.errors import suggest
from langchain_routing.core.route import Route
from langchain_routing.observability.handler import AttemptCallbackHandler
from litellm_hooks.private import deployments
from litellm_hooks.switchboard import Switchboard
from litellm_hooks.virtual import VirtualModel


class Installation:
    """A name that `install` added. As a context manager, it uninstalls on exit."""

    def __init__(self, router: Any, model: VirtualModel, leave_open: bool) -> None:
        self._router, self._model, self._leave_open = router, model, leave_open
        model.current(router)  # A policy's mistake shows now, before the router is touched.
        self._switchboard = Switchboard.of(router)
        self._switchboard.add(model)

    def health(self) -> dict[str, RouteHealth]:
        """Return the state of each route's circuit, by name."""
        return self._model.current(self._router)[0].health()

    def uninstall(self) -> None:
        """Take the name away, and close its policies. Other installed names stay."""
        if self._switchboard.serves(self._model):
            self._switchboard.remove(self._model)
            if not self._leave_open:
                for policy in self._model.current(self._router)[0].policies.attached:
                    policy.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.uninstall()

    def __repr__(self) -> str:
        return f"<Installation {self._model.name!r} of {len(self._model.routes)} routes>"


def install(
    router: Any,
    name: str,
    routes: Iterable[Route | str],
    *,
    callbacks: Sequence[AttemptCallbackHandler] = (),
    leave_open: bool = False,
    **settings: Any,
) -> Installation:
    """Make `router` serve the model `name` by failing over between `routes`.

    Args:
        router: A `litellm.Router`.
        name: The model that callers ask for. It may be the name of one of the routes' groups.
        routes: Model groups, by name or as `Route(name, group, ...)`.
        callbacks: Handlers that receive every attempt's record.
        leave_open: Don't close the policies on `uninstall`.
        **settings: Those of `OrderedFailoverChatModel`.
    """
    if not hasattr(router, "aanthropic_messages") or not hasattr(router, "num_retries"):
        raise TypeError(f"`router` is a litellm.Router; got {type(router).__name__}.")
    model = VirtualModel(name, routes, settings, callbacks)
    for route in model.routes:
        if not deployments(router, route.model):
            groups = {row["model_name"] for row in deployments(router)}
            raise ValueError(
                f"The router has no model group {route.model!r}. {suggest(route.model, groups)}"
            )
    return Installation(router, model, leave_open)
