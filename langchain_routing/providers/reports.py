"""What an error says, in a form that is the same for every provider."""

import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from langchain_routing.core.failures import FailureKind

_MAX_CAUSES = 10


@dataclass(frozen=True, slots=True)
class Report:
    """`status` is None for an error inside a 200 reply."""

    status: int | None
    codes: Sequence[object] = ()
    message: str = ""
    retry_after: float | None = None


class Phrase(NamedTuple):
    """A pattern that settles the kind when it occurs in a message with one of these statuses."""

    pattern: str
    kind: FailureKind
    statuses: Collection[int | None] = (400, None)


@dataclass(frozen=True, slots=True)
class Signs:
    """How one provider's failures are known. Gateways relay them, so all hold for every client."""

    # By "package.Class".
    classes: Mapping[str, FailureKind] = field(default_factory=dict)
    # Codes that outrank the status.
    codes: Mapping[str, FailureKind] = field(default_factory=dict)
    # Codes that stand in for the status inside a 200 reply.
    statuses: Mapping[str, int] = field(default_factory=dict)
    phrases: Sequence[Phrase] = ()
    # How the ValueErrors and TypeErrors begin that are no fault of the caller's.
    openings: Mapping[str, FailureKind] = field(default_factory=dict)


# Where a message begins, bare or inside relayed JSON. A phrase that opens a circuit is anchored
# here, so that a provider's echo of one caller's input cannot set it off.
START = r"""(?:^|["']message["']: ?["'])"""


def causes(error: BaseException) -> Iterator[BaseException]:
    """The error, then each that it was raised from."""
    link: BaseException | None = error
    for _ in range(_MAX_CAUSES):
        if link is None:
            return
        yield link
        link = link.__cause__


def error_status(value: object) -> int | None:
    return value if isinstance(value, int) and 300 <= value < 600 else None


def mapping(value: object) -> Mapping[str, Any]:
    """A part of an error's body, which may be anything at all."""
    return value if isinstance(value, Mapping) else {}


def headers_of(error: BaseException) -> Mapping[str, Any]:
    return mapping(getattr(getattr(error, "response", None), "headers", None))


def retry_after(headers: Mapping[str, Any]) -> float | None:
    """The wait in seconds that response headers ask for."""
    if milliseconds := seconds(headers.get("retry-after-ms")):
        return milliseconds / 1000
    value = headers.get("retry-after", "")
    with suppress(ValueError, TypeError, AttributeError):
        return seconds(parsedate_to_datetime(value).timestamp() - time.time())
    return seconds(value)


def seconds(value: Any) -> float | None:
    """A usable wait. Azure sends -1 and 0 when it has no idea."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if 0 < number < math.inf else None
