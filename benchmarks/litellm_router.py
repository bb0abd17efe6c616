"""`litellm_hooks` against LiteLLM's own Router, on loopback.

The last table starts a real proxy, so it needs the `proxy` extra.
"""

import asyncio
import inspect
import logging
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import yaml

from benchmarks.peers import litellm_router
from benchmarks.timing import aread, microseconds, print_table
from langchain_routing.testing import Fault, LoopbackProvider
from litellm_hooks import install  # After `peers`, which keeps LiteLLM off the network.

HOST = "127.0.0.1"
MESSAGES = [{"role": "user", "content": "hi"}]
GROUPS = ["primary", "backup"]
FAULTS = {"500": Fault.status(500), "429, Retry-After: 2": Fault.rate_limit(2), "refused": None}
FAULT_RUNS = 3
SECONDS = 8


def model_list(*providers: LoopbackProvider) -> list[dict[str, Any]]:
    params = {"model": "openai/gpt-4o-mini", "api_key": "loopback"}
    return [
        {"model_name": each.name, "litellm_params": {**params, "api_base": f"{each.url}/v1"}}
        for each in providers
    ]


def first_answer(
    primary: LoopbackProvider, backup: LoopbackProvider, method: str, routed: bool
) -> float:
    """Time the first call of an outage, on a new Router that knows nothing of it."""
    router = litellm_router(primary, backup)
    if routed:
        install(router, "auto", GROUPS)

    async def call(model: str) -> float:
        start = time.perf_counter()
        reply = getattr(router, method)(model=model, messages=MESSAGES)
        reply = await reply if inspect.isawaitable(reply) else reply
        assert reply.choices[0].message.content == "from backup"
        return time.perf_counter() - start

    async def run() -> float:
        await call("backup")
        return await call("auto" if routed else "primary")

    try:
        return asyncio.run(run())
    finally:
        router.discard()


def outages(primary: LoopbackProvider, backup: LoopbackProvider) -> Iterator[list[str]]:
    for name, fault in FAULTS.items():
        primary.default = fault
        if fault is None:
            primary.stop()
        for method in ("completion", "acompletion"):
            theirs, ours = (
                median(first_answer(primary, backup, method, routed) for _ in range(FAULT_RUNS))
                for routed in (False, True)
            )
            yield [f"{name}, `{method}`", ms(theirs), ms(ours), f"{theirs / ours:.0f}x"]
    primary.start()


def healthy(primary: LoopbackProvider, backup: LoopbackProvider) -> Iterator[list[str]]:
    # Two routers, since even a name that is not routed passes through the installed wrapper.
    plain, routed = (litellm_router(primary, backup) for _ in range(2))
    install(routed, "auto", GROUPS)

    async def astream(router: Any, model: str) -> None:
        await aread(await router.acompletion(model, MESSAGES, stream=True))

    ways: dict[str, Callable[[Any, str], Any]] = {
        "`completion`": lambda router, model: router.completion(model, MESSAGES),
        "`completion`, streamed": lambda r, model: list(r.completion(model, MESSAGES, stream=True)),
        "`acompletion`": lambda router, model: router.acompletion(model, MESSAGES),
        "`acompletion`, streamed": astream,
    }
    for name, way in ways.items():
        yield compared(name, partial(way, plain, "primary"), partial(way, routed, "auto"))


def through_proxy(primary: LoopbackProvider, backup: LoopbackProvider) -> Iterator[list[str]]:
    bodies = {
        "chat/completions": {"messages": MESSAGES},
        "responses": {"input": "hi"},
        "messages": {"messages": MESSAGES, "max_tokens": 100},
    }
    with proxy(model_list(primary, backup)) as client:

        def post(path: str, body: dict[str, Any], model: str) -> None:
            client.post(f"/v1/{path}", json={**body, "model": model}).raise_for_status()

        for path, body in bodies.items():
            for stream in (False, True):
                call = partial(post, path, {**body, "stream": stream})
                name = f"`/v1/{path}`" + ", streamed" * stream
                yield compared(name, partial(call, "primary"), partial(call, "auto"))


@contextmanager
def proxy(rows: list[Any]) -> Iterator[httpx.Client]:
    key = f"sk-{secrets.token_hex(16)}"
    routed = {"model_name": "auto", "litellm_params": {"model": "langchain_routing/auto"}}
    config = {
        "model_list": [*rows, routed],
        "litellm_settings": {"callbacks": ["litellm_hooks.callback"]},
        "callback_settings": {
            "langchain_routing": {"routers": [{"name": "auto", "routes": GROUPS}]}
        },
        "general_settings": {"master_key": key},
    }
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    headers = {"authorization": f"Bearer {key}"}
    with (
        tempfile.TemporaryDirectory() as folder,
        httpx.Client(base_url=f"http://{HOST}:{port}", headers=headers, timeout=30) as client,
    ):
        path = Path(folder, "config.yaml")
        path.write_text(yaml.safe_dump(config))
        command = [sys.executable, "-c", "import litellm; litellm.run_server()"]
        command += ["--config", str(path), "--host", HOST, "--port", str(port)]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/health/liveliness")
                    break
                time.sleep(0.2)
            yield client
        finally:
            server.kill()
            server.wait()


def compared(name: str, plain: Callable[[], Any], routed: Callable[[], Any]) -> list[str]:
    taken = microseconds({"plain": plain, "routed": routed}, SECONDS)
    added = taken["routed"] / taken["plain"] - 1
    return [name, ms(taken["plain"] / 1e6), ms(taken["routed"] / 1e6), f"{added:+.1%}"]


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{2 if seconds < 0.1 else 0}f} ms"


def main() -> None:
    logging.disable(logging.CRITICAL)
    print(f"LiteLLM {version('litellm')}\n")
    words = "word " * 20
    with (
        LoopbackProvider("primary") as primary,
        LoopbackProvider("backup", "from backup") as backup,
    ):
        heading = ["Time to an answer", "LiteLLM's fallbacks", "litellm_hooks", "Lead"]
        print_table(heading, outages(primary, backup))
        primary.default = words
        columns = ["A group", "A routed name", "Added"]
        print_table(["Healthy call", *columns], healthy(primary, backup))
        if find_spec("uvicorn") and find_spec("apscheduler"):
            print_table(["Through the proxy", *columns], through_proxy(primary, backup))
        else:
            print("The proxy was not timed: it needs the `proxy` extra.")


if __name__ == "__main__":
    main()
