"""A pytest plugin with real Redis servers on loopback, which a test may kill or freeze."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress

import pytest

HOST = "127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


class RedisServer:
    """One `redis-server`, with no persistence. `arguments` go on its command line."""

    def __init__(self, folder, *arguments):
        program = shutil.which("redis-server")
        if program is None:
            reason = "redis-server is not installed, and the Redis tests need it"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        self.port = free_port()
        self.url = f"redis://{HOST}:{self.port}"
        self._log = folder / f"redis-{self.port}.log"
        self._command = [program, "--bind", HOST, "--port", str(self.port), "--save", ""]
        self._command += ["--dir", str(folder), "--logfile", str(self._log), *arguments]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.kill()

    def start(self):
        """Start empty; after `kill`, on the same port."""
        self._process = subprocess.Popen(self._command)
        deadline = time.monotonic() + 20
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((HOST, self.port), 1) as connection:
                connection.sendall(b"PING\r\n")
                if connection.recv(64):
                    return
            time.sleep(0.01)
        self.kill()
        pytest.fail(f"redis-server did not start; see {self._log}")

    def kill(self):
        self._process.kill()
        self._process.wait()

    def freeze(self):
        """Keep every connection open, and answer nothing."""
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    """The URL of a server that all tests share, so each needs names of its own."""
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture
def redis_server(tmp_path):
    """A server for one test to kill, restart or freeze."""
    with RedisServer(tmp_path) as server:
        yield server
