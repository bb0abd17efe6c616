"""An in-memory model and a recording handler, for what HTTP can't show or script."""

import asyncio
import re
import time
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from pydantic import Field

USAGE = {"input_tokens": 3, "output_tokens": 2, "total_tokens": 5}


class Down(Exception):
    pass


class Scripted(BaseChatModel):
    """Plays `steps`: text is a chunk, a number is a pause in seconds, an exception is raised."""

    steps: list[Any]
    calls: list[Any] = Field(default_factory=list)
    streams_closed: int = 0
    times_closed: int = 0

    @property
    def _llm_type(self):
        return "scripted"

    def close(self):
        self.times_closed += 1

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return self._whole(list(self._stream(messages, stop, **kwargs)))

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        return self._whole([chunk async for chunk in self._astream(messages, stop, **kwargs)])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        try:
            for step in self._play(messages, stop, kwargs):
                if isinstance(step, float):
                    time.sleep(step)
                else:
                    yield step
        finally:
            self.streams_closed += 1

    async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
        try:
            for step in self._play(messages, stop, kwargs):
                if isinstance(step, float):
                    await asyncio.sleep(step)
                else:
                    yield step
        finally:
            self.streams_closed += 1

    def _play(self, messages, stop, options):
        self.calls.append((messages, {**options, "stop": stop} if stop else options))
        for step in self.steps:
            if isinstance(step, BaseException):
                raise step
            yield (
                ChatGenerationChunk(message=AIMessageChunk(step)) if isinstance(step, str) else step
            )
        metadata = {"model_name": self.name}
        last = AIMessageChunk("", usage_metadata=USAGE, response_metadata=metadata)
        yield ChatGenerationChunk(message=last)

    def _whole(self, chunks):
        text = "".join(chunk.text for chunk in chunks)
        reply = AIMessage(text, usage_metadata=USAGE, response_metadata={"model_name": self.name})
        return ChatResult(generations=[ChatGeneration(message=reply)])


def says(text, name=None, after=0.0, **settings):
    steps = ["", *([after] if after else []), *re.findall(r"\s*\S+", text)]
    return Scripted(name=name or text, steps=steps, **settings)


def fails(name="down", error=None, after=()):
    return Scripted(name=name, steps=["", *after, error or Down(name)])


class Recorder(BaseCallbackHandler):
    """A tracer: it sees every run, and shows the caller nothing."""

    run_inline = True

    def __init__(self):
        self.starts, self.tokens, self.ends, self.errors = [], [], [], []

    def on_chat_model_start(self, serialized, messages, **kwargs):
        self.starts.append(kwargs)

    def on_llm_new_token(self, token, **kwargs):
        self.tokens.append(token)

    def on_llm_end(self, response, *, run_id, **kwargs):
        self.ends.append(run_id)

    def on_llm_error(self, error, *, run_id, **kwargs):
        self.errors.append(run_id)

    @property
    def open_runs(self):
        return {start["run_id"] for start in self.starts} - {*self.ends, *self.errors}


def eventually(condition, seconds=5):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()
