import pytest

from langchain_routing import LocalEmbeddings
from langchain_routing.testing import LoopbackProvider


@pytest.fixture(scope="session")
def local():
    return LocalEmbeddings(threads=1)


@pytest.fixture
def provider():
    with LoopbackProvider() as provider:
        yield provider
