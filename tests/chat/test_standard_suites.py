"""LangChain's standard suites, for each concrete class, over a failing primary where it fits."""

import pytest
from langchain_openai import OpenAIEmbeddings
from langchain_tests.integration_tests import ChatModelIntegrationTests
from langchain_tests.unit_tests import ChatModelUnitTests

from langchain_routing import (
    CascadeChatModel,
    EnsembleChatModel,
    OrderedFailoverChatModel,
    Route,
    RoutingChatModel,
    SemanticRoutingChatModel,
    checks,
)
from langchain_routing.testing import Fault, LoopbackProvider


@pytest.fixture(scope="module")
def providers():
    with LoopbackProvider("up") as up, LoopbackProvider("down", Fault.status(500)) as down:
        yield up, down


class OverLoopback:
    @pytest.fixture(autouse=True)
    def _clients(self, providers, request):
        up, down = providers
        self.openai, self.anthropic = up.openai(stream_usage=True), up.anthropic()
        self.up = up
        # The structured-output tests count model runs, and a failed attempt is one.
        self.failing = [] if "structured_output" in request.node.name else [down.anthropic()]

    @property
    def standard_chat_model_params(self):
        return {"temperature": 0, "max_tokens": 100, "stop": []}

    @property
    def supports_model_override(self):
        return True

    @property
    def model_override_value(self):
        return "gpt-4o"


class Plain(OverLoopback):
    chat_model_class = RoutingChatModel

    @property
    def chat_model_params(self):
        return {"routes": [self.openai], "selector": lambda _: self.openai}


class Ordered(OverLoopback):
    chat_model_class = OrderedFailoverChatModel

    @property
    def chat_model_params(self):
        return {"routes": [*self.failing, self.openai]}


class Semantic(OverLoopback):
    chat_model_class = SemanticRoutingChatModel

    @property
    def chat_model_params(self):
        embeddings = OpenAIEmbeddings(
            base_url=f"{self.up.url}/v1", api_key="k", check_embedding_ctx_length=False
        )
        routes = [Route("code", self.openai, examples=["write code"])]
        return {"routes": routes, "default": self.openai, "embeddings": embeddings}


class Cascade(OverLoopback):
    chat_model_class = CascadeChatModel

    @property
    def chat_model_params(self):
        return {"routes": [*self.failing, self.openai], "accept": checks.not_truncated}


class Ensemble(OverLoopback):
    chat_model_class = EnsembleChatModel

    @property
    def chat_model_params(self):
        return {"routes": [self.openai]}


for router in (Plain, Ordered, Semantic, Cascade, Ensemble):
    for kind, suite in (("Unit", ChatModelUnitTests), ("Integration", ChatModelIntegrationTests)):
        name = f"Test{router.__name__}{kind}"
        globals()[name] = type(name, (router, suite), {})
del suite
