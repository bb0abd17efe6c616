from collections import Counter

import pytest

from langchain_routing import RoutingContext, policies
from tests.policies.helpers import answerer, route, router, session, take_down


def test_traffic_splits_by_weight_and_so_does_a_failed_routes_share():
    routes = [route("standby", weight=0), route("a", weight=6), route("b", weight=3), route("c")]
    policy, context = policies.Weighted(seed=1), RoutingContext()
    orders = [[route.name for route in policy.apply(routes, context)] for _ in range(10_000)]
    firsts = Counter(order[0] for order in orders)
    assert firsts == pytest.approx({"a": 6000, "b": 3000, "c": 1000}, abs=150)
    without_a = Counter(next(name for name in order if name != "a") for order in orders)
    assert without_a == pytest.approx({"b": 7500, "c": 2500}, abs=150)


def test_a_weight_of_zero_is_a_standby():
    model = router([route("standby", weight=0), route("a")], policies.Weighted())
    assert {answerer(model) for _ in range(20)} == {"a"}
    take_down(model, "a")
    assert answerer(model) == "standby"


def test_a_seed_repeats_in_each_router():
    weighted = policies.Weighted(seed=1)
    models = [router("abc", weighted), router("abc", weighted)]
    first, second = ([answerer(model) for _ in range(20)] for model in models)
    assert first == second
    assert set(first) == set("abc")


def test_with_sticky_it_splits_sessions():
    model = router("ab", policies.Weighted(seed=1), policies.Sticky())
    homes = [{answerer(model, session(number)) for _ in range(5)} for number in range(20)]
    assert set(map(frozenset, homes)) == {frozenset("a"), frozenset("b")}
