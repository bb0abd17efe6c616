"""From a file to real clients."""

import traceback

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from redis import Redis

from langchain_routing import ConfigError, load
from langchain_routing.config.private import client_class, provider_names
from langchain_routing.testing import Fault, LoopbackProvider


def test_a_loaded_router_fails_over_with_each_clients_own_settings(write, provider, monkeypatch):
    provider.default = Fault.overloaded()
    with LoopbackProvider("b") as backup:
        monkeypatch.setenv("BACKUP_URL", backup.url)
        monkeypatch.setenv("BACKUP_KEY", "0123456")
        text = """
        routes:
          - openai:gpt-4o-mini
          - name: backup
            model: anthropic:claude-sonnet-4-5
            options: {max_tokens: 77}
            client:
              base_url: ${BACKUP_URL}
              api_key: os.environ/BACKUP_KEY
              default_headers: {x-team: 1.10}
        """
        with load(write(text)) as router:
            reply = router.invoke("hi")
    attempts = reply.response_metadata["routing"]["attempts"]
    assert [attempt["route"] for attempt in attempts] == ["openai:gpt-4o-mini", "backup"]
    assert reply.text == "Hello from b."
    [request] = backup.requests
    key = request.headers.get("x-api-key") or request.headers["authorization"].split()[-1]
    assert (key, request.headers["x-team"]) == ("0123456", "1.10")
    assert request.body["max_tokens"] == 77
    assert "0123456" not in repr(router)


def test_routers_from_one_file_share_pins_and_close_their_stores(write, provider, redis_server):
    path = write(f"""
        routes: [openai:gpt-4o, openai:gpt-4o-mini]
        policies: [sticky]
        store: {{redis: '{redis_server.url}', timeout: 5}}
        """)
    provider.script(Fault.overloaded())
    for _ in range(2):
        with load(path) as router:
            reply = router.invoke("hi", {"configurable": {"thread_id": "42"}})
        assert reply.response_metadata["routing"]["route"] == "openai:gpt-4o-mini"
    assert provider.request_count == 3
    with Redis.from_url(redis_server.url) as observer:
        assert len(observer.client_list()) == 1


@pytest.mark.parametrize(
    "embeddings",
    [
        "local",
        "{model: 'openai:text-embedding-3-small', client: {check_embedding_ctx_length: no}}",
    ],
)
def test_semantic_routing(write, provider, embeddings):
    text = f"""
    routes:
      - {{name: general, model: openai:gpt-4o-mini}}
      - {{name: code, model: openai:gpt-4o, examples: [fix this bug, write a function]}}
    policies:
      - semantic: {{default: general, embeddings: {embeddings}}}
    """
    with load(write(text)) as router:
        assert router.invoke("fix this bug now").response_metadata["routing"]["route"] == "code"
    embedded_remotely = any(request.path.endswith("/embeddings") for request in provider.requests)
    assert embedded_remotely == (embeddings != "local")


@pytest.mark.parametrize(
    ("route", "message"),
    [
        ("gpt-4o", "written `provider:model`"),
        ("opnai:gpt-4o", "Did you mean 'openai'"),
        ("huggingface:some/model", "can run a model's own code"),
        ("{model: openai:x, client: {base_ulr: x}}", r"client.base_ulr: .*'base_url'"),
        ("{model: openai:x, client: {max_retries: many}}", "max_retries: .*integer"),
        ("{model: openai:x, client: {api_key: os.environ/NEVER_SET}}", "NEVER_SET is not set"),
        ("{model: openai:x, client: {rate_limiter: x}}", "rate_limiter"),
    ],
)
def test_a_clients_mistake(write, provider, route, message):
    with pytest.raises(ConfigError, match=rf"line 2: routes\[0\].*{message}"):
        load(write(f"routes:\n  - {route}"))


def test_a_missing_key_names_the_route_and_the_variable(write, provider, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(ConfigError, match=r"routes\[0\]: .*OPENAI_API_KEY"):
        load(write("routes: [openai:gpt-4o]"))


@pytest.mark.parametrize("password", ["hunter2hunter2", "${PASSWORD}"])
def test_a_clients_own_error_shows_no_secret(write, provider, monkeypatch, password):
    secret = "hunter2" * 2
    monkeypatch.setenv("PASSWORD", secret)
    client = f"{{base_url: 'http://user:{password}/x@127.0.0.1'}}"
    with pytest.raises(ConfigError) as caught:
        load(write(f"routes: [{{model: openai:x, client: {client}}}]"))
    assert secret not in "".join(traceback.format_exception(caught.value))


def test_langchain_still_has_its_tables_of_providers():
    assert {"openai", "anthropic", "huggingface"} <= set(provider_names("chat_models"))
    assert "openai" in provider_names("embeddings")
    assert client_class("chat_models", "openai") is ChatOpenAI
    assert client_class("chat_models", "anthropic") is ChatAnthropic
    assert client_class("embeddings", "openai") is OpenAIEmbeddings
