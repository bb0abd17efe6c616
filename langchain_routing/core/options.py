"""Copies of a caller's keyword arguments."""

from collections.abc import Mapping
from typing import Any


def copy_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Copy plain dicts and lists at any depth. Clients, schemas and tools stay shared."""
    return {key: _copy(value) for key, value in options.items()}


def _copy(value: Any) -> Any:
    if type(value) is dict:
        return copy_options(value)
    if type(value) is list:
        return [_copy(item) for item in value]
    return value
