import os

import pytest

from langchain_routing.testing import LoopbackProvider

# Keep boto and LiteLLM off the network. LiteLLM reads these when it is imported.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["LITELLM_MODE"] = "PRODUCTION"
os.environ["LITELLM_TELEMETRY_DISABLED"] = "True"
for data in (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
):
    os.environ[f"LITELLM_LOCAL_{data}"] = "True"


@pytest.fixture
def server():
    with LoopbackProvider("a") as server:
        yield server
