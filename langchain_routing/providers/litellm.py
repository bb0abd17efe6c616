"""LiteLLM: its exceptions, from a Router or from ChatLiteLLM, and that chat model."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing, nullcontext
from typing import Any

from langchain_core.exceptions import IncompleteStreamError

from langchain_routing.core.failures import Failure, FailureKind
from langchain_routing.providers import openai, private
from langchain_routing.providers.history import CACHE_MARKERS
from langchain_routing.providers.known import KnownProvider, names
from langchain_routing.providers.lineage import lineage
from langchain_routing.providers.reports import (
    Report,
    error_status,
    headers_of,
    mapping,
    retry_after,
    seconds,
)

# Classes that say more than their status does.
_KINDS = {
    "litellm.Timeout": FailureKind.TIMEOUT,
    "litellm.ContextWindowExceededError": FailureKind.CONTEXT_OVERFLOW,
    "litellm.ContentPolicyViolationError": FailureKind.REFUSAL,
    "litellm.GuardrailRaisedException": FailureKind.REFUSAL,
    "litellm.BlockedPiiEntityError": FailureKind.REFUSAL,
    "litellm.RejectedRequestError": FailureKind.REFUSAL,
    "litellm.PaymentRequiredError": FailureKind.BILLING,
    "litellm.RouterRateLimitError": FailureKind.RATE_LIMIT,
    "litellm.RouterRateLimitErrorBasic": FailureKind.RATE_LIMIT,
    "litellm.JSONSchemaValidationError": FailureKind.BAD_REQUEST,
    "litellm.RequestOverDeploymentTpmError": FailureKind.BAD_REQUEST,
    # The caller's own budget or key, which says nothing about the route.
    "litellm.BudgetExceededError": FailureKind.FORBIDDEN,
    "litellm.CallerCredentialAuthenticationError": FailureKind.FORBIDDEN,
    "litellm.CallerCredentialRateLimitError": FailureKind.FORBIDDEN,
    # Guardrails steer the proxy with these.
    "litellm.ModifyResponseException": FailureKind.CANCELLED,
    "litellm.SensitiveDataRouteException": FailureKind.CANCELLED,
}
_CODE = re.compile(r"""["'](?:code|type|reason|error_code)["']: ?["'](\w+)["']""")
_MAX_DEPTH = 10
_SDK_RETRIES = 2
_RECEIVED_FINISH = (
    "received_finish_reason",
    "intermittent_finish_reason",
    "received_any_finish_reason",
)


class LiteLLM(KnownProvider):
    model_class = "langchain_litellm.ChatLiteLLM"
    options = openai.OpenAI.options - names("stream_usage") | names(
        "allowed_openai_params drop_params max_retries num_retries thinking top_k"
    )
    authors = names("litellm")
    reasoning_blocks = names("thinking redacted_thinking")
    cache_markers = CACHE_MARKERS - {"cachePoint"}
    call_id = r"[a-zA-Z0-9_-]{1,40}"

    def make_safe(self) -> None:
        private.disarm_litellm_finaliser()

    def read_error(self, error: Any) -> Report | Failure | None:
        if not any(name.startswith("litellm.") for name in lineage(error)):
            return None
        if "litellm.MidStreamFallbackError" in lineage(error):
            error = error.original_exception or error
        status = error_status(getattr(error, "status_code", None))
        headers = mapping(getattr(error, "litellm_response_headers", None)) or headers_of(error)
        hint = seconds(getattr(error, "cooldown_time", None)) or retry_after(headers)
        if kind := next((_KINDS[name] for name in lineage(error) if name in _KINDS), None):
            return Failure(kind, hint, status)
        return Report(status, _provider_codes(error), str(error), hint)

    def retry_budget(self, model: Any) -> int:
        settings = model.model_kwargs
        inside = settings.get("num_retries", settings.get("max_retries", _SDK_RETRIES))
        return max(int(model.max_retries) - 1, inside or 0)

    def _prepare(self, copy: Any, *, keep_retries: bool, stream_usage: bool) -> None:
        if not keep_retries:
            copy.max_retries = 1  # It counts attempts.
            copy.model_kwargs = {**copy.model_kwargs, "max_retries": 0, "num_retries": 0}
        copy.client = _CheckedClient(copy.client, copy.require_finish_signal)

    def _spell_choice(self, choice: Any) -> Any:
        return openai.spell_choice(choice)


class _CheckedClient:
    """LiteLLM as ChatLiteLLM calls it, with streams that close and that fail when cut."""

    def __init__(self, client: Any, cuts_fail: bool) -> None:
        self._client = client
        self._cuts_fail = cuts_fail

    def completion(self, **request: Any) -> Any:
        reply = self._client.completion(**request)
        return self._checked(reply) if _is_stream(reply) else reply

    async def acompletion(self, **request: Any) -> Any:
        reply = await self._client.acompletion(**request)
        return self._achecked(reply) if _is_stream(reply) else reply

    def _checked(self, stream: Any) -> Iterator[Any]:
        # Older releases of LiteLLM can only close an async stream.
        with closing(stream) if hasattr(stream, "close") else nullcontext():
            for chunk in stream:
                self._check(stream, chunk)
                yield chunk

    async def _achecked(self, stream: Any) -> AsyncIterator[Any]:
        async with aclosing(stream):
            async for chunk in stream:
                self._check(stream, chunk)
                yield chunk

    def _check(self, stream: Any, chunk: Any) -> None:
        """LiteLLM makes up a "stop" for an empty stream, and older releases for a cut one too."""
        finished = self._cuts_fail and any(choice.finish_reason for choice in chunk.choices)
        if finished and not any(getattr(stream, name, None) for name in _RECEIVED_FINISH):
            raise IncompleteStreamError("The stream ended without a finish reason.")


def _is_stream(reply: object) -> bool:
    return "litellm.CustomStreamWrapper" in lineage(reply)


def _provider_codes(error: BaseException) -> list[object]:
    """LiteLLM keeps a provider's code in its text, or in the error that it was handling."""
    # On the Responses API, it is in the error's own body.
    if (code := mapping(getattr(error, "body", None)).get("code")) in tuple(
        openai.OpenAI.signs.codes
    ):
        return [code]
    link: BaseException | None = error
    for _ in range(_MAX_DEPTH):
        if link is None:
            break
        if lineage(link)[0].startswith("openai.") and (body := getattr(link, "body", None)):
            return list(openai.read_body(body, None, "", None).codes)
        link = link.__cause__ or link.__context__
    return _CODE.findall(str(error))
