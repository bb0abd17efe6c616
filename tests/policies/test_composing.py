import asyncio
import subprocess
import sys

import pytest
from langchain.agents import create_agent

from langchain_routing import Route, policies
from langchain_routing.testing import Fault, Reply
from tests.policies.helpers import answerer, route, router, take_down
from tests.ways import MAIN, ask, each


class Reverse(policies.Policy):
    def __init__(self):
        self.heard = []

    def apply(self, routes, context):
        return routes[::-1]

    def observe(self, attempt, context):
        self.heard.append((attempt.route, attempt.outcome))


class AsyncReverse(policies.Policy):
    def __init__(self):
        self.heard = []

    async def aapply(self, routes, context):
        await asyncio.sleep(0)
        return routes[::-1]

    async def aobserve(self, attempt, context):
        self.heard.append((attempt.route, attempt.outcome))


@each(MAIN)
@pytest.mark.parametrize("kind", [Reverse, AsyncReverse])
def test_a_users_policy_serves_every_kind_of_call(way, kind):
    policy = kind()
    model = router("abc", policy)
    take_down(model, "c")
    assert ask(way, model).text == "b"
    assert policy.heard == [("c", "failed"), ("b", "completed")]


def test_the_last_policy_decides_and_earlier_ones_break_its_ties():
    routes = [route("a", price=1), route("b", price=1), route("c", price=2)]
    assert answerer(router(routes, policies.Cheapest(), Reverse())) == "c"
    assert answerer(router(routes, Reverse(), policies.Cheapest())) == "b"


@pytest.mark.parametrize("is_down", [False, True])
def test_a_tool_loop_stays_on_its_route_while_that_is_healthy(is_down, primary, backup):
    def look() -> str:
        """Look."""
        return "found"

    routes = [Route("cheap", primary.openai(), price=1), Route("dear", backup.anthropic(), price=9)]
    agent = create_agent(router(routes, policies.Cheapest()), [look])
    primary.script(Fault.overloaded())
    backup.script(Reply(tool_calls=[("look", {})]), Fault.overloaded() if is_down else "done")
    primary.default = "done"
    messages = agent.invoke({"messages": "hi"})["messages"]
    trail = [m.response_metadata["routing"]["route"] for m in messages if m.type == "ai"]
    assert trail == ["dear", "cheap" if is_down else "dear"]
    assert answerer(router(routes, policies.Cheapest()), input=[*messages, "thanks"]) == "cheap"


@pytest.mark.parametrize(
    ("build", "named"),
    [
        (lambda: policies.Sticky(ttl=0), "ttl"),
        (lambda: policies.Sticky(ttl=float("nan")), "ttl"),
        (lambda: policies.Sticky(tll=5), "tll"),
        (lambda: policies.Fastest(explore=2), "explore"),
        (lambda: policies.Fastest(max_age="long"), "max_age"),
        (lambda: policies.Cheapest(output_tokens=-1), "output_tokens"),
        (lambda: policies.InRegion(""), "region's name"),
        (lambda: policies.InRegion([]), "region's name"),
        (lambda: router("ab", policies.Sticky), "policies"),
    ],
)
def test_a_bad_setting_is_named(build, named):
    with pytest.raises((TypeError, ValueError), match=named):
        build()


def test_importing_loads_no_extra():
    code = (
        "import sys; from langchain_routing import RedisStore, policies;"
        "print({'numpy', 'redis', 'genai_prices'} & {*sys.modules}, policies.Semantic.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set() Semantic\n"
