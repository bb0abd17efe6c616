"""Names the kind of a failure. Codes outrank the status, which limits what a phrase can mean."""

import re

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.messages import BaseMessage

from langchain_routing.core.failures import Failure, FailureKind
from langchain_routing.providers.lineage import lineage
from langchain_routing.providers.registry import PROVIDERS
from langchain_routing.providers.reports import (
    Report,
    Signs,
    causes,
    error_status,
    headers_of,
    retry_after,
)

_CONTROL_FLOW = frozenset({"langgraph.GraphBubbleUp", "concurrent.CancelledError"})
_MAX_MESSAGE = 4000
_COMMON = Signs(
    classes={
        "langchain_core.ContextOverflowError": FailureKind.CONTEXT_OVERFLOW,
        "langchain_core.IncompleteStreamError": FailureKind.OUTAGE,
        "langchain_core.ModelAPIError": FailureKind.OUTAGE,
        "langchain_core.ModelAuthenticationError": FailureKind.AUTH,
        "langchain_core.ModelConnectionError": FailureKind.OUTAGE,
        "langchain_core.ModelInvalidRequestError": FailureKind.BAD_REQUEST,
        "langchain_core.ModelNotFoundError": FailureKind.NOT_FOUND,
        "langchain_core.ModelPermissionDeniedError": FailureKind.AUTH,
        "langchain_core.ModelRateLimitError": FailureKind.RATE_LIMIT,
        "langchain_core.ModelRefusalError": FailureKind.REFUSAL,
        "langchain_core.ModelTimeoutError": FailureKind.TIMEOUT,
        "langchain_core.OutputParserException": FailureKind.BAD_REQUEST,
        "builtins.TimeoutError": FailureKind.TIMEOUT,
        "httpx.TimeoutException": FailureKind.TIMEOUT,
        "httpx2.TimeoutException": FailureKind.TIMEOUT,
        "requests.Timeout": FailureKind.TIMEOUT,
        "urllib3.ReadTimeoutError": FailureKind.TIMEOUT,
        "builtins.OSError": FailureKind.OUTAGE,
        "builtins.UnicodeDecodeError": FailureKind.OUTAGE,
        "json.JSONDecodeError": FailureKind.OUTAGE,
        "builtins.NotImplementedError": FailureKind.BAD_REQUEST,
        "builtins.TypeError": FailureKind.BAD_REQUEST,
        "builtins.ValueError": FailureKind.BAD_REQUEST,
    },
    openings={
        "No generation chunks were returned": FailureKind.OUTAGE,
        "No generations found in": FailureKind.OUTAGE,
    },
)
_BY_STATUS = {
    401: FailureKind.AUTH,
    402: FailureKind.BILLING,
    403: FailureKind.AUTH,
    404: FailureKind.NOT_FOUND,
    408: FailureKind.TIMEOUT,
    409: FailureKind.OUTAGE,
    413: FailureKind.CONTEXT_OVERFLOW,
    424: FailureKind.OUTAGE,
    429: FailureKind.RATE_LIMIT,
    499: FailureKind.OUTAGE,
    504: FailureKind.TIMEOUT,
}
_REFUSAL_REASONS = frozenset({"refusal", "content_filter"}).union(
    *(provider.refusal_reasons for provider in PROVIDERS)
)

_SIGNS = [_COMMON, *(provider.signs for provider in PROVIDERS)]
_CLASSES = {name: kind for signs in _SIGNS for name, kind in signs.classes.items()}
_CODES = {code: kind for signs in _SIGNS for code, kind in signs.codes.items()}
_STATUSES = {code: status for signs in _SIGNS for code, status in signs.statuses.items()}
_OPENINGS = {text: kind for signs in _SIGNS for text, kind in signs.openings.items()}
_PHRASES = list(dict.fromkeys(phrase for signs in _SIGNS for phrase in signs.phrases))


def classify(error: BaseException) -> Failure:
    """What an exception from a model means. An unknown one is an outage."""
    if not isinstance(error, Exception) or not _CONTROL_FLOW.isdisjoint(lineage(error)):
        return Failure(FailureKind.CANCELLED)
    try:
        return _classify(error)
    except Exception:  # Reading an odd error must not hide it behind another.
        return Failure(FailureKind.OUTAGE)


def is_refusal(message: BaseMessage) -> bool:
    """Whether a reply, or the chunk that finishes it, is a safety refusal."""
    metadata = message.response_metadata
    for key in ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason"):
        if isinstance(reason := metadata.get(key), str) and reason in _REFUSAL_REASONS:
            return True
    # Gemini blocks a prompt with no finish reason, and OpenAI declines a schema with "stop".
    feedback = metadata.get("prompt_feedback")
    blocked = isinstance(feedback, dict) and feedback.get("block_reason")
    return bool(blocked or message.additional_kwargs.get("refusal"))


def _classify(error: Exception) -> Failure:
    if isinstance(error, IncompleteStreamError) and error.raw_message:
        return Failure(FailureKind.REFUSAL if is_refusal(error.raw_message) else FailureKind.OUTAGE)
    # What the provider said outranks the class that an integration wrapped it in.
    for link in causes(error):
        if found := _read(link):
            return found if isinstance(found, Failure) else _judge(found, error)
    kinds = (kind for link in causes(error) if (kind := _kind_of_class(link)))
    return Failure(next(kinds, FailureKind.OUTAGE))


def _read(error: BaseException) -> Report | Failure | None:
    for provider in PROVIDERS:
        if found := provider.read_error(error):
            return found
    # Most other SDKs put the status on the error or on its response.
    holder = error if hasattr(error, "status_code") else getattr(error, "response", None)
    if status := error_status(getattr(holder, "status_code", None)):
        return Report(status, (), str(error), retry_after(headers_of(error)))
    return None


def _judge(report: Report, error: Exception) -> Failure:
    codes = [code for code in report.codes if isinstance(code, str)]
    status = report.status or next((_STATUSES[code] for code in codes if code in _STATUSES), None)
    kind = next((_CODES[code] for code in codes if code in _CODES), None)
    kind = (
        kind or _kind_of_message(report.message[:_MAX_MESSAGE], status) or _kind_of_status(status)
    )
    if kind is FailureKind.BAD_REQUEST and _kind_of_class(error) is FailureKind.CONTEXT_OVERFLOW:
        kind = FailureKind.CONTEXT_OVERFLOW
    return Failure(kind, report.retry_after, report.status)


def _kind_of_message(message: str, status: int | None) -> FailureKind | None:
    for pattern, kind, statuses in _PHRASES:
        if status in statuses and re.search(pattern, message, re.IGNORECASE):
            return kind
    return None


def _kind_of_status(status: int | None) -> FailureKind:
    if status is None or not 400 <= status < 500:
        return _BY_STATUS.get(status or 0, FailureKind.OUTAGE)
    return _BY_STATUS.get(status, FailureKind.BAD_REQUEST)


def _kind_of_class(error: BaseException) -> FailureKind | None:
    if type(error) in (ValueError, TypeError):
        text = str(error)
        return next(
            (kind for opening, kind in _OPENINGS.items() if text.startswith(opening)),
            FailureKind.BAD_REQUEST,
        )
    # These two are so general that any other known class of the error says more.
    names = sorted(lineage(error), key=("builtins.ValueError", "builtins.TypeError").__contains__)
    return next((_CLASSES[name] for name in names if name in _CLASSES), None)
