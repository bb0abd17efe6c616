"""The loopback provider's answers, as the real clients read them."""

from typing import Literal

import openai
import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from pydantic import BaseModel

from langchain_routing.testing import Fault, LoopbackProvider, Reply


@tool
def double(number: int) -> int:
    """Double a number."""
    return 2 * number


@tool
def shout(text: str) -> str:
    """Shout a text."""
    return text.upper()


class Part(BaseModel):
    kind: Literal["bolt", "nut"]
    weight: float
    parts: list["Part"]
    spare: "Part | None"


class Order(BaseModel):
    customer: str
    urgent: bool
    counts: list[int]


def streamed(model, prompt="hi"):
    first, *rest = model.stream(prompt, **usage_options(model))
    return sum(rest, first)


def usage_options(model):
    return {} if getattr(model, "use_responses_api", False) else {"stream_usage": True}


def test_it_greets_and_reports_the_same_usage_streamed_or_not(model):
    whole, chunks = model.invoke("hi"), streamed(model)
    assert whole.text == chunks.text == "Hello from a."
    assert whole.usage_metadata["total_tokens"] == chunks.usage_metadata["total_tokens"] == 5


async def test_it_streams_word_by_word(provider, model):
    provider.default = "one  two\nthree"
    texts = [chunk.text async for chunk in model.astream("hi") if chunk.text]
    assert texts == ["one", "  two", "\nthree"]


def test_the_script_comes_before_the_default(provider, model):
    provider.script("first", lambda request: request.body["model"])
    assert [model.invoke("hi").text for _ in range(3)] == [
        "first",
        provider.requests[0].body["model"],
        "Hello from a.",
    ]
    assert provider.request_count == 3
    assert provider.requests[0].headers["content-type"] == "application/json"


def test_scripted_tool_calls(provider, model):
    calls = [("double", {"number": 4}), ("shout", {"text": "a b"})]
    provider.default = Reply("Calling.", tool_calls=calls)
    for reply in (model.invoke("hi"), streamed(model)):
        assert reply.text == "Calling."
        assert [(call["name"], call["args"]) for call in reply.tool_calls] == calls


def test_reasoning_comes_back_as_history(provider):
    provider.default = Reply("Yes.", reasoning="Let me think.")
    for model in (provider.anthropic(), provider.openai(use_responses_api=True)):
        for reply in (model.invoke("hi"), streamed(model)):
            assert reply.content_blocks[0]["reasoning"] == "Let me think."
            assert model.invoke(["hi", reply, "sure?"]).text == "Yes."


def test_an_agent_calls_a_tool_and_stops(model):
    messages = create_agent(model, [double, shout]).invoke({"messages": "double 21"})["messages"]
    assert [message.text for message in messages[2:]] == ["42", "Hello from a."]


def test_a_forced_tool_is_called(model):
    reply = model.bind_tools([double, shout], tool_choice="shout").invoke("say 'hey'")
    assert [(call["name"], call["args"]) for call in reply.tool_calls] == [
        ("shout", {"text": "hey"})
    ]


@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_structured_output_fits_the_schema(model, method):
    structured = model.with_structured_output(Order, method=method)
    expected = Order(customer="Acme", urgent=True, counts=[7])
    assert structured.invoke("7 for 'Acme'") == expected
    assert list(structured.stream("7 for 'Acme'"))[-1] == expected


def test_a_recursive_schema_gets_a_finite_value(provider):
    assert provider.openai().with_structured_output(Part).invoke("hi").parts[0].kind == "bolt"


def test_embeddings_are_near_when_words_are_shared(provider):
    client = openai.OpenAI(base_url=provider.url + "/v1", api_key="none")
    data = client.embeddings.create(model="m", input=["fix bug", "Fix a bug", "a poem"]).data
    first, near, far = (item.embedding for item in data)
    cosines = [sum(x * y for x, y in zip(first, v, strict=True)) for v in (first, near, far)]
    assert cosines == pytest.approx([1, (2 / 3) ** 0.5, 0])


def test_it_counts_tokens_for_anthropic(provider):
    assert provider.anthropic().get_num_tokens_from_messages([HumanMessage("one two")]) == 3


@pytest.mark.parametrize(("step", "hint"), [(500, "not int"), (Fault.hang, r"Fault.hang\(\)")])
def test_a_wrong_step_is_named(step, hint):
    with pytest.raises(TypeError, match=hint):
        LoopbackProvider().script(step)
