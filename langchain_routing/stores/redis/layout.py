"""The keys and values in Redis. Two releases may share them, so a change needs a new version."""

from secrets import token_hex

from langchain_routing.core.circuits import RouteHealth
from langchain_routing.core.failures import FailureKind
from langchain_routing.stores.base import digest

VERSION = "v1"


def pin_key(namespace: str, scope: str, session_id: str) -> str:
    return f"{namespace}:{VERSION}:pin:{digest(scope)}:{digest(session_id)}"


def circuit_key(namespace: str, scope: str, route: str) -> str:
    # The braces keep a router's circuits in one slot of a cluster, for one MGET.
    return f"{namespace}:{VERSION}:circuit:{{{digest(scope)}}}:{digest(route)}"


def encode_pin(route: str, ttl: float) -> bytes:
    return f"route {round(ttl * 1000)} {route}".encode()


def decode_pin(value: bytes) -> tuple[str, float]:
    """Return the route and the pin's lifetime, or raise `ValueError`."""
    tag, milliseconds, route = value.decode().split(" ", 2)
    if tag != "route":
        raise ValueError("Not a pin.")
    return route, float(milliseconds) / 1000


def encode_circuit(health: RouteHealth) -> bytes:
    """The random part tells a second opening from the first."""
    return f"{'closed' if health.state == 'closed' else health.kind} {token_hex(8)}".encode()


def decode_circuit(value: bytes, ttl: float) -> RouteHealth:
    """Return the circuit of a key that has `ttl` seconds left, or raise `ValueError`."""
    kind, _ = value.decode().split(" ")
    if kind == "closed":
        return RouteHealth()
    return RouteHealth("open", FailureKind(kind), retry_in=ttl)
