"""OpenAI, Azure OpenAI and the servers that speak their API: OpenRouter, vLLM, llama.cpp."""

import os
import re
from dataclasses import replace
from traceback import walk_tb
from typing import Any, ClassVar

from langchain_routing.core.failures import Failure, FailureKind
from langchain_routing.providers import private
from langchain_routing.providers.base import Options
from langchain_routing.providers.history import HistoryRules
from langchain_routing.providers.http import guarded_http_client
from langchain_routing.providers.known import (
    SAMPLING,
    USUAL_TIMEOUT,
    KnownProvider,
    has_fixed_sampling,
    names,
    without,
)
from langchain_routing.providers.lineage import lineage
from langchain_routing.providers.reports import (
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
        "openai.APITimeoutError": FailureKind.TIMEOUT,
        "openai.APIConnectionError": FailureKind.OUTAGE,
        "openai.ContentFilterFinishReasonError": FailureKind.REFUSAL,
        "openai.LengthFinishReasonError": FailureKind.BAD_REQUEST,
    },
    codes={
        **dict.fromkeys(
            names("insufficient_quota credit_balance_exhausted spend_limit_exceeded")
            | names("billing_hard_limit_reached billing_not_active"),
            FailureKind.BILLING,
        ),
        **dict.fromkeys(
            names("content_filter content_policy_violation ResponsibleAIPolicyViolation")
            | names("moderation_blocked cyber_policy bio_policy image_content_policy_violation"),
            FailureKind.REFUSAL,
        ),
        "context_length_exceeded": FailureKind.CONTEXT_OVERFLOW,
        "exceed_context_size_error": FailureKind.CONTEXT_OVERFLOW,
        "invalid_api_key": FailureKind.AUTH,
        "model_not_found": FailureKind.NOT_FOUND,
        "DeploymentNotFound": FailureKind.NOT_FOUND,
        "previous_response_not_found": FailureKind.BAD_REQUEST,
    },
    statuses={
        "rate_limit_exceeded": 429,
        "too_many_requests": 429,
        "invalid_prompt": 400,
        "invalid_request_error": 400,
        "server_error": 500,
    },
    phrases=(
        Phrase(
            r"maximum context length|exceeds the (available )?context|maximum model length",
            FailureKind.CONTEXT_OVERFLOW,
        ),
        Phrase(r"content management policy|violating our usage polic", FailureKind.REFUSAL),
        Phrase(r"requires moderation|was flagged", FailureKind.REFUSAL, (403,)),
        # These are about one request, so they must not take the route from other callers.
        Phrase(r"request too large for", FailureKind.BAD_REQUEST, (413, 429)),
        Phrase(
            r"\b(item|file|response|container) (with id|not found)", FailureKind.BAD_REQUEST, (404,)
        ),
    ),
    openings={
        "Unexpected response type from OpenAI-compatible": FailureKind.OUTAGE,
        "Received response with null value for": FailureKind.OUTAGE,
        "Azure has not provided the response due to a content filter": FailureKind.REFUSAL,
        "Response resp_": FailureKind.OUTAGE,
    },
)
# A failed Responses call is a ValueError that holds the error's repr, or "code: message".
_RESPONSES_ERROR = re.compile(r"(?:ResponseError\()?code='(\w+)'|(\w+): ")
_CHAT_ONLY = (
    *("audio", "frequency_penalty", "logit_bias", "logprobs", "modalities", "n", "prediction"),
    *("presence_penalty", "seed", "stream_options", "stream_usage", "web_search_options"),
)
_BUILT_IN_TOOLS = names(
    "apply_patch code_interpreter computer computer_use_preview file_search image_generation"
    " mcp tool_search web_search web_search_preview"
)
_O_SERIES = re.compile(r"o\d")
# Gateways pass Anthropic's cache markers on to these.
_TAKES_CACHE_CONTROL = re.compile(r"claude|anthropic/|google/|qwen/")


def spell_choice(choice: Any) -> Any:
    if is_name(choice):
        return {"type": "function", "function": {"name": choice}}
    return "required" if choice == "any" else choice


def read_body(body: object, status: int | None, message: str, hint: float | None) -> Report:
    fields = mapping(mapping(body).get("error")) or mapping(body)
    code = fields.get("code")
    # Inside a stream OpenRouter's code is the status, and vLLM's is 400 whatever went wrong.
    if status is None and code != 400:
        status = error_status(code)
    if isinstance(code, str) and code.endswith("_spend_limit_exceeded"):
        code = "spend_limit_exceeded"
    codes = (code, mapping(fields.get("innererror")).get("code"), fields.get("type"))
    return Report(status, codes, str(fields.get("message") or message), hint)


class OpenAI(KnownProvider):
    model_class = "langchain_openai.BaseChatOpenAI"
    signs = _SIGNS
    options = names(
        "context_management conversation extra_body extra_headers extra_query function_call"
        " functions include instructions max_tokens max_tool_calls metadata parallel_tool_calls"
        " previous_response_id prompt_cache_key prompt_cache_options prompt_cache_retention"
        " reasoning reasoning_effort safety_identifier service_tier stop store strict temperature"
        " text timeout top_logprobs top_p truncation user verbosity"
    ).union(_CHAT_ONLY)
    option_checks: ClassVar = {
        "context_management": lambda value: not isinstance(value, dict),
        "reasoning": lambda value: not isinstance(value, bool | str),
        "service_tier": lambda value: value not in ("standard", "standard_only", "reserved"),
    }
    authors = names("openai")
    reasoning_blocks = names("reasoning")
    cache_markers = names("prompt_cache_breakpoint")
    call_id = r"(?s).{1,40}"

    def read_error(self, error: BaseException) -> Report | Failure | None:
        classes = lineage(error)
        if "openai.APIError" in classes and "openai.APIConnectionError" not in classes:
            status = error_status(getattr(error, "status_code", None))
            body = getattr(error, "body", None)
            return read_body(body, status, str(error), retry_after(headers_of(error)))
        if not isinstance(error, ValueError):
            return None
        # The SDK parses a finished stream as it ends, so one that fails to parse here was cut.
        if any(f.f_code.co_name == "get_final_completion" for f, _ in walk_tb(error.__traceback__)):
            return Failure(FailureKind.OUTAGE)
        if error.args and "message" in mapping(error.args[0]):
            return read_body(error.args[0], None, "", None)
        found = _RESPONSES_ERROR.match(str(error))
        if found and (found[1] or found[2] in _SIGNS.codes or found[2] in _SIGNS.statuses):
            return Report(None, found.groups(), str(error))
        return None

    def retry_budget(self, model: Any) -> int:
        clients = map(private.openai_client_of, (model.client, model.async_client))
        return next((client.max_retries for client in clients if _is_sdk_client(client)), 0)

    def _prepare(self, copy: Any, *, keep_retries: bool, stream_usage: bool) -> None:
        from openai import DEFAULT_TIMEOUT

        def adjusted(client: Any) -> Any:
            retries = client.max_retries if keep_retries else 0
            timeout = DEFAULT_TIMEOUT if client.timeout is None else client.timeout
            http_client = guarded_http_client(client)
            return client.with_options(
                max_retries=retries, timeout=timeout, http_client=http_client
            )

        for field in ("client", "async_client"):
            root = getattr(copy, f"root_{field}")
            owner = private.openai_client_of(getattr(copy, field))
            if _is_sdk_client(root):
                setattr(copy, f"root_{field}", adjusted(root))
            if _is_sdk_client(owner):
                owner = getattr(copy, f"root_{field}") if owner is root else adjusted(owner)
                setattr(copy, field, owner.chat.completions)
        # False is kept: it is how users say that their server rejects `stream_options`.
        if stream_usage and copy.stream_usage is None:
            copy.stream_usage = True
        if not (
            "stream_chunk_timeout" in copy.model_fields_set
            or "LANGCHAIN_OPENAI_STREAM_CHUNK_TIMEOUT_S" in os.environ
        ):
            # Two minutes would cut a reasoning model short; none would wait on keep-alives.
            timeout = getattr(copy.request_timeout, "read", copy.request_timeout)
            own = timeout if isinstance(timeout, int | float) else 0
            copy.stream_chunk_timeout = max(own, USUAL_TIMEOUT)

    def _spell_choice(self, choice: Any) -> Any:
        built_in = isinstance(choice, str) and choice in _BUILT_IN_TOOLS
        return choice if built_in else spell_choice(choice)

    def _finish_options(self, model: Any, options: Options) -> Options:
        if model.use_responses_api or "reasoning" in options or "previous_response_id" in options:
            options = without(options, _CHAT_ONLY)
        reasoning = options.get("reasoning") or model.reasoning or {}
        effort = options.get("reasoning_effort") or reasoning.get("effort", model.reasoning_effort)
        fixed = has_fixed_sampling(model) or _O_SERIES.match(model.model_name or "")
        if fixed and effort != "none":
            options = without(options, SAMPLING)
        return options

    def _history_rules(self, model: Any) -> HistoryRules:
        rules = self._usual_rules
        if _TAKES_CACHE_CONTROL.search(model.model_name or ""):
            rules = replace(rules, foreign_markers=rules.foreign_markers - {"cache_control"})
        return replace(rules, stateful=True) if model.use_previous_response_id else rules


class Azure(OpenAI):
    model_class = "langchain_openai.AzureChatOpenAI"

    def _provider_name(self, model: Any) -> str:
        return "azure_openai"

    def _model_name(self, model: Any) -> str | None:
        return super()._model_name(model) or model.deployment_name or None

    def _finish_options(self, model: Any, options: Options) -> Options:
        # ChatOpenAI renames it by itself, and reasoning models reject the old name.
        if "max_tokens" in options:
            options["max_completion_tokens"] = options.pop("max_tokens")
        return super()._finish_options(model, options)


def _is_sdk_client(client: object) -> bool:
    return "openai.BaseClient" in lineage(client)
