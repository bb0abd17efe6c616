"""The contract with the HTTP libraries: `hang_up` finds the socket that each one blocks on."""

import datetime
import ipaddress
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial

import httpx
import httpx2
import pytest
import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from langchain_routing.engine.private import hang_up

HEAD = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nhi\r\n"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=loopback")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, path = serialization.Encoding.PEM, tmp_path_factory.mktemp("tls") / "loopback.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(secret + signed.public_bytes(pem))
    return path


def with_httpx(library, url, trust, on_headers):
    with (
        library.Client(verify=trust, timeout=60, trust_env=False) as client,
        client.stream("GET", url) as response,
    ):
        on_headers()
        response.read()


def with_urllib3(url, trust, on_headers):
    with urllib3.PoolManager(ssl_context=trust, timeout=60, retries=False) as pool:
        response = pool.request("GET", url, preload_content=False)
        on_headers()
        response.read()


CLIENTS = {
    "httpx": partial(with_httpx, httpx),
    "httpx2": partial(with_httpx, httpx2),
    "urllib3": with_urllib3,
}


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(
    ("scheme", "stage"),
    [(scheme, stage) for scheme in ("http", "https") for stage in ("headers", "body")]
    + [("https", "handshake")],
)
def test_a_blocked_read_ends_and_the_server_sees_it(client, scheme, stage, certificate):
    has_headers, errors = threading.Event(), []

    def fetch(url):
        try:
            CLIENTS[client](url, ssl.create_default_context(cafile=certificate), has_headers.set)
        except Exception as error:
            errors.append(error)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"{scheme}://127.0.0.1:{listener.getsockname()[1]}/"
        reader = threading.Thread(target=fetch, args=(url,), daemon=True)
        reader.start()
        listener.settimeout(10)
        connection = listener.accept()[0]
    connection.settimeout(10)
    if scheme == "https" and stage != "handshake":
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate)
        connection = tls.wrap_socket(connection, server_side=True)
    with connection:
        assert connection.recv(65536)
        if stage == "body":
            connection.sendall(HEAD)
            assert has_headers.wait(10)
        hang_up(reader)
        reader.join(10)
        assert (reader.is_alive(), len(errors)) == (False, 1)
        with suppress(ConnectionResetError):
            while connection.recv(65536):
                pass


def read_from(*connections, after=None):
    def read():
        if after:
            after.wait()
        for connection in connections:
            connection.makefile("rb").read()

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    return reader


def test_later_sockets_are_shut_down_too_and_other_threads_are_left_alone():
    pairs = [socket.socketpair() for _ in range(3)]
    go = threading.Event()
    reader, bystander = read_from(pairs[0][0], pairs[1][0], after=go), read_from(pairs[2][0])
    hang_up(reader)
    go.set()
    reader.join(10)
    hang_up(reader)
    assert (reader.is_alive(), bystander.is_alive()) == (False, True)
    for near, far in pairs:
        far.close()
        near.close()


def test_a_collection_during_a_hang_up_does_not_deadlock():
    program = """
import gc, threading
from langchain_routing.engine.private import hang_up

class Litter:
    def __init__(self):
        self.cycle = self
    def __del__(self):
        threading.Thread(target=int).start()

gc.set_threshold(20)
never = threading.Event()
for _ in range(10):
    threads = [threading.Thread(target=never.wait, daemon=True) for _ in range(30)]
    for thread in threads:
        thread.start()
    Litter()
    hang_up(threads[0])
never.set()
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_the_exit_lets_a_thread_that_was_hung_up_on_unwind():
    program = """
import threading
from langchain_routing.engine import private
private.EXIT_GRACE = 30
thread = threading.Timer(0.3, print, ["unwound"])
thread.daemon = True
thread.start()
private.hang_up(thread)
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=60) == b"unwound\n"
