"""Google's Gemini."""

from typing import Any, ClassVar

from langchain_routing.core.failures import Failure, FailureKind
from langchain_routing.providers.base import Options
from langchain_routing.providers.known import USUAL_TIMEOUT, KnownProvider, names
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
    seconds,
)

_REFUSALS = names(
    "SAFETY PROHIBITED_CONTENT BLOCKLIST SPII RECITATION IMAGE_SAFETY JAILBREAK MODEL_ARMOR"
)
_SIGNS = Signs(
    classes={
        "google.DefaultCredentialsError": FailureKind.AUTH,
        "google.RefreshError": FailureKind.AUTH,
        "google.UnknownApiResponseError": FailureKind.OUTAGE,
    },
    codes={
        **dict.fromkeys(_REFUSALS, FailureKind.REFUSAL),
        "API_KEY_INVALID": FailureKind.AUTH,
        "BILLING_DISABLED": FailureKind.BILLING,
    },
    phrases=(
        Phrase(r"exceeds the maximum number of tokens", FailureKind.CONTEXT_OVERFLOW),
        Phrase(START + r"(API key (not valid|expired)|user location is not)", FailureKind.AUTH),
        Phrase(START + r"your prepayment credits are depleted", FailureKind.BILLING, (429,)),
        # A file or a cache that one request names.
        Phrase(r"access the file|CachedContent not found", FailureKind.BAD_REQUEST, (403, 404)),
    ),
)


class Gemini(KnownProvider):
    model_class = "langchain_google_genai.ChatGoogleGenerativeAI"
    signs = _SIGNS
    refusal_reasons = _REFUSALS
    options = names(
        "cached_content candidate_count frequency_penalty functions generation_config http_options"
        " image_config include_thoughts labels max_retries max_tokens media_resolution"
        " presence_penalty previous_interaction_id reasoning_effort response_json_schema"
        " response_mime_type response_modalities response_schema safety_settings seed service_tier"
        " speech_config stop temperature thinking_budget thinking_config thinking_level timeout"
        " tool_config top_k top_p use_interactions_api"
    )
    option_checks: ClassVar = {
        "reasoning_effort": lambda value: value in ("minimal", "low", "medium", "high"),
        "service_tier": lambda value: value not in ("auto", "default", "standard_only", "reserved"),
        "timeout": lambda value: isinstance(value, int | float),
    }
    takes_schema_classes = False
    authors = names("google_genai google_vertexai")
    reasoning_blocks = names("thinking reasoning")

    def read_error(self, error: Any) -> Report | Failure | None:
        if "google.APIError" not in lineage(error):
            return None
        status = error_status(error.code)
        fields = mapping(mapping(error.details).get("error")) or mapping(error.details)
        details = [mapping(detail) for detail in fields.get("details") or ()]
        quotas = [mapping(v).get("quotaId") for d in details for v in d.get("violations", ())]
        # A day's quota comes with a delay of seconds, and a minute's with words about billing.
        if any("PerDay" in str(quota) for quota in quotas):
            return Failure(FailureKind.BILLING, status=status)
        delays = (seconds(str(detail.get("retryDelay")).removesuffix("s")) for detail in details)
        return Report(
            status,
            (*(detail.get("reason") for detail in details), error.status),
            str(error.message or error),
            next(filter(None, delays), None) or retry_after(headers_of(error)),
        )

    def retry_budget(self, model: Any) -> int:
        return max(int(model.max_retries) - 1, 0)

    def _prepare(self, copy: Any, *, keep_retries: bool, stream_usage: bool) -> None:
        if not keep_retries:
            copy.max_retries = 1  # It counts attempts.
        if copy.timeout is None and "timeout" not in (copy.client_args or {}):
            copy.timeout = USUAL_TIMEOUT

    def _finish_options(self, model: Any, options: Options) -> Options:
        if "max_tokens" in options:
            options["max_output_tokens"] = options.pop("max_tokens")
        return options

    def _model_name(self, model: Any) -> str:
        return str(model.model).rpartition("/")[2]
