import gc
import os

import pytest

from langchain_routing.testing import LoopbackProvider

pytest_plugins = ["tests.redis_server"]

# Without these, LiteLLM and the AWS SDK look things up on the network.
for name in (
    "AWS_EC2_METADATA_DISABLED",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS",
    "LITELLM_LOCAL_BLOG_POSTS",
    "LITELLM_LOCAL_MODEL_COST_MAP",
    "LITELLM_LOCAL_POLICY_TEMPLATES",
    "LITELLM_TELEMETRY_DISABLED",
):
    os.environ[name] = "True"
os.environ["LITELLM_MODE"] = "PRODUCTION"
os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"


def pytest_collection_finish():
    # A full collection over every imported library pauses for longer than some tests' deadlines.
    gc.freeze()


@pytest.fixture
def primary():
    with LoopbackProvider("primary") as provider:
        yield provider


@pytest.fixture
def backup():
    with LoopbackProvider("backup") as provider:
        yield provider
