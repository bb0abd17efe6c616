"""The providers that are known by name."""

from langchain_core.language_models import BaseChatModel

from langchain_routing.providers.anthropic import Anthropic
from langchain_routing.providers.base import Provider
from langchain_routing.providers.bedrock import Bedrock, BedrockInvoke
from langchain_routing.providers.gemini import Gemini
from langchain_routing.providers.lineage import lineage
from langchain_routing.providers.litellm import LiteLLM
from langchain_routing.providers.ollama import Ollama
from langchain_routing.providers.openai import Azure, OpenAI

# LiteLLM's exceptions extend OpenAI's, so it reads them first.
PROVIDERS = (
    LiteLLM(),
    OpenAI(),
    Azure(),
    Anthropic(),
    Gemini(),
    Bedrock(),
    BedrockInvoke(),
    Ollama(),
)

_BY_CLASS: dict[str, Provider] = {provider.model_class: provider for provider in PROVIDERS}
_UNKNOWN = Provider()


def provider_for(model: BaseChatModel) -> Provider:
    """The provider of the model's class or of its nearest known base."""
    for name in lineage(model):
        if name in _BY_CLASS:
            return _BY_CLASS[name]
    return _UNKNOWN
