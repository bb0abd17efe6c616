import io
import sys
from textwrap import dedent
from typing import NamedTuple

import pytest

from langchain_routing.cli import main
from langchain_routing.testing import LoopbackProvider


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch):
    """Run the command in this process, 80 columns wide and with no provider's key."""
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "FORCE_COLOR", "no_proxy"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    monkeypatch.setenv("COLUMNS", "80")

    def command(*argv, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            code = main(argv)
        except SystemExit as exit:
            code = exit.code
        return Result(code, *capsys.readouterr())

    return command


@pytest.fixture
def config(tmp_path):
    def config(text):
        (path := tmp_path / "router.yaml").write_text(dedent(text))
        return f"--config={path}"

    return config


@pytest.fixture
def provider():
    with LoopbackProvider("a") as provider:
        yield provider


@pytest.fixture
def two_routes(config, provider):
    client = f"{{base_url: '{provider.url}/v1', api_key: loopback, max_retries: 0}}"
    return config(f"""
        routes:
          - {{name: first, model: openai:gpt-4o, client: {client}}}
          - {{name: second, model: openai:gpt-4o-mini, client: {client}}}
        """)
