"""A real language model behind two processes of `transformers serve`, one of which gets killed.

Set ROUTING_TEST_SERVER to the `transformers` program of an environment that has
`transformers[serving]` and PyTorch, and download the model first.
"""

import os
import subprocess
import time

import httpx
import pytest
from langchain_openai import ChatOpenAI

from langchain_routing import OrderedFailoverChatModel, Route
from tests import ways
from tests.fakes import eventually
from tests.redis_server import free_port
from tests.ways import ask

PROGRAM = os.environ.get("ROUTING_TEST_SERVER")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France?"

pytestmark = [
    pytest.mark.skipif(not PROGRAM, reason="ROUTING_TEST_SERVER names no server program"),
    pytest.mark.timeout(900),
]


class Server:
    def __init__(self, log):
        self.port = free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", log

    def start(self):
        address = ["--host", "127.0.0.1", "--port", str(self.port)]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [PROGRAM, "serve", MODEL, "--device", "cpu", "--dtype", "float32", *address],
                env={**os.environ, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"},
                stdout=log,
                stderr=log,
            )

    def wait_until_ready(self):
        while True:
            assert self.process.poll() is None, self.log.read_text()
            try:
                return httpx.get(f"{self.url}/health", trust_env=False).raise_for_status()
            except httpx.HTTPError:
                time.sleep(0.5)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def model(self):
        return ChatOpenAI(model=MODEL, base_url=f"{self.url}/v1", api_key="none", temperature=0)


@pytest.fixture
def servers(tmp_path):
    pair = [Server(tmp_path / f"{name}.log") for name in ("primary", "backup")]
    for server in pair:
        server.start()
    try:
        for server in pair:
            server.wait_until_ready()
        yield pair
    finally:
        for server in pair:
            server.kill()


def test_failover_the_final_error_and_recovery(servers):
    primary, backup = servers
    router = OrderedFailoverChatModel(
        [Route("primary", primary.model()), Route("backup", backup.model())], max_tokens=12
    )

    def step(title, way, question=QUESTION, **options):
        seen = ask(way, router, question, **options)
        print(f"{title}: {seen.text!r}, {seen.attempts}, circuit {circuit()}")
        return seen

    def circuit():
        return router.health()["primary"].state

    def stream_and_kill(model, input, config, options, seen):
        for chunk in model.stream(input, config, **options):
            seen.add(chunk)
            if len(seen.text.split()) >= 3:
                primary.kill()

    healthy = step("Healthy", ways.stream)
    assert "Paris" in healthy.text
    assert healthy.trail == [("primary", "completed")]

    primary.kill()
    for way in (ways.stream, ways.astream, ways.invoke):
        seen = step(f"Killed before {way.__name__}", way)
        assert "Paris" in seen.text
        assert seen.trail == [("primary", "outage"), ("backup", "completed")]
    assert circuit() == "open"
    assert step("While the circuit is open", ways.aagent).trail == [("backup", "completed")]

    primary.start()
    primary.wait_until_ready()
    assert eventually(lambda: circuit() == "half_open", seconds=10)
    seen = step("Brought back", ways.stream)
    assert (seen.text, seen.trail, circuit()) == (healthy.text, healthy.trail, "closed")

    seen = step("Killed in mid-stream", stream_and_kill, "Tell a long story.", max_tokens=400)
    assert (seen.trail, seen.attempts[0].output_committed) == ([("primary", "outage")], True)
    assert seen.error is seen.attempts[0].exception
    assert step("The next request", ways.ainvoke).trail[-1] == ("backup", "completed")

    backup.kill()
    seen = step("Both killed", ways.stream)
    assert sorted(seen.trail) == [("backup", "outage")] * 3 + [("primary", "outage")] * 3
    assert (seen.text, seen.error) == ("", seen.attempts[-1].exception)
    assert all(str(attempt) in seen.error.__notes__[-1] for attempt in seen.attempts)
