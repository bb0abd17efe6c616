"""Reads a class's settings from its own declaration, so that none is listed twice."""

import inspect
from collections.abc import Collection, Mapping
from functools import reduce
from operator import or_
from types import GenericAlias, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from langchain_routing.config.entry import Entry

T = TypeVar("T")


def parameters(cls: Any) -> dict[str, Any]:
    """Return the type of each keyword that `cls` names."""
    if issubclass(cls, BaseModel):
        return {
            name: Annotated[field.annotation, None, *field.metadata]
            for name, field in cls.model_fields.items()
        }
    hints = get_type_hints(cls.__init__, include_extras=True)
    return {
        name: _with_lists(hints.get(name, Any))
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def read_keywords(entries: Mapping[str, Entry], types: Mapping[str, Any]) -> dict[str, Any]:
    """Read each entry as the type of its key."""
    return {name: entry.read(types[name]) for name, entry in entries.items()}


def construct(cls: type[T], entry: Entry) -> T:
    """Build `cls` from its settings. Anything but a mapping is its first argument."""
    types = parameters(cls)
    if entry.is_mapping or entry.is_null or not types:
        entries = entry.mapping(types)
    else:
        entries = {next(iter(types)): entry}
    with entry.blamed():
        return cls(**read_keywords(entries, types))


def _with_lists(annotation: Any) -> Any:
    """Put `list` in place of `Collection`, which pydantic can't fill from data."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return reduce(or_, map(_with_lists, arguments))
    return GenericAlias(list, arguments) if origin is Collection else annotation
