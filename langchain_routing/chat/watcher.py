"""Follows an attempt that may be given up, and silences it once it has been."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.callbacks.manager import handle_event

from langchain_routing.chat.output import is_output_callback
from langchain_routing.chat.private import StreamListener
from langchain_routing.core.flight import Flight


class GivenUp(BaseException):
    """Unwinds an attempt that nobody waits for. As no `Exception`, nothing retries or logs it."""


class Watcher(BaseCallbackHandler):
    """Runs before the other handlers, so an event that it raises on reaches none of them."""

    run_inline = True
    ignore_chain = True

    def __init__(self, flight: Flight) -> None:
        self._flight = flight
        self._open_runs: dict[UUID, UUID | None] = {}

    @property
    def ignore_llm(self) -> bool:
        # Once the caller's own thread or task reads the stream, nothing can be left behind.
        return self._flight.delivering and not self._flight.supervised

    def end_runs(self, handlers: list[BaseCallbackHandler], error: BaseException | None) -> None:
        """Tell `handlers` now that the attempt's runs are over, since it may hang on for long."""
        for run_id in list(self._open_runs):
            ids = {"run_id": run_id, "parent_run_id": self._open_runs.pop(run_id, run_id)}
            if ids["parent_run_id"] != run_id:
                others = [handler for handler in handlers if handler is not self]
                handle_event(others, "on_llm_error", "ignore_llm", error or GivenUp(), **ids)

    def on_chat_model_start(
        self, *args: Any, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any
    ) -> None:
        if self._flight.given_up:
            raise GivenUp
        self._open_runs[run_id] = parent_run_id

    def on_llm_new_token(self, *args: Any, **kwargs: Any) -> None:
        self._hear("on_llm_new_token", args, kwargs)

    def on_stream_event(self, *args: Any, **kwargs: Any) -> None:
        self._hear("on_stream_event", args, kwargs)

    def on_llm_end(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        self._close_run(run_id)

    def on_llm_error(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        self._close_run(run_id)

    def _hear(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        flight = self._flight
        is_first_output = flight.first_output_at is None and is_output_callback(name, args, kwargs)
        if not flight.heard(is_first_output):
            raise GivenUp

    def _close_run(self, run_id: UUID) -> None:
        # Whichever thread takes a run out of the dict is the one that reports its end.
        if self._open_runs.pop(run_id, run_id) == run_id and self._flight.given_up:
            raise GivenUp


class StreamingWatcher(Watcher, StreamListener):
    """Also makes `invoke` stream inside."""
