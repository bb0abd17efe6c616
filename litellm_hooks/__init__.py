"""Routing and failover for LiteLLM's Router and proxy."""

from langchain_routing.core.extras import require

require("litellm", "litellm")

from litellm_hooks.embeddings import RouterEmbeddings  # noqa: E402
from litellm_hooks.installation import Installation, install  # noqa: E402

__all__ = ["Installation", "RouterEmbeddings", "install"]
