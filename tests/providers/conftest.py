import pytest

from langchain_routing.testing import LoopbackProvider


@pytest.fixture
def server():
    with LoopbackProvider("a") as server:
        yield server
