"""Turns a URL or a client into the sync client that a store's thread uses."""

from typing import Any

from langchain_routing.core.extras import require

# No request waits this long. It only frees the store's thread from a dead connection.
SOCKET_TIMEOUT = 2.0
_TIMEOUTS = {"socket_timeout": SOCKET_TIMEOUT, "socket_connect_timeout": SOCKET_TIMEOUT}
_ADDRESS_AND_LOGIN = {
    *("host", "port", "path", "db", "protocol"),
    *("username", "password", "credential_provider", "client_name"),
}
_ASYNC_ONLY = ("redis_connect_func", "ssl_context")


def sync_client(source: Any) -> Any:
    """Return `source` if it is a sync client, or else a new one. Nothing connects yet."""
    redis = require("redis", "redis")
    if isinstance(source, redis.Redis | redis.RedisCluster):
        return source
    if isinstance(source, str):
        return _from_url(redis, source)
    if isinstance(source, require("redis.asyncio", "redis").Redis):
        return _like_async_client(redis, source.connection_pool)
    raise TypeError(
        "RedisStore takes a URL, a redis.Redis, a redis.RedisCluster or a redis.asyncio.Redis; "
        f"got {type(source).__module__}.{type(source).__name__}."
    )


def _from_url(redis: Any, url: str) -> Any:
    try:
        client = redis.Redis.from_url(url, **_TIMEOUTS)
        # An unknown option would otherwise show only as a Redis that never answers.
        client.connection_pool.connection_class(**client.connection_pool.connection_kwargs)
    except (ValueError, TypeError):
        client = None
    # Raised out here, with no cause: the parser's own message can quote part of the password.
    if client is None:
        raise ValueError(
            "RedisStore can't read its URL. Write redis://[user:password@]host[:port][/db], "
            "rediss://... or unix://..., with the password percent-encoded and only redis-py's "
            "options after '?'."
        )
    return client


def _like_async_client(redis: Any, pool: Any) -> Any:
    """An async client belongs to one event loop, so only its settings can be shared."""
    kinds = {
        getattr(redis.asyncio, name): getattr(redis, name)
        for name in ("Connection", "SSLConnection", "UnixDomainSocketConnection")
    }
    given = pool.connection_kwargs
    if pool.connection_class not in kinds or any(map(given.get, _ASYNC_ONLY)):
        raise TypeError(
            "RedisStore can't copy an async client that has Sentinel, a connection class of its "
            f"own, {' or '.join(_ASYNC_ONLY)}. Pass a sync client: it serves async calls too."
        )
    settings = {
        name: value
        for name, value in given.items()
        if value is not None and (name in _ADDRESS_AND_LOGIN or name.startswith("ssl_"))
    }
    kind = kinds[pool.connection_class]
    return redis.Redis.from_pool(redis.ConnectionPool(kind, **settings, **_TIMEOUTS))
