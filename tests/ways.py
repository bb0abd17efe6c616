"""Every way to call a model, behind one signature, so that one test covers them all."""

import asyncio
import threading
from dataclasses import dataclass, field

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage

from langchain_routing import AttemptCallbackHandler

# One loop for all calls, as in a server: an SDK's pooled connections belong to their loop.
_LOOP = asyncio.new_event_loop()
threading.Thread(target=_LOOP.run_forever, daemon=True).start()


def wait_for(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, _LOOP).result()


@dataclass
class Seen:
    """What the caller got."""

    text: str = ""
    reply: AIMessage | None = None
    error: Exception | None = None
    attempts: list = field(default_factory=list)

    def add(self, chunk):
        self.text += chunk.text
        self.reply = chunk if self.reply is None else self.reply + chunk

    @property
    def record(self):
        return self.reply.response_metadata["routing"]

    @property
    def trail(self):
        return [(attempt.route, attempt.kind or attempt.outcome) for attempt in self.attempts]


def ask(way, model, input="hi", config=None, **options):
    seen, handler, config = Seen(), AttemptCallbackHandler(), dict(config or {})
    config["callbacks"] = [handler, *config.get("callbacks", ())]
    try:
        if running := way(model, input, config, options, seen):
            wait_for(running)
    except Exception as error:
        seen.error = error
    seen.attempts = handler.attempts
    return seen


def invoke(model, input, config, options, seen):
    seen.add(model.invoke(input, config, **options))


async def ainvoke(model, input, config, options, seen):
    seen.add(await model.ainvoke(input, config, **options))


def batch(model, input, config, options, seen):
    seen.add(model.batch([input], config, **options)[0])


async def abatch(model, input, config, options, seen):
    seen.add((await model.abatch([input], config, **options))[0])


def stream(model, input, config, options, seen):
    for chunk in model.stream(input, config, **options):
        seen.add(chunk)


async def astream(model, input, config, options, seen):
    async for chunk in model.astream(input, config, **options):
        seen.add(chunk)


def agent(model, input, config, options, seen):
    for part in create_agent(model).stream({"messages": input}, config, stream_mode=_MODES):
        _take(part, seen)


async def aagent(model, input, config, options, seen):
    async for part in create_agent(model).astream({"messages": input}, config, stream_mode=_MODES):
        _take(part, seen)


def agent_v3(model, input, config, options, seen):
    run = create_agent(model).stream_events({"messages": input}, config, version="v3")
    for message in run.messages:
        for text in message.text:
            seen.text += text
        assert message.output is not None
    seen.reply = run.output["messages"][-1]


async def aagent_v3(model, input, config, options, seen):
    run = await create_agent(model).astream_events({"messages": input}, config, version="v3")
    async for message in run.messages:
        async for text in message.text:
            seen.text += text
        assert await message.output is not None
    seen.reply = (await run.output())["messages"][-1]


async def events(model, input, config, options, seen):
    open_runs = set()
    async for event in model.astream_events(input, config, **options):
        if event["event"] == "on_chat_model_start":
            open_runs.add(event["run_id"])
        elif event["event"] == "on_chat_model_end":
            open_runs.remove(event["run_id"])
        elif event["event"] == "on_chat_model_stream":
            seen.text += event["data"]["chunk"].text
    assert not open_runs
    seen.reply = event["data"]["output"]


def v3(model, input, config, options, seen):
    message = model.stream_events(input, config, version="v3", **options)
    for text in message.text:
        seen.text += text
    seen.reply = message.output


async def av3(model, input, config, options, seen):
    message = await model.astream_events(input, config, version="v3", **options)
    async for text in message.text:
        seen.text += text
    seen.reply = await message.output


_MODES = ["messages", "values"]


def _take(part, seen):
    mode, data = part
    if mode == "messages":
        seen.text += data[0].text
    else:
        seen.reply = data["messages"][-1]


WHOLE = [invoke, ainvoke, batch, abatch]
DIRECT = [*WHOLE, stream, astream]
STREAMED = [stream, astream, agent, aagent, agent_v3, aagent_v3, events, v3, av3]
EVERY = [*WHOLE, *STREAMED]
MAIN = [invoke, ainvoke, stream, astream, agent, aagent]


def each(ways):
    return pytest.mark.parametrize("way", ways, ids=[way.__name__ for way in ways])
