from textwrap import dedent

import pytest

from langchain_routing.testing import LoopbackProvider


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "router.yaml"
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
        return path

    return write


@pytest.fixture
def provider(monkeypatch):
    """A loopback provider, which is where a bare model string leads too."""
    with LoopbackProvider("a") as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
        monkeypatch.setenv("OPENAI_API_KEY", "loopback")
        monkeypatch.setenv("ANTHROPIC_API_KEY", "loopback")
        yield provider
