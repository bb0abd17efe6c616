"""What a failure means, and who is told of an attempt."""

from collections.abc import Sequence
from dataclasses import replace
from traceback import walk_tb

from langchain_core.callbacks import CallbackManager
from langchain_core.language_models import BaseChatModel

from langchain_routing.core.attempt import FailoverAttempt
from langchain_routing.core.errors import AnswerRejectedError, NoRouteError, RoutingTimeoutError
from langchain_routing.core.failures import MISCONFIGURED, TRANSIENT, Failure, FailureKind
from langchain_routing.core.settings import Classifier
from langchain_routing.engine.plan import Plan
from langchain_routing.observability.handler import AttemptCallbackHandler
from langchain_routing.observability.logs import logger
from langchain_routing.providers import classify

_NOTE_HEADING = "Routing attempts:"


def failure_of(error: BaseException, override: Classifier | None) -> Failure:
    """Return what `error` means. The user's classifier can't turn cancellation into a failure."""
    if isinstance(error, AnswerRejectedError):
        return Failure(FailureKind.REJECTED)
    if isinstance(error, NoRouteError):
        # A nested router had no route for this one request.
        return Failure(FailureKind.BAD_REQUEST)
    if isinstance(error, RoutingTimeoutError):
        return Failure(FailureKind.TIMEOUT)
    failure = classify(error)
    if failure.kind in TRANSIENT | MISCONFIGURED and _is_from_callback(error):
        # One caller's handler says nothing of the route, and would raise again on a retry.
        failure = Failure(FailureKind.BAD_REQUEST)
    if override is None or failure.kind is FailureKind.CANCELLED:
        return failure
    verdict = override(error)
    if isinstance(verdict, str):
        return replace(failure, kind=FailureKind(verdict))
    return verdict or failure


def _is_from_callback(error: BaseException) -> bool:
    """Say whether a callback handler, and not a model, is the nearer to where `error` arose."""
    handlers, models = CallbackManager.__module__, BaseChatModel.__module__
    modules = [frame.f_globals.get("__name__") for frame, _ in walk_tb(error.__traceback__)]
    return next((name for name in reversed(modules) if name in (handlers, models)), "") == handlers


async def hand_to_sinks(
    attempt: FailoverAttempt, handlers: Sequence[AttemptCallbackHandler], plan: Plan
) -> None:
    """Give `attempt` to each handler. A sink's error never fails the request."""
    for handler in handlers:
        try:
            await plan.driver.resolve(handler.on_attempt(attempt))
        except Exception as error:
            logger.warning("%s: an attempt sink raised %s.", plan.router, type(error).__name__)


def list_attempts(error: BaseException, attempts: Sequence[FailoverAttempt]) -> None:
    """Add a note to `error` that lists `attempts`, in place of an earlier request's."""
    notes = getattr(error, "__notes__", [])
    lines = [f"  {number}. {attempt}" for number, attempt in enumerate(attempts, 1)]
    error.__notes__ = [note for note in notes if not note.startswith(_NOTE_HEADING)]
    error.add_note("\n".join([_NOTE_HEADING, *lines]))
