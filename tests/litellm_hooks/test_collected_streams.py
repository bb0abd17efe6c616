"""Python 3.11 can crash if a finaliser writes to the context during another `ContextVar.set`."""

import subprocess
import sys
from importlib.util import find_spec

import litellm
import pytest
from litellm._logging import trace_id_var

from tests.litellm_hooks.rig import one_loop

HELLO = {"model": "openai/gpt-4o-mini", "messages": [{"role": "user", "content": "hi"}]}
PRINT_WHAT_A_COLLECTION_WRITES = f"""
import gc
from contextvars import Context
import litellm

def read_and_close(stream):
    try:
        yield from stream
    finally:
        stream.close()

def abandon_stream():
    cycle = [read_and_close(litellm.completion(**{HELLO}, mock_response="a b", stream=True))]
    next(cycle[0])
    cycle.append(cycle)

gc.disable()
Context().run(abandon_stream)
(context := Context()).run(gc.collect)
print([variable.name for variable in context])
"""
AS_A_ROUTE = """
from langchain_litellm import ChatLiteLLM
from langchain_routing import RoutingChatModel

model = ChatLiteLLM(model="openai/gpt-4o-mini", model_kwargs={"mock_response": "hello"})
RoutingChatModel.create(lambda context: model).invoke("hi")
"""
needs_chat_model = pytest.mark.skipif(not find_spec("langchain_litellm"), reason="no ChatLiteLLM")


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="it collects only between bytecodes")
@pytest.mark.parametrize(
    "set_up",
    ["import litellm_hooks", pytest.param(AS_A_ROUTE, marks=needs_chat_model)],
    ids=["hooks", "route"],
)
def test_collecting_a_stream_leaves_the_context_alone(set_up):
    command = [sys.executable, "-c", set_up + PRINT_WHAT_A_COLLECTION_WRITES]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == ["[]"], done.stderr


@one_loop
async def test_litellm_still_restores_log_ids_that_did_change(monkeypatch):
    monkeypatch.setattr(litellm, "request_correlation_in_logs", True)
    request = {"mock_response": "a b", "stream": True, "litellm_trace_id": "traced"}
    stream = await litellm.acompletion(**HELLO, **request)
    assert trace_id_var.get() == "traced"
    await stream.aclose()
    assert trace_id_var.get() == ""
