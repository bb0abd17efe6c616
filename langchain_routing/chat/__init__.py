"""The LangChain adapter: routers as chat models."""
