"""Attempts as flat rows, whether they come from a handler or from routing records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_routing.core.attempt import FailoverAttempt
from langchain_routing.core.nesting import inner_router, routes_of
from langchain_routing.core.records import RECORD_KEY

Row = dict[str, Any]
NESTING = " › "
COLUMNS = (
    *("route", "model", "outcome", "kind", "error", "status", "started_at", "duration"),
    *("time_to_first_update", "output_committed", "hedge", "is_router"),
    *("input_tokens", "output_tokens"),
)


def rows_of(source: Any) -> list[Row]:
    """Return a row for each attempt, in the order of their starts."""
    attempts: list[FailoverAttempt] = []
    rows: list[Row] = []
    for each in _flattened(source):
        if isinstance(each, FailoverAttempt):
            attempts.append(each)
        else:
            rows += _from_record(each)
    rows += _from_attempts(attempts)
    return sorted(rows, key=lambda row: row["started_at"])


def _flattened(source: Any) -> Iterator[Any]:
    if isinstance(source, FailoverAttempt):
        yield source
    elif isinstance(source, BaseMessage):
        # A conversation also holds messages that no router gave.
        if record := source.response_metadata.get(RECORD_KEY):
            yield record
    elif isinstance(source, Mapping) and "attempts" in source:
        yield source
    elif hasattr(source, "attempts"):
        yield from source.attempts
    elif isinstance(source, Iterable) and not isinstance(source, str | bytes | Mapping):
        for each in source:
            yield from _flattened(each)
    else:
        raise TypeError(
            "Give an AttemptCallbackHandler, attempts, replies or routing records; "
            f"got {type(source).__name__}."
        )


def _from_record(record: Mapping[str, Any], prefix: str = "") -> Iterator[Row]:
    inner = record.get("inner")
    for attempt in record["attempts"]:
        is_router = bool(inner) and attempt["route"] == record["route"]
        yield _row(attempt, prefix + attempt["route"], is_router)
    if inner:
        yield from _from_record(inner, f"{prefix}{record['route']}{NESTING}")


def _from_attempts(attempts: list[FailoverAttempt]) -> Iterator[Row]:
    """A handler hears nested routers' attempts side by side, so each one's parent is looked up."""
    by_router: dict[int, list[FailoverAttempt]] = defaultdict(list)
    for attempt in attempts:
        if inner_router(attempt.model) is not None:
            by_router[id(attempt.model)].append(attempt)
    owners: dict[tuple[str, int], list[FailoverAttempt]] = defaultdict(list)
    for outer in by_router.values():
        for route in routes_of(inner_router(outer[0].model)):
            owners[route.name, id(route.model)] += outer

    def path(attempt: FailoverAttempt) -> str:
        for outer in owners.get((attempt.route, id(attempt.model)), ()):
            # A start is worked out from two clocks, so an inner one can seem to come just first.
            if -attempt.duration / 2 <= attempt.started_at - outer.started_at <= outer.duration:
                return f"{path(outer)}{NESTING}{attempt.route}"
        return attempt.route

    for attempt in attempts:
        yield _row(attempt.to_dict(), path(attempt), id(attempt.model) in by_router)


def _row(attempt: Mapping[str, Any], path: str, is_router: bool) -> Row:
    facts = {**(attempt.get("usage") or {}), **attempt, "route": path, "is_router": is_router}
    return {column: facts.get(column) for column in COLUMNS}
