"""Anthropic, directly or through a cloud."""

import os
from dataclasses import replace
from typing import Any, ClassVar

from langchain_routing.core.failures import FailureKind
from langchain_routing.providers import private
from langchain_routing.providers.base import Options
from langchain_routing.providers.history import HistoryRules
from langchain_routing.providers.http import guarded_http_client
from langchain_routing.providers.known import (
    SAMPLING,
    KnownProvider,
    has_fixed_sampling,
    names,
    without,
)
from langchain_routing.providers.lineage import lineage
from langchain_routing.providers.reports import (
    START,
    Phrase,
    Report,
    Signs,
    error_status,
    headers_of,
    mapping,
    retry_after,
)
from langchain_routing.providers.tool_choice import is_name

_SIGNS = Signs(
    classes={
        "anthropic.APITimeoutError": FailureKind.TIMEOUT,
        "anthropic.APIConnectionError": FailureKind.OUTAGE,
    },
    codes={
        "billing_error": FailureKind.BILLING,
        "enforced_spend_limit_reached": FailureKind.BILLING,
        "request_too_large": FailureKind.CONTEXT_OVERFLOW,
    },
    statuses={
        "authentication_error": 401,
        "permission_error": 403,
        "not_found_error": 404,
        "rate_limit_error": 429,
        "api_error": 500,
        "timeout_error": 504,
        "overloaded_error": 529,
    },
    phrases=(
        Phrase(
            START + r"(your credit balance is too low|you have reached your .*(usage|spend) limit)",
            FailureKind.BILLING,
        ),
        Phrase(START + r"this organization has been disabled", FailureKind.AUTH),
        Phrase(r"prompt is too long|exceed context limit", FailureKind.CONTEXT_OVERFLOW),
        Phrase(r"blocked by content filtering", FailureKind.REFUSAL),
    ),
    openings={"Anthropic authentication failed": FailureKind.AUTH},
)


def spell_choice(choice: Any) -> Any:
    """Always a dict: the integration takes any other word for a tool's name."""
    if is_name(choice):
        return {"type": "tool", "name": choice}
    return {"type": choice} if isinstance(choice, str) else choice


class Anthropic(KnownProvider):
    model_class = "langchain_anthropic.ChatAnthropic"
    signs = _SIGNS
    options = names(
        "betas cache_control container context_management effort extra_body extra_headers"
        " extra_query inference_geo max_tokens mcp_servers metadata output_config output_format"
        " parallel_tool_calls reasoning_effort service_tier speed stop strict system temperature"
        " thinking timeout top_k top_p user_profile_id"
    )
    option_checks: ClassVar = {
        "context_management": lambda value: not isinstance(value, list),
        "metadata": lambda value: mapping(value).keys() <= {"user_id"},
        "reasoning_effort": lambda value: value not in ("none", "minimal"),
        "service_tier": lambda value: value in ("auto", "standard_only"),
    }
    authors = names("anthropic")
    reasoning_blocks = names("thinking redacted_thinking")
    cache_markers = names("cache_control")
    call_id = r"[a-zA-Z0-9_-]+"

    def read_error(self, error: Any) -> Report | None:
        if "anthropic.APIStatusError" not in lineage(error):
            return None
        fields = mapping(mapping(error.body).get("error"))
        codes = (mapping(fields.get("details")).get("error_code"), fields.get("code"))
        return Report(
            error_status(error.status_code),
            (*codes, fields.get("type")),
            str(fields.get("message") or error),
            retry_after(headers_of(error)),
        )

    def retry_budget(self, model: Any) -> int:
        retries = getattr(model.client or model.async_client or model, "max_retries", 0)
        return retries if isinstance(retries, int) else 0

    def _prepare(self, copy: Any, *, keep_retries: bool, stream_usage: bool) -> None:
        from anthropic import DEFAULT_TIMEOUT, Timeout

        # Given exactly its default, the SDK refuses a large `max_tokens` unless it is streamed.
        usual = Timeout(**{**DEFAULT_TIMEOUT.as_dict(), "pool": 601.0})

        def adjusted(client: Any) -> Any:
            if "anthropic.BaseClient" not in lineage(client):
                return client
            retries = client.max_retries if keep_retries else 0
            timeout = usual if client.timeout is None else client.timeout
            http_client = guarded_http_client(client)
            return client.with_options(
                max_retries=retries, timeout=timeout, http_client=http_client
            )

        private.replace_clients(copy, adjusted)
        copy.stream_usage = copy.stream_usage or stream_usage
        if not (
            "stream_chunk_timeout" in copy.model_fields_set
            or "LANGCHAIN_ANTHROPIC_STREAM_CHUNK_TIMEOUT_S" in os.environ
        ):
            # Pings reset it, so it adds nothing to the read timeout but an earlier cut.
            copy.stream_chunk_timeout = None

    def _spell_choice(self, choice: Any) -> Any:
        return spell_choice(choice)

    def _finish_options(self, model: Any, options: Options) -> Options:
        thinking = mapping(model.thinking or options.get("thinking")).get("type")
        if has_fixed_sampling(model) or thinking in ("enabled", "adaptive"):
            options = without(options, SAMPLING)
        if (options.get("temperature") or 0) > 1:  # Other providers' scale goes up to 2.
            options["temperature"] = 1
        if options.get("parallel_tool_calls") is False and "tools" in options:
            choice = options.get("tool_choice", {"type": "auto"})
            if choice != {"type": "none"}:
                options["tool_choice"] = {**choice, "disable_parallel_tool_use": True}
        # Only `bind_tools` takes these two.
        return without(options, ("parallel_tool_calls", "strict"))

    def _finish_tool_options(self, model: Any, options: Options) -> Options:
        if options.get("tool_choice") == {"type": "none"}:
            return without(options, ("parallel_tool_calls",))
        return options

    def _history_rules(self, model: Any) -> HistoryRules:
        stateful = bool(model.reuse_last_container)
        return replace(self._usual_rules, signed_for=model.model, stateful=stateful)

    def _provider_name(self, model: Any) -> str:
        return "anthropic"
