import json
import signal
import subprocess
import sys

import pytest

from langchain_routing.testing import Fault, Reply

ACTIVE = "[red]x[/] :smile: \x1b]0;title\x07\x1b[2J\x9b1m\u202e\rend\n\tnext"


def test_the_reply_goes_to_stdout_and_the_attempts_to_stderr(command, two_routes, provider):
    provider.script(Fault.overloaded())
    code, out, err = command("ask", "hi", two_routes)
    assert (code, out) == (0, "Hello from a.\n")
    assert "1. 'first' failed" in err
    assert "2. 'second' completed" in err


def test_json(command, two_routes, provider):
    provider.script(Fault.overloaded(), ACTIVE)
    code, out, _ = command("ask", "hi", two_routes, "--json")
    reply = json.loads(out)
    assert (code, reply["text"], reply["route"]) == (0, ACTIVE, "second")
    assert [attempt["outcome"] for attempt in reply["attempts"]] == ["failed", "completed"]
    assert out.replace("\n", "").isprintable()


def test_a_reply_stays_text(command, two_routes, provider):
    provider.script(ACTIVE)
    expected = r"[red]x[/] :smile: \x1b]0;title\x07\x1b[2J\x9b1m\u202eend" + "\n\tnext\n"
    assert command("ask", "hi", two_routes).out == expected


@pytest.mark.parametrize("dash", [[], ["-"]])
def test_the_prompt_from_standard_input(command, two_routes, provider, dash):
    assert command("ask", *dash, two_routes, stdin="é\nb\r\n".encode("utf-8-sig")).code == 0
    assert provider.requests[0].body["messages"][0]["content"] == "é\nb"


@pytest.mark.parametrize(
    ("stdin", "message"),
    [(b" \n", "empty"), (b"\xff", "not UTF-8"), (b"x" * 10_000_001, "longer than")],
    ids=["empty", "binary", "long"],
)
def test_a_bad_prompt_is_a_mistake(command, two_routes, provider, stdin, message):
    code, _, err = command("ask", two_routes, stdin=stdin)
    assert (code, provider.request_count) == (2, 0)
    assert message in err


def test_a_failed_request_lists_its_attempts_but_no_providers_text(command, two_routes, provider):
    provider.default = Fault.status(401, message="Incorrect key: hunter2")
    code, out, err = command("ask", "hi", two_routes)
    assert (code, out) == (1, "")
    assert "2. 'second' failed" in err
    as_json = command("ask", "hi", two_routes, "--json")
    assert [attempt["status"] for attempt in json.loads(as_json.out)["attempts"]] == [401, 401]
    assert "hunter2" not in err + as_json.out + as_json.err
    with pytest.raises(Exception, match="request failed") as caught:
        command("ask", "hi", two_routes, "--traceback")
    assert "hunter2" in str(caught.value.__cause__)


def test_a_reply_that_breaks_off_is_a_failure(command, two_routes, provider):
    provider.script(Fault.cut(after=2))
    assert command("ask", "hi", two_routes)[:2] == (1, "Hello from\n")


def test_a_mistake_in_the_file(command, config):
    code, out, err = command("ask", "hi", config("routes: [a]\ntimout: 1"), "--json")
    assert code == 2
    assert "line 2: timout" in err
    assert "Did you mean 'timeout'" in json.loads(out)["error"]


@pytest.mark.parametrize(("ending", "code"), [("interrupt", 130), ("closed pipe", 141)])
def test_it_ends_quietly(two_routes, provider, ending, code):
    provider.script(Reply("word " * 1000, chunk_delay=0.05))
    argv = [sys.executable, "-m", "langchain_routing", "ask", "hi", two_routes]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(4) == b"word"
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
        assert process.wait(30) == code
        assert process.stderr.read() == b""
