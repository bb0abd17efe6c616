"""The loopback provider's faults, timing and life cycle, seen on the wire."""

import asyncio
import http.client
import json
import socket
import threading
from contextlib import closing

import pytest

from langchain_routing.testing import Fault, LoopbackProvider, Reply

CHAT, RESPONSES, MESSAGES = PATHS = ["/v1/chat/completions", "/v1/responses", "/v1/messages"]
HI = {"role": "user", "content": "hi"}


def connect(provider, timeout=5):
    address = provider.url.removeprefix("http://")
    return closing(http.client.HTTPConnection(address, timeout=timeout))


def post(connection, path=CHAT, messages=(HI,), **fields):
    key = "input" if path == RESPONSES else "messages"
    connection.request("POST", path, json.dumps({"model": "m", key: messages, **fields}))


def text_until_it_raises(model):
    text = ""
    with pytest.raises(Exception) as caught:
        for chunk in model.stream("hi"):
            text += chunk.text
    return text, caught.value


@pytest.mark.parametrize("fault", [Fault.cut, Fault.disconnect, Fault.stream_error])
@pytest.mark.parametrize(("after", "text"), [(0, ""), (1, "one"), (3, "one two one")])
def test_a_broken_stream_first_sends_the_defaults_words(provider, model, fault, after, text):
    provider.default = "one two"
    provider.script(fault(after))
    model.require_finish_signal = True
    assert text_until_it_raises(model)[0] == text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("fault", [Fault.keep_alive(), Fault.empty_chunks()])
def test_endless_faults_keep_sending(provider, fault, path, stream):
    provider.default = fault
    with connect(provider) as connection:
        post(connection, path, stream=stream)
        response = connection.getresponse()
        assert all(response.read1() for _ in range(5))
        assert provider.in_flight == 1
    assert provider.wait_until_idle(2)


@pytest.mark.parametrize("step", [Fault.hang(), Fault.stall(), Reply(delay=60)])
def test_a_hang_up_is_noticed_during_silence(provider, step):
    provider.default = step
    with connect(provider, timeout=0.2) as connection:
        post(connection)
        with pytest.raises(TimeoutError):
            connection.getresponse().read()
        assert not provider.wait_until_idle(0.01)
    assert provider.wait_until_idle(2)


def test_the_opening_chunk_comes_before_the_delay(provider):
    provider.default = Reply("late", delay=60)
    with connect(provider) as connection:
        post(connection, stream=True)
        opening = json.loads(connection.getresponse().readline().removeprefix(b"data: "))
    assert opening["choices"][0]["delta"] == {"role": "assistant", "content": ""}


def test_a_raw_response_on_any_path_over_one_connection(provider):
    provider.script(Fault.raw(418, {"a": 1}, {"X-Kind": "tea"}))
    with connect(provider) as connection:
        post(connection, "/anything?key=1")
        response, first_socket = connection.getresponse(), connection.sock
        assert (response.status, response.headers["x-kind"]) == (418, "tea")
        assert json.load(response) == {"a": 1}
        post(connection, "/anything")
        assert (connection.getresponse().status, connection.sock) == (404, first_socket)
    assert provider.requests[0].path == "/anything"


def test_it_stops_and_comes_back_on_the_same_port():
    threads = set(threading.enumerate())
    with LoopbackProvider(default=Fault.hang()) as provider, connect(provider) as connection:
        url = provider.url
        post(connection)
        provider.stop()
        with pytest.raises(ConnectionError):
            connection.getresponse()
        with pytest.raises(ConnectionRefusedError):
            post(connection)
        connection.close()
        provider.start().default = None
        post(connection)
        assert (connection.getresponse().status, provider.url) == (200, url)
    assert set(threading.enumerate()) <= threads
    assert provider.in_flight == 0


def test_a_step_that_raises_is_logged_and_the_server_lives(provider, caplog):
    provider.script(lambda request: 1 / 0)
    with connect(provider) as connection, pytest.raises(ConnectionError):
        post(connection)
        connection.getresponse()
    assert provider.openai().invoke("hi").text == "Hello from a."
    assert "ZeroDivisionError" in caplog.text


async def test_many_at_once_with_a_bounded_log(provider):
    body = json.dumps({"messages": [HI]})
    request = f"POST {CHAT} HTTP/1.1\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()

    async def client():
        port = int(provider.url.rpartition(":")[2])
        reader, writer = await asyncio.open_connection("127.0.0.1", port, family=socket.AF_INET)
        for _ in range(5):
            writer.write(request)
            await reader.readuntil(b"}}")
        writer.close()

    await asyncio.gather(*(client() for _ in range(300)))
    assert (provider.request_count, len(provider.requests)) == (1500, 1000)


def assistant(*blocks, **fields):
    return {"role": "assistant", "content": list(blocks), **fields}


def chat_call(call_id):
    return assistant(tool_calls=[{"id": call_id}]), {"role": "tool", "tool_call_id": call_id}


def anthropic_call(call_id):
    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id}]}
    return assistant({"type": "tool_use", "id": call_id}), result


TOOLS = [{"type": "function", "name": "f", "function": {"name": "f"}, "input_schema": {}}]


@pytest.mark.parametrize(
    ("path", "messages", "choice", "complaint"),
    [
        (CHAT, [assistant({"type": "redacted_thinking"})], None, "redacted_thinking"),
        (CHAT, [assistant({"type": "text", "cache_control": {}})], None, "cache_control"),
        (CHAT, chat_call("x" * 41), None, "40 characters"),
        (CHAT, chat_call("x")[:1], None, "not followed"),
        (CHAT, chat_call("x")[1:], None, "follow no tool call"),
        (CHAT, [], "any", "tool_choice"),
        (CHAT, [], {"type": "tool", "name": "f"}, "tool_choice"),
        (CHAT, [], {"type": "function", "function": {"name": "g"}}, "not among"),
        (CHAT, [7], None, "Malformed"),
        (RESPONSES, [{"type": "reasoning", "reasoning": "x"}], None, "reasoning"),
        (RESPONSES, [{"type": "function_call_output", "call_id": "x"}], None, "follow no"),
        (RESPONSES, [], {"type": "function", "function": {"name": "f"}}, "tool_choice"),
        (MESSAGES, [assistant({"type": "reasoning"})], None, "reasoning"),
        (MESSAGES, [assistant({"type": "thinking", "thinking": "x"})], None, "signature"),
        (MESSAGES, [assistant({"type": "text", "text": "x", "extras": {}})], None, "extras"),
        (MESSAGES, anthropic_call("f:0"), None, "pattern"),
        (MESSAGES, anthropic_call("x")[:1], None, "not followed"),
        (MESSAGES, [], "required", "tool_choice"),
        (MESSAGES, [], {"type": "tool", "name": "required"}, "not among"),
    ],
)
def test_it_rejects_what_the_real_services_reject(provider, path, messages, choice, complaint):
    with connect(provider) as connection:
        post(connection, path, [HI, *messages, HI], tools=TOOLS, tool_choice=choice)
        response = connection.getresponse()
        assert response.status == 400
        assert complaint in json.load(response)["error"]["message"]
