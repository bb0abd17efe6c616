import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import (
    AIMessage,
    ChatMessage,
    HumanMessage,
    HumanMessageChunk,
    ToolMessage,
    convert_to_messages,
)

from langchain_routing import Route
from langchain_routing.semantic import SemanticMatcher
from langchain_routing.semantic.conversation import LOOK_BACK
from langchain_routing.semantic.text import EDGE, routing_text
from tests.semantic.embedders import Keywords, routes

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,code"}}
TOOL_RESULT = HumanMessage([{"type": "tool_result", "tool_use_id": "1", "content": "a poem"}])
PLAIN = AIMessage("ok")


def said_by(route):
    return AIMessage("ok", response_metadata={"routing": {"route": route}})


def decide(history, **options):
    default = Route("general", "model", ["a lawyer"])
    matcher = SemanticMatcher(routes(), default, **{"embeddings": Keywords(), **options})
    decision = matcher.decide(convert_to_messages(history))
    return decision.route, decision.reason


@pytest.mark.parametrize(
    ("history", "route", "reason"),
    [
        (["hi", said_by("code"), "go on"], "code", "follow_up"),
        (["a bug", said_by("general"), "go on"], "general", "follow_up"),
        (["a bug", said_by("code"), "a poem"], "creative", "matched"),
        (["a bug", said_by("code"), "a lawyer"], "general", "default_example"),
        (["a bug", said_by("code"), "a poem", "short, please"], "creative", "follow_up"),
        (["a bug", said_by("removed"), "go on"], "code", "follow_up"),
        (["a poem", PLAIN, "a bug", PLAIN, "yes", PLAIN, "go on"], "code", "follow_up"),
        (["a bug", PLAIN, "a lawyer", PLAIN, "go on"], "general", "follow_up"),
        (["a bug", *["yes"] * LOOK_BACK], "code", "follow_up"),
        (["a bug", *["yes"] * (LOOK_BACK + 1)], "general", "below_threshold"),
        (["a poem", said_by("code"), ToolMessage("x", tool_call_id="1")], "code", "tool_loop"),
        (["a bug", PLAIN, ToolMessage("a poem", tool_call_id="1")], "code", "matched"),
        (["a bug", PLAIN, TOOL_RESULT], "code", "matched"),
        (["a bug", said_by("code"), HumanMessage([IMAGE])], "general", "no_text"),
        ([HumanMessage([IMAGE, {"type": "text", "text": "a poem"}])], "creative", "matched"),
        ([HumanMessage(" \n")], "general", "no_text"),
        ([ChatMessage(role="user", content="a bug")], "code", "matched"),
        ([HumanMessageChunk("a bug")], "code", "matched"),
        ([], "general", "no_text"),
    ],
)
def test_the_route_comes_from_the_history_alone(history, route, reason):
    assert decide(history) == (route, reason)


def test_last_message_only_ignores_the_conversation():
    history = ["a bug", said_by("code"), "go on"]
    assert decide(history, last_message_only=True) == ("general", "below_threshold")


def test_a_huge_message_is_read_by_its_ends():
    embeddings, message = Keywords(), HumanMessage("Hello. " + "x" * 10_000_000 + " Fix the bug.")
    assert decide([message], embeddings=embeddings) == ("code", "matched")
    assert len(embeddings.calls[-1][0]) == 2 * EDGE + 1
    assert len(message.content) > 10_000_000


def test_blocks_between_the_ends_are_never_read():
    class Unread(dict):
        def get(self, *args):
            raise AssertionError("The middle was read.")

    assert routing_text(["a" * 5000, Unread(), "b" * 5000]) == "a" * EDGE + "\n" + "b" * EDGE


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.text(min_size=1, max_size=3), st.integers(1, 400)), max_size=6))
def test_blocks_read_like_their_joined_text(parts):
    blocks = [text * times for text, times in parts]
    assert routing_text(blocks) == routing_text("\n".join(blocks))
