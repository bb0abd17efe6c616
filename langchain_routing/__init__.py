"""Routing and failover for LangChain chat models."""
