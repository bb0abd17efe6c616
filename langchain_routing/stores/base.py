"""What a router asks of a store."""

from abc import ABC, abstractmethod

from langchain_routing.core.circuits import Circuits


class Store(ABC):
    """Keeps session pins, and may share circuits. `scope` tells one router from another."""

    @abstractmethod
    def get_pin(self, scope: str, session_id: str) -> str | None:
        """Return the name of the route that the session is pinned to."""

    @abstractmethod
    def set_pin(self, scope: str, session_id: str, route: str, ttl: float) -> None:
        """Pin the session to `route` for `ttl` seconds."""

    @abstractmethod
    def clear_pin(self, scope: str, session_id: str) -> None:
        """Forget the session's pin."""

    def share_circuits(self, scope: str, routes: list[str], circuits: Circuits) -> None:  # noqa: B027
        """Keep `circuits` in step with other replicas. A local store has nothing to do."""
