"""LiteLLM, set up to stay off the network."""

import os
from typing import Any

from langchain_routing.testing import LoopbackProvider

for _data in (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
):
    os.environ[f"LITELLM_LOCAL_{_data}"] = "True"
os.environ.update(
    LITELLM_TELEMETRY_DISABLED="True", LITELLM_MODE="PRODUCTION", LITELLM_LOG="CRITICAL"
)


def litellm_router(primary: LoopbackProvider, backup: LoopbackProvider, **settings: Any) -> Any:
    """Return a Router whose group "primary" falls back on its group "backup"."""
    import litellm

    litellm.suppress_debug_info = True
    deployments = {
        "primary": {"model": "openai/gpt-4o-mini", "api_base": f"{primary.url}/v1"},
        "backup": {"model": "anthropic/claude-sonnet-4-5", "api_base": backup.url},
    }
    model_list = [
        {"model_name": group, "litellm_params": {**params, "api_key": "loopback"}}
        for group, params in deployments.items()
    ]
    return litellm.Router(model_list=model_list, fallbacks=[{"primary": ["backup"]}], **settings)
