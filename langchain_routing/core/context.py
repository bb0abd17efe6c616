"""What selectors, policies and hooks know about one request."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_routing.core.attempt import FailoverAttempt
from langchain_routing.core.options import copy_options
from langchain_routing.core.records import tool_loop_route


class RoutingContext:
    """One request.

    Attributes:
        options: A copy of the caller's keyword arguments. Changes last for the request.
        session_id: The application's id for the conversation, if it gave one.
        configurable: The call's `config["configurable"]`. Under LiteLLM, the request's metadata.
        attempts: The attempts that have ended so far.
        state: Free for a selector or a policy to use.
        record: Plain JSON to add to the reply's routing record.
        output_schema: The schema given to `with_structured_output`, if any.
        output_parser: In a cascade's check, what turns this answer into that schema.
    """

    output_schema: Any = None
    output_parser: Any = None

    def __init__(
        self,
        messages: Sequence[BaseMessage] | Callable[[], Sequence[BaseMessage]] = (),
        options: Mapping[str, Any] | None = None,
        session_id: str | None = None,
        configurable: Mapping[str, Any] | None = None,
    ) -> None:
        # A function defers the conversion of a long history that nothing may read.
        self._source = messages
        self._messages: list[BaseMessage] | None = None
        self.options = copy_options(options) if options else {}
        self.session_id = session_id
        self.configurable = configurable or {}
        self.attempts: list[FailoverAttempt] = []
        self.state: dict[Any, Any] = {}
        self.record: dict[str, Any] = {}

    @property
    def messages(self) -> list[BaseMessage]:
        """The conversation, in a list of the request's own."""
        if self._messages is None:
            self._messages = list(self._source() if callable(self._source) else self._source)
        return self._messages

    @messages.setter
    def messages(self, messages: Sequence[BaseMessage]) -> None:
        self._messages = list(messages)

    def tool_loop_route(self, names: Container[str]) -> str | None:
        """Return which of `names` asked for the tool results that end the conversation."""
        return tool_loop_route(self.messages, names)

    def routing_record(self, route: str | None) -> dict[str, Any]:
        """Return the plain JSON that tells how `route` came to answer."""
        attempts = [attempt.to_dict() for attempt in self.attempts]
        return {"route": route, **self.record, "attempts": attempts}

    def __repr__(self) -> str:
        return f"<RoutingContext after {len(self.attempts)} attempts>"
