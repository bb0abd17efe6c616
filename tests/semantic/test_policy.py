import pytest

from langchain_routing import OrderedFailoverChatModel, Route
from langchain_routing.policies import Policy, Semantic
from langchain_routing.testing import Fault
from tests.semantic.embedders import Keywords

ROUTES = {
    "legal": ["a lawyer"],
    "spare": [],
    "creative": ["a story", "a poem"],
    "general": [],
    "code": ["write code", "a bug"],
}


@pytest.fixture
def build(provider):
    def build(*policies):
        routes = [Route(name, provider.openai(name), texts) for name, texts in ROUTES.items()]
        return OrderedFailoverChatModel(routes, policies=policies, circuit_breaker=False)

    return build


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
@pytest.mark.parametrize(
    ("prompt", "default", "order"),
    [
        ("a bug", "general", "code general spare legal creative"),
        ("a bug", None, "code spare general legal creative"),
        ("code with a bug in a poem", "general", "code creative general spare legal"),
        ("hello", "general", "general legal spare creative code"),
        ("hello", None, "legal spare creative general code"),
    ],
)
async def test_the_best_match_is_first_and_failover_follows(
    build, provider, way, prompt, default, order
):
    router = build(Semantic(default=default, embeddings=Keywords(), score_threshold=0.4))
    provider.script(*[Fault.status(500)] * 4)
    reply = await router.ainvoke(prompt) if way == "ainvoke" else router.invoke(prompt)
    assert [request.body["model"] for request in provider.requests] == order.split()
    expected = "below_threshold" if prompt == "hello" else "matched"
    assert reply.response_metadata["routing"]["reason"] == expected


def test_a_dropped_route_stays_dropped(build):
    class NoCode(Policy):
        def apply(self, routes, context):
            return [route for route in routes if route.name != "code"]

    router = build(NoCode(), Semantic(default="general", embeddings=Keywords()))
    assert router.invoke("a bug").response_metadata["routing"]["route"] == "general"


def test_a_follow_up_stays_with_the_route_that_answered(build, provider):
    router = build(Semantic(default="general", embeddings=Keywords()))
    provider.script(Fault.status(500), Fault.status(500))
    first = router.invoke("a bug")
    assert router.invoke(["a bug", first, "go on"]).response_metadata["routing"]["route"] == "spare"


def test_one_policy_serves_two_routers(build, provider):
    policy = Semantic(embeddings=Keywords())
    first = build(policy)
    model = provider.openai()
    routes = [Route("other", model), Route("fixer", model, ["a bug"])]
    second = OrderedFailoverChatModel(routes, policies=[policy])
    chosen = [
        each.invoke("a bug").response_metadata["routing"]["route"] for each in (first, second)
    ]
    assert chosen == ["code", "fixer"]


def test_closing_the_router_closes_the_embedder(build):
    embeddings = Keywords()
    build(Semantic(embeddings=embeddings)).close()
    assert embeddings.closed == 1


def test_mistakes_are_named(build, provider):
    with pytest.raises(ValueError, match="Did you mean 'general'"):
        build(Semantic(default="genral"))
    with pytest.raises(ValueError, match="Did you mean 'top_k'"):
        Semantic(topk=2)
    with pytest.raises(ValueError, match="at least one route with examples"):
        OrderedFailoverChatModel([provider.openai()], policies=[Semantic()])
