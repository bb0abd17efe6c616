"""Each provider's oddities, one file to a provider. No provider's package is imported."""

from langchain_routing.providers.base import Provider
from langchain_routing.providers.classification import classify, is_refusal
from langchain_routing.providers.registry import provider_for

__all__ = ["Provider", "classify", "is_refusal", "provider_for"]
