"""Optional dependencies, imported on first use."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an error that gives the command to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs the {error.name!r} package. "
            f'Install it with: pip install "langchain-routing[{extra}]"'
        ) from error
