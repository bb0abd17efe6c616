"""The provider of a routed name's row in `model_list`. The row only makes the name known."""

from typing import Any, NoReturn

import litellm
from litellm.llms.custom_llm import CustomLLM, CustomLLMError
from litellm.utils import custom_llm_setup

PROVIDER = "langchain_routing"


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise CustomLLMError(
        400,
        "This model is a routed name. It serves chat completions, Responses and Anthropic "
        "messages, when asked for by the `name` of one of the `routers`, and is no target for a "
        "fallback, a model group alias or a health check.",
    )


class _Placeholder(CustomLLM):
    completion = acompletion = streaming = astreaming = embedding = aembedding = _refuse


def register_placeholder() -> None:
    litellm.custom_provider_map.append({"provider": PROVIDER, "custom_handler": _Placeholder()})
    custom_llm_setup()  # type: ignore[no-untyped-call]
