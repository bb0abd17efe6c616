"""Which unnamed routers count as replicas of one another."""

from langchain_routing import MemoryStore, OrderedFailoverChatModel, Route, policies
from langchain_routing.testing import Fault

SESSION = {"configurable": {"session_id": "42"}}


def test_routers_that_differ_in_endpoint_or_region_share_no_pin(primary, backup):
    store = MemoryStore()

    def answering_route(provider, region="eu"):
        routes = [Route(name, provider.openai(), region=region) for name in "ab"]
        model = OrderedFailoverChatModel(routes, policies=[policies.Sticky()], store=store)
        return model.invoke("hi", SESSION).response_metadata["routing"]["route"]

    primary.script(Fault.status(500))
    assert [answering_route(primary), answering_route(primary)] == ["b", "b"]
    assert [answering_route(backup), answering_route(primary, "us")] == ["a", "a"]
