"""The messages that a router makes from its input."""

import os
import subprocess
import sys

import pytest

PRINT_AN_ID_IN_EACH_PROCESS = """
import os
from langchain_routing import RoutingChatModel
from tests.fakes import says

def select(context):
    print(context.messages[0].id, flush=True)
    return says("hello")

child = os.fork()
if child:
    os.waitpid(child, 0)
RoutingChatModel.create(select).invoke("hi")
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_workers_give_their_prompts_different_ids(pytestconfig):
    command = [sys.executable, "-c", PRINT_AN_ID_IN_EACH_PROCESS]
    printed = subprocess.check_output(command, cwd=pytestconfig.rootpath)
    assert len(set(printed.split())) == 2
