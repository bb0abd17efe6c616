"""A provider on loopback, for rehearsing outages with real clients and no key."""

from langchain_routing.testing.provider import LoopbackProvider
from langchain_routing.testing.steps import Fault, ReceivedRequest, Reply, Step

__all__ = ["Fault", "LoopbackProvider", "ReceivedRequest", "Reply", "Step"]
