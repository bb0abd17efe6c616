"""`Sticky` and `Semantic` in either order, with no history to go by."""

import pytest

from langchain_routing import OrderedFailoverChatModel, Route, policies
from tests import ways
from tests.fakes import says

PROMPTS = [
    "hello",
    "you billed my card two times",
    "what is the capital of Peru?",
    "the app crashed",
]


@ways.each([ways.invoke, ways.astream])
@pytest.mark.parametrize(
    ("sticky_first", "expected"),
    [(True, ["general", "billing", "billing", "tech"]), (False, ["general"] * 4)],
)
def test_the_later_policy_has_the_last_word_on_a_new_topic(way, sticky_first, expected):
    routes = [
        Route("general", says("general")),
        Route("billing", says("billing"), examples=["I was charged twice", "I want a refund"]),
        Route("tech", says("tech"), examples=["the app crashes", "I can't log in"]),
    ]
    both = [policies.Sticky(), policies.Semantic(default="general")]
    model = OrderedFailoverChatModel(routes, policies=both if sticky_first else both[::-1])
    session = {"configurable": {"session_id": "1"}}
    assert [ways.ask(way, model, prompt, session).text for prompt in PROMPTS] == expected
