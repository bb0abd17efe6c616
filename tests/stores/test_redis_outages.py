"""Requests carry on while Redis is down, frozen or holds garbage."""

import asyncio
import logging
import time

import pytest
import redis

from langchain_routing.stores.redis import layout, link, store
from langchain_routing.testing import Fault
from tests.fakes import eventually
from tests.policies.helpers import answerer, session
from tests.ways import ainvoke, ask, each, invoke

NAMESPACE = "langchain-routing"
OUTAGES = pytest.mark.parametrize(("begin", "end"), [("kill", "start"), ("freeze", "thaw")])


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO, "langchain_routing")
    return lambda text: sum(text in message for message in caplog.messages)


@pytest.fixture
def waits(monkeypatch):
    """The timeout of each wait that a sync request makes for Redis."""
    timeouts, wait = [], store.wait

    def counted(trips, timeout):
        timeouts.append(timeout)
        return wait(trips, timeout)

    monkeypatch.setattr(store, "wait", counted)
    return timeouts


@OUTAGES
@each([invoke, ainvoke])
@pytest.mark.parametrize("breaker", [True, False], ids=["polling", "pins only"])
def test_requests_carry_on_and_redis_is_picked_up_again(
    begin, end, way, breaker, redis_server, new_store, replica, primary, logged
):
    model = replica(new_store(timeout=0.4), circuit_breaker=breaker)
    with new_store() as other:
        other.set_pin("chat", "before", "b", 60)
    assert ask(way, model, config=session("before")).text == "b"

    getattr(redis_server, begin)()
    primary.script(Fault.overloaded())
    assert ask(way, model, config=session("during")).text == "b"
    for name in ("before", "during") * 3:
        assert ask(way, model, config=session(name)).trail == [("b", "completed")]

    getattr(redis_server, end)()
    assert eventually(lambda: answerer(model, session("any")) and logged("available again"))
    assert new_store().get_pin("chat", "during") == "b"
    assert logged("Redis is unavailable") == 1


def test_a_frozen_redis_costs_one_wait_even_with_a_client_that_never_gives_up(
    redis_server, new_store, replica, waits
):
    client = redis.Redis.from_url(redis_server.url, socket_timeout=None)
    model = replica(new_store(client, timeout=0.1))
    redis_server.freeze()
    for number in range(20):
        assert answerer(model, session(number)) == "a"
    assert waits == [0.1]


def test_a_request_with_no_session_never_waits(redis_server, replica, primary, waits):
    model = replica()
    redis_server.freeze()
    primary.script("fine", Fault.rate_limit(60))
    assert [answerer(model) for _ in range(3)] == ["a", "b", "b"]
    assert waits == []


async def test_waiting_leaves_the_loop_free_and_can_be_cancelled(redis_server, new_store):
    new_store().set_pin("chat", "s", "b", 60)
    patient = new_store(timeout=30.0)
    redis_server.freeze()
    cancelled, kept = (asyncio.create_task(patient.aget_pin("chat", "s")) for _ in range(2))
    await asyncio.sleep(0.1)
    assert cancelled.cancel()
    await asyncio.sleep(0)
    redis_server.thaw()
    assert await kept == "b"


def test_a_clear_and_an_opening_made_meanwhile_arrive_later(
    redis_server, new_store, replica, primary
):
    first, second = replica(new_store(timeout=0.3)), replica()
    first.store.set_pin("chat", "s", "b", 60)
    redis_server.freeze()
    first.policies[0].clear("s")
    primary.script(Fault.rate_limit(60))
    assert answerer(first) == "b"
    assert first.store.get_pin("chat", "s") is None
    redis_server.thaw()
    assert eventually(lambda: second.health()["a"].state == "open")
    assert second.store.get_pin("chat", "s") is None


def test_what_waits_for_redis_is_bounded(redis_server, admin, new_store, monkeypatch, logged):
    monkeypatch.setattr(link, "MAX_UNSENT", 10)
    redis_server.kill()
    offline = new_store()
    for number in range(100):
        offline.set_pin("chat", str(number), "b", 60)
    redis_server.start()
    assert eventually(lambda: offline.get_pin("chat", "99") and logged("available again"))
    assert admin.dbsize() == 10


@pytest.mark.parametrize("garbage", [b"", b"\xff\xfe", b"b", b"route x b", b"no such", ["list"]])
def test_garbage_is_ignored_and_then_overwritten(
    garbage, redis_server, admin, new_store, replica, primary, logged
):
    model = replica(new_store(redis.Redis.from_url(redis_server.url, decode_responses=True)))
    model.store.set_pin("chat", "s", "b", 60)
    for key in (layout.pin_key(NAMESPACE, "chat", "s"), layout.circuit_key(NAMESPACE, "chat", "a")):
        admin.delete(key)
        admin.rpush(key, *garbage) if isinstance(garbage, list) else admin.set(key, garbage, ex=60)
    time.sleep(1.5 * link.POLL_INTERVAL)
    assert [answerer(model, session("s")), answerer(model)] == ["b", "a"]
    assert (logged("can't read"), logged("unavailable")) == (1, 0)

    primary.script(Fault.rate_limit(60))
    answerer(model)
    other = replica()
    assert eventually(lambda: other.health()["a"].state == "open")
    assert other.store.get_pin("chat", "s") == "b"


def test_a_redis_that_refuses_writes_counts_as_down(admin, replica, primary, logged):
    admin.config_set("maxmemory", 1)
    model = replica()
    primary.script(Fault.overloaded())
    for _ in range(3):
        assert answerer(model, session("s")) == "b"
        time.sleep(link.POLL_INTERVAL)
    assert logged("Redis is unavailable") == 1


def test_a_wrong_password_is_logged_but_not_shown(redis_server, admin, new_store, replica, caplog):
    caplog.set_level(logging.DEBUG)
    admin.config_set("requirepass", "right")
    model = replica(new_store(redis_server.url.replace("//", "//:hunter2@")))
    assert answerer(model, session("s")) == "a"
    assert "Redis is unavailable (AuthenticationError)" in caplog.text
    assert "hunter2" not in caplog.text + repr(model) + repr(model.store) + str(model.asdict())
