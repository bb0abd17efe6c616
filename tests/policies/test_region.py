"""`InRegion`, and that nothing brings back a route that a policy dropped."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_routing import NoRouteError, Route, policies
from langchain_routing.testing import Fault
from tests.fakes import Down
from tests.policies.helpers import answerer, bring_up, model_of, route, router, take_down
from tests.ways import MAIN, ainvoke, ask, each, invoke


def world(*chain, **settings):
    routes = [route("us", region="us"), route("anywhere"), route("eu", region="eu")]
    return router(routes, *chain, **settings)


def calls(model):
    return {route.name for route in model.routes if route.model.calls}


def in_region(region, **more):
    return {"configurable": {"region": region, **more}}


async def looked_up(context):
    return context.configurable["tenant"]


@each(MAIN)
@pytest.mark.parametrize(
    "policy",
    [
        policies.InRegion("eu"),
        policies.InRegion(["uk", "eu"]),
        policies.InRegion(),
        policies.InRegion(key="tenant"),
        policies.InRegion(lambda context: context.configurable["tenant"]),
        policies.InRegion(looked_up),
    ],
    ids=["fixed", "several", "configurable", "key", "function", "async function"],
)
def test_only_the_region_is_called(way, policy):
    model = world(policy)
    assert ask(way, model, config=in_region("eu", tenant="eu")).text == "eu"
    assert calls(model) == {"eu"}


def test_a_request_cannot_override_a_fixed_region():
    assert answerer(world(policies.InRegion("eu")), in_region("us")) == "eu"


@each([invoke, ainvoke])
@pytest.mark.parametrize("region", [None, "", " ", [], [None], ["eu", None], 0, True])
def test_a_request_with_no_usable_region_is_refused(way, region):
    model = world(policies.InRegion())
    for config in ({}, in_region(region)):
        error = ask(way, model, config=config).error
        assert isinstance(error, NoRouteError)
        assert "InRegion dropped 'us', 'anywhere', 'eu'" in str(error)
        assert "configurable['region']" in str(error)
    assert not calls(model)


@pytest.mark.parametrize("region", ["e", "eu-west-1", "europe"])
def test_a_region_matches_whole(region):
    with pytest.raises(NoRouteError):
        world(policies.InRegion(region)).invoke("hi")


def test_the_error_says_which_policy_dropped_which_route():
    routes = [route("us", region="us"), route("eu", region="eu", profile={"tool_calling": False})]
    model = router(routes, policies.InRegion("eu"), policies.Capable())
    with pytest.raises(NoRouteError, match="InRegion dropped 'us'; Capable dropped 'eu'"):
        model.bind_tools([{"name": "look", "parameters": {}}]).invoke("hi")


@each(MAIN)
def test_failover_brings_no_route_back(way):
    model = world(policies.InRegion("eu"))
    take_down(model, "eu")
    assert isinstance(ask(way, model).error, Down)
    assert calls(model) == {"eu"}


@each([invoke, ainvoke])
def test_a_hedge_or_a_deadline_brings_no_route_back(way):
    model = world(policies.InRegion("eu"), hedge_after=0.01, first_token_timeout=0.02)
    bring_up(model, "eu", after=0.1)
    assert ask(way, model).text == "eu"
    assert calls(model) == {"eu"}


def test_an_open_circuit_brings_no_route_back(primary):
    routes = [route("us", region="us"), Route("eu", primary.openai(max_retries=0), region="eu")]
    model = router(routes, policies.InRegion("eu"))
    primary.script(Fault.bad_key())
    assert ask(invoke, model).trail == [("eu", "auth")]
    assert model.health()["eu"].state == "open"
    assert answerer(model) == "eu"
    assert not model_of(model, "us").calls


@pytest.mark.parametrize("step", [1, -1], ids=["region first", "sticky first"])
def test_a_pin_brings_no_route_back_and_the_session_moves(step):
    model = world(*[policies.InRegion(), policies.Sticky()][::step])
    assert answerer(model, in_region("us", session_id="s")) == "us"
    assert answerer(model, in_region("eu", session_id="s")) == "eu"
    assert answerer(model, in_region(["us", "eu"], session_id="s")) == "eu"


def test_a_tool_loop_brings_no_route_back():
    call = {"name": "look", "args": {}, "id": "1"}
    history = [
        HumanMessage("hi"),
        AIMessage("", tool_calls=[call], response_metadata={"routing": {"route": "us"}}),
        ToolMessage("found", tool_call_id="1"),
    ]
    assert answerer(world(policies.InRegion("eu")), input=history) == "eu"


def test_a_later_policy_brings_no_route_back():
    class Everything(policies.Policy):
        def attach(self, router):
            self.routes = router.routes
            return self

        def apply(self, routes, context):
            return self.routes

    assert answerer(world(policies.InRegion("eu"), Everything())) == "eu"
