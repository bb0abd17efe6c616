"""Routed names in the LiteLLM proxy, under all of its rules."""
