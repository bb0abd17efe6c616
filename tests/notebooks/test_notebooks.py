import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=[path.stem for path in NOTEBOOKS])

IN_A_RUNNING_LOOP = """
import asyncio
from langchain_routing import AttemptCallbackHandler, OrderedFailoverChatModel, RoutingChatModel
from tests.display.samples import semantic
from tests.fakes import fails, says

assert asyncio.get_running_loop().is_running()
routes = [fails(), says("slow", after=5.0), says("up")]
# On a cold kernel even the first route is slow enough to use up a hedge.
inner = OrderedFailoverChatModel(routes, hedge_after=0.05, hedge_budget=1)
heard = []

async def select(context):
    await asyncio.sleep(0)
    return inner

async def sink(attempt):
    await asyncio.sleep(0)
    heard.append(attempt.route)

with RoutingChatModel.create(select) as router:
    config = {"callbacks": [AttemptCallbackHandler(sink)]}
    print("".join(chunk.text for chunk in router.stream("hi", config)), heard[:3])
by_meaning = semantic({"code": ["fix bug"], "poem": ["write poem"]})
replies = by_meaning.batch(["fix", "write"])
print(by_meaning.explain("fix").route, by_meaning.invoke("fix").text, len(replies))
"""


def run(notebook, folder):
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": folder}}).execute()
    return outputs_of(notebook)


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def pictures(outputs):
    return sum("image/png" in output.get("data", ()) for output in outputs)


def test_there_are_four():
    assert len(NOTEBOOKS) >= 4


@each_notebook
def test_it_runs_from_the_top_with_no_key(path, tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    notebook = nbformat.read(path, 4)
    committed = pictures(outputs_of(notebook))
    outputs = run(notebook, tmp_path)
    # An error in a display is an output, and does not fail its cell.
    assert [output for output in outputs if output.output_type == "error"] == []
    assert pictures(outputs) == committed >= 2


@each_notebook
def test_it_is_committed_small_and_without_local_paths(path):
    assert path.stat().st_size < 300_000
    outputs = outputs_of(nbformat.read(path, 4))
    for output in outputs:
        output.get("data", {}).pop("image/png", None)
    assert not re.search(r"site-packages|/(tmp|home|Users|root|work)/", json.dumps(outputs))


@each_notebook
def test_one_cell_switches_to_real_providers(path):
    (switch,) = [cell for cell in nbformat.read(path, 4).cells if "REAL" in cell.source]
    assert "REAL = False" in switch.source


def test_sync_calls_work_inside_a_kernels_running_loop():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(IN_A_RUNNING_LOOP)])
    printed = "".join(output.text for output in run(notebook, Path(__file__).parents[2]))
    assert printed == "up ['down', 'slow', 'up']\ncode up 2\n"
