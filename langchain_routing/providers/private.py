"""Every use of another library's private name in this folder. Contract tests cover each."""

from collections.abc import Callable
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel

T = TypeVar("T")


def copy_with_same_cache_key(model: BaseChatModel) -> BaseChatModel:
    """A shallow copy whose LLM-cache key stays the original's, whatever is then set on it."""
    copy = model.model_copy()
    _ = copy._serialized  # A cached property, from which the key is made.
    return copy


def shallow_copy(value: T) -> T:
    """Like `copy.copy`, which boto's clients don't survive."""
    copy = object.__new__(type(value))
    copy.__dict__.update(value.__dict__)
    return copy


def openai_client_of(resource: Any) -> Any:
    """The SDK client behind a `chat.completions`, or None."""
    return getattr(resource, "_client", None)


def replace_clients(copy: Any, replace: Callable[[Any], Any]) -> None:
    """Swap the sync and async SDK clients of a ChatAnthropic or a ChatOllama."""
    copy._client = replace(copy._client)
    copy._async_client = replace(copy._async_client)


def ollama_client_with_timeout(client: T, timeout: float) -> T:
    """A copy on the same connection pool, with this timeout if it had none."""
    copy: Any = shallow_copy(client)
    if copy._client.timeout.read is None:
        copy._client = shallow_copy(copy._client)
        copy._client.timeout = timeout
    return copy  # type: ignore[no-any-return]


def boto_client(client: Any, *, keep_retries: bool, read_timeout: float | None) -> Any:
    """A copy with the same credentials and hooks, and unless it gets a timeout, the same pool."""
    copy = shallow_copy(client)
    endpoint = copy._endpoint = shallow_copy(client._endpoint)
    if not keep_retries:
        endpoint._needs_retry = lambda *args, **kwargs: False
    if read_timeout is not None:
        session = endpoint.http_session = shallow_copy(endpoint.http_session)
        session._timeout = read_timeout
        session._manager = type(session._manager)(**session._get_pool_manager_kwargs())
        session._manager.pool_classes_by_scheme = session._pool_classes_by_scheme
        session._proxy_managers = {}
    return copy
