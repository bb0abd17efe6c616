"""What replicas share through a healthy Redis."""

import asyncio
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
import redis.asyncio

from langchain_routing import CircuitBreaker, RedisStore, policies
from langchain_routing.stores.redis.link import POLL_INTERVAL
from langchain_routing.testing import Fault
from tests.fakes import eventually
from tests.policies.helpers import answerer, router, session
from tests.redis_server import HOST, RedisServer, free_port
from tests.ways import MAIN, ask, each

SOURCES = {
    "url": lambda url: url,
    "client": redis.Redis.from_url,
    "decoding client": lambda url: redis.Redis.from_url(url, decode_responses=True),
    "resp2 client": lambda url: redis.Redis.from_url(url, protocol=2),
    "async client": redis.asyncio.Redis.from_url,
}


def is_open(model):
    return model.health()["a"].state == "open"


def check_sharing(first, second, primary):
    primary.script(Fault.rate_limit(60))
    assert answerer(first, session("s")) == "b"
    assert eventually(lambda: is_open(second))
    assert second.store.get_pin("chat", "s") == "b"


@each(MAIN)
def test_a_pin_reaches_another_replica_at_once(way, replica, primary):
    first, second = replica(), replica()
    primary.script(Fault.overloaded())
    assert ask(way, first, config=session("s")).record["route"] == "b"
    assert ask(way, second, config=session("s")).trail == [("b", "completed")]
    assert ask(way, second, config=session("other")).trail == [("a", "completed")]


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_shares_pins_and_circuits(source, redis_server, new_store, replica, primary):
    stores = [new_store(SOURCES[source](redis_server.url)) for _ in range(2)]
    check_sharing(*map(replica, stores), primary)


def test_a_cluster_shares_pins_and_circuits(tmp_path, new_store, replica, primary):
    options = ("--cluster-enabled", "yes", "--cluster-port", str(free_port()))
    with RedisServer(tmp_path, *options, "--cluster-announce-ip", HOST) as server:
        node = redis.Redis.from_url(server.url)
        node.execute_command("CLUSTER ADDSLOTS", *range(16384))
        assert eventually(lambda: node.execute_command("CLUSTER INFO")["cluster_state"] == "ok", 20)
        stores = [new_store(redis.RedisCluster.from_url(server.url)) for _ in range(2)]
        check_sharing(*map(replica, stores), primary)


def test_an_async_clients_login_and_database_are_used(redis_server, admin, new_store):
    admin.config_set("requirepass", "hunter2")
    settings = {"host": HOST, "port": redis_server.port, "db": 3, "password": "hunter2"}
    new_store(redis.asyncio.Redis(**settings)).set_pin("chat", "s", "b", 60)
    assert redis.Redis(**settings).dbsize() == 1


def test_an_async_client_with_tls_never_talks_in_the_clear(redis_server, admin, new_store):
    client = redis.asyncio.Redis(host=HOST, port=redis_server.port, ssl=True)
    new_store(client, timeout=0.3).set_pin("chat", "s", "b", 60)
    assert admin.dbsize() == 0


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_cleared_pin_is_gone_for_every_replica(is_async, replica):
    first, second = replica(), replica()
    second.store.set_pin("chat", "s", "b", 60)
    assert answerer(second, session("s")) == "b"
    (sticky,) = first.policies
    await sticky.aclear("s") if is_async else sticky.clear("s")
    assert answerer(second, session("s")) == "a"


def test_a_pin_expires_and_each_answer_renews_it(admin, new_store):
    store = new_store()
    store.set_pin("chat", "gone", "b", 0.05)
    assert eventually(lambda: store.get_pin("chat", "gone") is None)
    store.set_pin("chat", "s", "b", 5)
    assert (
        answerer(router("ab", policies.Sticky(600), store=store, name="chat"), session("s")) == "b"
    )
    assert [500 < admin.ttl(key) <= 600 for key in admin.scan_iter()] == [True]


def test_an_outage_is_skipped_by_running_and_by_new_replicas(replica, primary):
    first, running = replica(), replica()
    primary.default = Fault.overloaded()
    while not is_open(first):
        assert answerer(first) == "b"
    calls = primary.request_count
    for other in (running, replica()):
        assert eventually(lambda other=other: is_open(other), 1)
        assert other.health()["a"].kind == "outage"
        assert other.health()["a"].retry_in <= CircuitBreaker().cooldown
        assert answerer(other) == "b"
    assert primary.request_count == calls


def test_a_recovery_and_a_relapse_reach_the_others(replica, primary):
    first, second = replica(), replica()
    for _ in range(2):
        primary.script(Fault.rate_limit(0.6))
        assert answerer(first) == "b"
        assert eventually(lambda: is_open(second))
        assert eventually(lambda: answerer(first) == "a")
        assert eventually(lambda: second.health()["a"].state == "closed")


def test_names_and_namespaces_keep_routers_apart(replica, new_store, primary):
    strangers = [replica(name="other"), replica(new_store(namespace="other"))]
    check_sharing(replica(), replica(), primary)
    time.sleep(2 * POLL_INTERVAL)
    assert [answerer(model, session("s")) for model in strangers] == ["a", "a"]


def test_keys_are_namespaced_versioned_expiring_and_hold_no_secret(replica, admin, primary):
    model = replica()
    primary.script(Fault.rate_limit(60))
    model.invoke("my diagnosis", session("ann@example.com"))
    scope = "31e06f7d89feb99a0e6c0affe198748c"
    circuit, pin = sorted(admin.scan_iter())
    assert circuit.decode() == (
        f"langchain-routing:v1:circuit:{{{scope}}}:ca978112ca1bbdcafac231b39a23dc4d"
    )
    assert pin.decode() == f"langchain-routing:v1:pin:{scope}:71d4f55f72fa128dfb468a1a3901507c"
    assert admin.get(circuit).startswith(b"rate_limit ")
    assert admin.get(pin) == b"route 3600000 b"
    assert 0 < admin.ttl(circuit) <= 60 < admin.ttl(pin) <= 3600


def test_any_text_serves_as_a_name(new_store):
    writer, reader = new_store(), new_store()
    names = ["a:b", "a", "b", "{*}\r\nFLUSHALL\r\n", "日本 語", "x" * 100_000]
    for name in names:
        writer.set_pin(name, name + "\ud800", name, 60)
    assert [reader.get_pin(name, name + "\ud800") for name in names] == names


def test_one_store_serves_many_threads_and_event_loops(redis_server, new_store):
    store, reader = new_store(redis.asyncio.Redis.from_url(redis_server.url)), new_store()

    async def pin(name):
        await store.aset_pin("chat", name, name, 60)
        return await store.aget_pin("chat", name) == await reader.aget_pin("chat", name) == name

    async def many(thread):
        return await asyncio.gather(*(pin(f"{thread} {number}") for number in range(50)))

    with ThreadPoolExecutor(8) as pool:
        assert all(map(all, pool.map(lambda thread: asyncio.run(many(thread)), range(16))))


@pytest.mark.parametrize(
    "url",
    [
        "http://:hunter2@127.0.0.1",
        "redis://user:hunter2/x@127.0.0.1",
        "redis://:hunter2@127.0.0.1?socket_timeout=soon",
        "redis://127.0.0.1?pasword=hunter2",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(ValueError, match="can't read its URL") as caught:
        RedisStore(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_bad_settings_are_named(redis_url):
    with pytest.raises(TypeError, match="NoneType"):
        RedisStore(None)
    with pytest.raises(TypeError, match="Pass a sync client"):
        RedisStore(redis.asyncio.Sentinel([]).master_for("main"))
    for setting in ({"timeout": 0}, {"namespace": ""}):
        with pytest.raises(ValueError, match=next(iter(setting))):
            RedisStore(redis_url, **setting)
