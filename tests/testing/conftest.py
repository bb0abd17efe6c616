import pytest

from langchain_routing.testing import LoopbackProvider


@pytest.fixture
def provider():
    with LoopbackProvider("a") as provider:
        yield provider


@pytest.fixture(params=["chat", "responses", "anthropic"])
def model(request, provider):
    if request.param == "anthropic":
        return provider.anthropic(max_retries=0)
    return provider.openai(max_retries=0, use_responses_api=request.param == "responses")
