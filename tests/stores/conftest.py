from contextlib import ExitStack

import pytest
import redis

from langchain_routing import RedisStore, Route, policies
from tests.policies.helpers import route, router


@pytest.fixture
def admin(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        yield client


@pytest.fixture
def new_store(redis_server):
    """Builds stores, with a wait so long that a busy machine is not taken for an outage."""
    with ExitStack() as stack:
        yield lambda source=redis_server.url, timeout=2.0, **settings: stack.enter_context(
            RedisStore(source, timeout=timeout, **settings)
        )


@pytest.fixture
def replica(new_store, primary):
    """Builds routers of "a", which is `primary`, and "b", each with a store of its own."""

    def build(store=None, name="chat", **settings):
        routes = [Route("a", primary.openai()), route("b")]
        return router(routes, policies.Sticky(), store=store or new_store(), name=name, **settings)

    return build
