"""One YAML description of a router, for LangChain and for LiteLLM."""

from langchain_routing.config.description import (
    RouterDescription,
    parse_description,
    read_description,
)
from langchain_routing.config.errors import ConfigError

__all__ = ["ConfigError", "RouterDescription", "parse_description", "read_description"]
