"""semantic-router, which pins an older `openai` and so gets an environment of its own."""

import json
import subprocess
import sys
import venv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
ENVIRONMENT = HERE.parents[1] / ".venv-semantic-router"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
REQUIREMENTS = ["semantic-router[fastembed]==1.1.*", "onnx", "safetensors"]

Peer = Callable[..., Any]


def set_up() -> None:
    done = ENVIRONMENT / "installed"
    if not done.exists():
        print(f"Installing semantic-router in {ENVIRONMENT.name}", file=sys.stderr)
        venv.create(ENVIRONMENT, with_pip=True, clear=True)
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *REQUIREMENTS], check=True)
        done.touch()


def export_onnx(repository: str, folder: Path) -> Path:
    if not (folder / "model.onnx").exists():
        subprocess.run([PYTHON, HERE / "export_bert.py", repository, folder], check=True)
    return folder


@contextmanager
def running() -> Iterator[Peer]:
    """Yield a function that calls the worker's function of a given name."""
    command = [PYTHON, HERE / "peer_worker.py"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as worker:

        def ask(action: str, **arguments: Any) -> Any:
            print(json.dumps([action, arguments]), file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())

        yield ask
