"""Policies narrow or reorder a request's routes. They apply from left to right."""

from langchain_routing.policies.base import Policy

__all__ = ["Policy"]
