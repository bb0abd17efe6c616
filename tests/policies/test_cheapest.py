import sys
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import DataSnapshot, set_custom_snapshot
from langchain_core.messages import HumanMessage

from langchain_routing import Route, policies
from langchain_routing.policies import prices
from tests.policies.helpers import answerer, route, router, take_down

LONG = "word " * 4000
IMAGE = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}


@pytest.fixture
def table_not_loaded():
    prices._table.cache_clear()
    prices._listed_rates.cache_clear()


def reader_and_writer(policy=None, **reader):
    routes = [route("reader", price=(1, 10), **reader), route("writer", price=(5, 1))]
    return router(routes, policy or policies.Cheapest())


def test_the_order_depends_on_the_request():
    model = reader_and_writer()
    assert answerer(model) == "writer"
    assert answerer(model, input=LONG) == "reader"
    assert answerer(model, input="word " * 20, max_tokens=1) == "reader"
    assert answerer(model, input=LONG, max_tokens=100_000) == "reader"
    assert answerer(model, tools=[{"name": "look", "description": LONG}]) == "reader"
    assert answerer(model, input=[HumanMessage([IMAGE] * 2)]) == "reader"


def test_the_length_of_a_reply_can_be_set():
    assert answerer(reader_and_writer(policies.Cheapest(20_000)), input=LONG) == "writer"
    assert answerer(reader_and_writer(options={"max_tokens": 5})) == "reader"


def test_real_models_are_priced_from_the_table(primary):
    models = [primary.anthropic("claude-sonnet-4-5"), primary.openai("gpt-4o-mini")]
    assert answerer(router(models, policies.Cheapest())) == "gpt-4o-mini"
    own_price = Route("discounted", models[0], price=0.01)
    assert answerer(router([models[1], own_price], policies.Cheapest())) == "discounted"


@pytest.mark.parametrize("tokens", [1000, 200_000, 200_001])
@pytest.mark.parametrize(
    ("model_id", "provider"),
    [
        ("openai:gpt-4o", "openai"),
        ("azure_openai:gpt-4o", "azure"),
        ("anthropic:claude-sonnet-4-5", "anthropic"),
        ("google_genai:gemini-2.5-pro", "google"),
        ("bedrock_converse:us.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws"),
    ],
)
def test_rates_agree_with_the_tables_own_sums(model_id, provider, tokens):
    rate = next(r for r in prices.rates_of(route("a", model_id=model_id)) if tokens > r.above)
    expected = genai_prices.calc_price(
        genai_prices.Usage(input_tokens=tokens, output_tokens=500),
        model_id.partition(":")[2],
        provider_id=provider,
        genai_request_timestamp=datetime.now(UTC),
    )
    cost = (tokens * rate.input + 500 * rate.output) / 1e6
    assert cost == pytest.approx(float(expected.total_price))


def test_an_unknown_price_is_not_zero(caplog):
    routes = [
        route("bare"),
        route("local", model_id="ollama:llama3"),
        route("dear", price=1000),
        route("free", price=0),
    ]
    model = router(routes, policies.Cheapest())
    assert "no price for 'bare', 'local'" in caplog.text
    for name in ("free", "dear", "bare", "local"):
        assert answerer(model) == name
        take_down(model, name)


def test_one_policy_in_two_routers_keeps_their_prices_apart():
    cheapest = policies.Cheapest()
    first = router([route("a", price=1), route("b", price=2)], cheapest)
    second = router([route("a", price=2), route("b", price=1)], cheapest)
    assert (answerer(first), answerer(second)) == ("a", "b")


def test_the_extra_is_needed_only_for_a_route_with_no_price(table_not_loaded, monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices.data", None)
    priced = route("a", price=1, model_id="openai:gpt-4o")
    assert answerer(router([priced], policies.Cheapest())) == "a"
    with pytest.raises(ImportError, match=r"langchain-routing\[prices\]"):
        router([route("a", model_id="openai:gpt-4o")], policies.Cheapest())


def test_prices_from_the_librarys_updater_are_not_used(table_not_loaded):
    set_custom_snapshot(DataSnapshot([], from_auto_update=True))
    try:
        assert prices.rates_of(route("a", model_id="openai:gpt-4o"))
    finally:
        set_custom_snapshot(None)
