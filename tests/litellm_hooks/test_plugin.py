"""Policies through LiteLLM's own plugin interface."""

import litellm
import pytest

from langchain_routing import Route, policies
from langchain_routing.testing import Fault
from litellm_hooks import RoutingPlugin
from tests.litellm_hooks.rig import MODELS, eventually, one_loop, row
from tests.litellm_hooks.ways import CHAT, WAYS

pytestmark = one_loop
DEAR, CHEAP = MODELS["anthropic"], MODELS["openai"]


@pytest.fixture
def build(primary, backup, make_router):
    primary.default, backup.default = "dear", "cheap"
    plugins = []

    def build(chain, routes=(DEAR, CHEAP), **settings):
        plugins.append(RoutingPlugin(routes, chain, **settings))
        rows = row("auto", primary, "anthropic"), row("auto", backup)
        return make_router(*rows, row("other", primary, "bridged"), plugins=plugins[-1:])

    yield build
    for plugin in plugins:
        plugin.close()


@pytest.mark.parametrize("way", [way for way in WAYS if way.method.startswith("a")], ids=str)
async def test_the_policies_choose_the_deployment(build, way):
    router = build([policies.Cheapest()])
    assert {(await way.ask(router)).text for _ in range(6)} == {"cheap"}


async def test_a_retry_takes_the_next_choice(build, backup):
    router = build([policies.Cheapest()])
    for fault in (Fault.status(500), Fault.bad_key(), Fault.bad_key()):
        backup.default = fault
        assert (await CHAT.ask(router)).text == "dear"


async def test_other_groups_are_left_alone(build):
    router = build([policies.InRegion("eu")])
    assert (await CHAT.ask(router, model="other")).text == "dear"
    with pytest.raises(litellm.BadRequestError, match="InRegion dropped"):
        await CHAT.ask(router, num_retries=0)


async def test_litellm_balances_what_the_policies_keep(build):
    routes = [Route("dear", DEAR, region="eu"), Route("cheap", CHEAP, region="eu")]
    router = build([policies.InRegion("eu")], routes, balance=True)
    assert {(await CHAT.ask(router)).text for _ in range(25)} == {"dear", "cheap"}


class Hears(policies.Policy):
    def __init__(self):
        self.heard = []

    def observe(self, attempt, context):
        self.heard.append((attempt.route, attempt.outcome))


async def test_policies_learn_from_litellms_log(build, backup):
    router = build([policies.Cheapest(), policies.Sticky(), listener := Hears()])
    backup.script(Fault.status(500))
    await CHAT.ask(router, metadata={"session_id": "one"})
    await eventually(lambda: len(listener.heard) == 2)
    assert listener.heard == [(CHEAP, "failed"), (DEAR, "completed")]
    assert (await CHAT.ask(router, metadata={"session_id": "one"})).text == "dear"
    assert (await CHAT.ask(router, metadata={"session_id": "two"})).text == "cheap"
