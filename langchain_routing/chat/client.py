"""A chat model, and the way to ask it in its own dialect."""

from operator import itemgetter
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableBinding, RunnableLambda, RunnableSequence

from langchain_routing.chat.structured import Structure
from langchain_routing.chat.tools import TOOL_OPTIONS, bind_once
from langchain_routing.providers import Provider

AnyRunnable = Runnable[Any, Any]


class Invocation(NamedTuple):
    """What to call with which keywords, and what parses a structured reply."""

    runnable: AnyRunnable
    options: dict[str, Any]
    parser: AnyRunnable | None = None


class Client:
    """A route's model or a private copy of it. `provider` is `None` if it is no chat model."""

    def __init__(self, model: Any, provider: Provider | None) -> None:
        self.model = model
        self.provider = provider

    def invocation(self, options: dict[str, Any], structure: Structure | None) -> Invocation:
        """Translate a caller's `options`, tools and schema for this model."""
        if structure is not None:
            if (bound := structure.bindings.get(self)) is None:
                bound = structure.bindings[self] = self._bind_structure(structure)
        elif options.get("tools") is not None:
            options = dict(options)
            tool_options = {key: options.pop(key) for key in TOOL_OPTIONS if key in options}
            bound = bind_once(self, options.pop("tools"), tool_options, self._bind_tools)
        else:
            return Invocation(self.model, self._adapt(options))
        return Invocation(bound.runnable, {**bound.options, **self._adapt(options)}, bound.parser)

    def _adapt(self, options: dict[str, Any]) -> dict[str, Any]:
        if self.provider is None or not options:
            return options
        return self.provider.adapt_options(self.model, options)

    def _bind_tools(self, tools: list[Any], options: dict[str, Any]) -> Invocation:
        if self.provider is not None:
            options = self.provider.adapt_tool_options(self.model, options)
        return _unbound(self.model.bind_tools(tools, **options))

    def _bind_structure(self, structure: Structure) -> Invocation:
        """Split the model's own structured chain, so that the router still sees a message."""
        chain = self.model.with_structured_output(structure.schema, **structure.options)
        if isinstance(chain, RunnableSequence):
            call = _unbound(chain.first)
            if isinstance(call.runnable, BaseChatModel):
                steps = chain.steps[1:]
                return call._replace(parser=RunnableSequence(*steps) if steps[1:] else steps[0])
        whole = self.model.with_structured_output(
            structure.schema, include_raw=True, **structure.options
        )
        return Invocation(whole | _carry_parsed, {}, RunnableLambda(_carried))


def _unbound(runnable: AnyRunnable) -> Invocation:
    """Take a binding apart. Called as it is, it would merge the ambient callbacks back in."""
    if isinstance(runnable, RunnableBinding) and not (runnable.config or runnable.config_factories):
        return Invocation(runnable.bound, dict(runnable.kwargs))
    return Invocation(runnable, {})


def _carry_parsed(result: dict[str, Any]) -> Any:
    raw, parsed, error = itemgetter("raw", "parsed", "parsing_error")(result)
    if error is not None:
        raise error
    return raw.model_copy(update={"additional_kwargs": {**raw.additional_kwargs, "parsed": parsed}})


def _carried(message: Any) -> Any:
    return message.additional_kwargs["parsed"]
