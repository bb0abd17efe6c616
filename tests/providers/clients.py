"""Real clients of every provider, pointed at a loopback server, and their wire formats."""

import json
import struct
import zlib

from langchain_routing.providers import provider_for
from langchain_routing.testing import Fault


def openai(server, **settings):
    return server.openai(**settings)


def responses(server, **settings):
    return server.openai(use_responses_api=True, **settings)


def anthropic(server, **settings):
    return server.anthropic(**settings)


def azure(server, **settings):
    from langchain_openai import AzureChatOpenAI

    return AzureChatOpenAI(
        azure_endpoint=server.url,
        azure_deployment="mine",
        api_version="2024-10-21",
        api_key="dummy",
        **settings,
    )


def gemini(server, **settings):
    from langchain_google_genai import ChatGoogleGenerativeAI

    server.default = gemini_reply
    return ChatGoogleGenerativeAI(
        model="gemini-2.0-flash", base_url=server.url, api_key="dummy", **settings
    )


def bedrock(server, **settings):
    from langchain_aws import ChatBedrockConverse

    server.default = bedrock_reply
    return ChatBedrockConverse(**bedrock_settings(server), **settings)


def bedrock_invoke(server, **settings):
    from langchain_aws import ChatBedrock

    server.default = Fault.raw(200, {"content": [{"type": "text", "text": "Hello."}]})
    return ChatBedrock(**bedrock_settings(server), **settings)


def bedrock_settings(server):
    return {
        "model": "anthropic.claude-sonnet-4-5-20250929-v1:0",
        "endpoint_url": server.url,
        "region_name": "us-east-1",
        "aws_access_key_id": "dummy",
        "aws_secret_access_key": "dummy",
    }


def ollama(server, **settings):
    from langchain_ollama import ChatOllama

    server.default = ollama_lines(ollama_part("Hello."), ollama_part("", done=True))
    return ChatOllama(model="llama3", base_url=server.url, **settings)


def litellm(server, **settings):
    from langchain_litellm import ChatLiteLLM

    return ChatLiteLLM(
        model="openai/gpt-4o-mini", api_base=server.url + "/v1", api_key="dummy", **settings
    )


EVERY_CLIENT = [openai, responses, azure, anthropic, gemini, bedrock, ollama, litellm]


def private(model, **arguments):
    usual = {"keep_retries": False, "require_finish_signal": None, "stream_usage": False}
    return provider_for(model).private_copy(model, **{**usual, **arguments})


def sse(*payloads):
    body = "".join(f"data: {json.dumps(payload)}\n\n" for payload in payloads)
    return Fault.raw(200, body, {"content-type": "text/event-stream"})


def gemini_chunk(text="Hello.", finish="STOP"):
    content = {"role": "model", "parts": [{"text": text}]}
    return {"candidates": [{"content": content, "finishReason": finish}]}


def gemini_reply(request, chunk=None):
    chunk = chunk or gemini_chunk()
    return sse(chunk) if "stream" in request.path else Fault.raw(200, chunk)


def gemini_error(code, status, message, *details):
    error = {"code": code, "status": status, "message": message, "details": list(details)}
    return Fault.raw(code, {"error": error})


def bedrock_error(status, code, message):
    return Fault.raw(status, {"message": message}, {"x-amzn-errortype": code})


def bedrock_event(name, payload, kind="event"):
    """One frame of AWS's binary event stream."""
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    body = json.dumps(payload).encode()
    frame = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    frame += struct.pack(">I", zlib.crc32(frame)) + headers + body
    return frame + struct.pack(">I", zlib.crc32(frame))


BEDROCK_WORD = bedrock_event(
    "contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "Hello."}}
)


def bedrock_reply(request, stop="end_turn"):
    if request.path.endswith("stream"):
        return Fault.raw(200, BEDROCK_WORD + bedrock_event("messageStop", {"stopReason": stop}))
    return Fault.raw(
        200,
        {
            "output": {"message": {"role": "assistant", "content": [{"text": "Hello."}]}},
            "stopReason": stop,
            "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
            "metrics": {"latencyMs": 1},
        },
    )


def ollama_part(text, done=False):
    return {"model": "llama3", "message": {"role": "assistant", "content": text}, "done": done}


def ollama_lines(*parts):
    return Fault.raw(200, "".join(json.dumps(part) + "\n" for part in parts))
