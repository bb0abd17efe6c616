"""What every failover promises: the commit, the reports, and the last error."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.errors import GraphInterrupt
from pydantic import Field

from langchain_routing import FailoverChatModel, OrderedFailoverChatModel, Route
from tests.fakes import Down, Recorder, Scripted, eventually, fails, says
from tests.ways import DIRECT, EVERY, STREAMED, WHOLE, ask, each, wait_for

# With a deadline set, attempts are read in the background. The promises are the same.
SUPERVISION = pytest.mark.parametrize(
    "settings",
    [{}, {"first_token_timeout": 30}, {"idle_timeout": 30, "timeout": 60}],
    ids=["plain", "first-token", "idle"],
)


class InTurn(FailoverChatModel):
    log: list = Field(default_factory=list)

    def select_model(self, context):
        self.log.append("select")
        return self.routes[min(len(context.attempts), len(self.routes) - 1)]

    def on_routing_update(self, context, attempt, is_terminal):
        self.log.append((attempt, is_terminal))

    @property
    def updates(self):
        return [entry for entry in self.log if entry != "select"]


@each(EVERY)
@SUPERVISION
def test_a_failure_before_output_selects_again(way, settings):
    seen = ask(way, OrderedFailoverChatModel([fails(), says("all good", "b")], **settings))
    assert seen.text == "all good"
    assert seen.trail == [("down", "outage"), ("b", "completed")]
    assert [attempt.output_committed for attempt in seen.attempts] == [False, way in STREAMED]
    assert [attempt["route"] for attempt in seen.record["attempts"]] == ["down", "b"]


@each(STREAMED)
@SUPERVISION
def test_a_failure_after_output_is_final(way, settings):
    second = says("second")
    seen = ask(way, OrderedFailoverChatModel([fails(after=["half", 0.02]), second], **settings))
    assert (seen.text, type(seen.error)) == ("half", Down)
    assert [attempt.output_committed for attempt in seen.attempts] == [True]
    assert second.calls == []


@each(WHOLE)
@SUPERVISION
def test_tokens_that_only_a_tracer_saw_commit_nothing(way, settings):
    tracer = Recorder()
    model = OrderedFailoverChatModel(
        [fails(after=["half"]), says("ok")], streaming=True, **settings
    )
    assert ask(way, model, config={"callbacks": [tracer]}).text == "ok"
    assert "half" in tracer.tokens


def test_a_failed_attempts_empty_chunks_are_dropped():
    chunks = list(OrderedFailoverChatModel([fails(after=["", ""]), says("ok")]).stream("hi"))
    assert len({chunk.id for chunk in chunks}) == 1
    assert [chunk.text for chunk in chunks] == [chunk.text for chunk in says("ok").stream("hi")]


@each(DIRECT)
def test_the_same_model_may_be_selected_again_up_to_max_attempts(way):
    model = fails()
    seen = ask(way, InTurn([model], max_attempts=3))
    assert (len(model.calls), type(seen.error)) == (3, Down)


@each(DIRECT)
def test_a_selectors_options_last_and_a_routes_do_not(way):
    class Tuning(InTurn):
        def select_model(self, context):
            if not context.attempts:
                context.options["seed"] = 1
            return super().select_model(context)

    first, second = fails(), says("ok")
    ask(way, Tuning([Route("a", first, options={"top_k": 5}), second]))
    assert (first.calls[0][1], second.calls[0][1]) == ({"seed": 1, "top_k": 5}, {"seed": 1})


@each(EVERY)
def test_each_attempt_is_reported_once_before_the_next_selection(way):
    first, second = fails(), says("ok")
    model = InTurn([first, second])
    ask(way, model)
    _, (failed, failed_last), _, (answered, answered_last) = model.log
    assert model.log[::2] == ["select", "select"]
    assert (failed.model, failed.response_completed, failed_last) == (first, False, False)
    assert (answered.model, answered.exception, answered_last) == (second, None, True)
    assert isinstance(failed.exception, Down)
    assert answered.usage["total_tokens"] == 5
    assert (answered.time_to_first_update is not None) == (way in STREAMED)


@each(DIRECT)
@pytest.mark.parametrize("first", [fails, lambda: says("ok")])
def test_the_hooks_own_error_ends_the_request(way, first):
    class Objecting(InTurn):
        async def aon_routing_update(self, context, attempt, is_terminal):
            raise KeyError("from the hook")

    second = says("never")
    seen = ask(way, Objecting([first(), second]))
    assert isinstance(seen.error, KeyError)
    assert (len(seen.attempts), second.calls) == (1, [])


def read_slowly(model, pause):
    chunks = model.stream("hi")
    for _ in range(3):
        next(chunks)
        time.sleep(pause)
    chunks.close()


def aread_slowly(model, pause):
    async def read():
        chunks = model.astream("hi")
        for _ in range(3):
            await anext(chunks)
            await asyncio.sleep(pause)
        await chunks.aclose()

    wait_for(read())


@SUPERVISION
@pytest.mark.parametrize("read", [read_slowly, aread_slowly])
def test_an_abandoned_stream_is_closed_and_recorded_without_the_readers_time(read, settings):
    upstream = Scripted(steps=["word "] * 2000)
    model = InTurn([upstream], **settings)
    started = time.perf_counter()
    read(model, pause=0.1)
    elapsed = time.perf_counter() - started
    [(attempt, is_terminal)] = model.updates
    assert (attempt.exception, attempt.response_completed, is_terminal) == (None, False, True)
    assert attempt.output_committed
    assert attempt.duration <= elapsed - 0.2
    assert eventually(lambda: upstream.streams_closed == 1)


@SUPERVISION
async def test_cancellation_selects_nothing_more(settings):
    slow, second = says("slow", after=30.0), says("never")
    model = InTurn([slow, second], **settings)
    task = asyncio.create_task(model.ainvoke("hi"))
    while not slow.calls:  # noqa: ASYNC110
        await asyncio.sleep(0.005)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert [(a.outcome, is_terminal) for a, is_terminal in model.updates] == [("cancelled", True)]
    assert (slow.streams_closed, second.calls) == (1, [])


@SUPERVISION
@pytest.mark.parametrize("error", [KeyboardInterrupt(), GraphInterrupt(), asyncio.CancelledError()])
@pytest.mark.parametrize("call", [lambda m: m.invoke("hi"), lambda m: list(m.stream("hi"))])
def test_interrupts_and_control_flow_select_nothing_more(error, call, settings):
    second = says("never")
    model = OrderedFailoverChatModel(
        [fails(error=error), second], classify=lambda _: "outage", **settings
    )
    with pytest.raises(type(error)):
        call(model)
    assert second.calls == []
    assert model.health()["down"].failures == 0


@each(EVERY)
def test_the_last_error_itself_is_raised_with_every_attempt_listed(way):
    last = Down("last")
    model = OrderedFailoverChatModel([fails("a"), fails("b", last)])
    ask(way, model)
    assert ask(way, model).error is last
    [note] = [note for note in last.__notes__ if note.startswith("Routing attempts")]
    assert "1. 'a' failed" in note
    assert "2. 'b' failed" in note


@each(DIRECT)
def test_the_route_list_is_copied_and_a_model_listed_twice_is_tried_twice(way):
    twice = fails()
    routes = [twice, twice, says("ok")]
    model = OrderedFailoverChatModel(routes)
    routes.clear()
    assert [a.route for a in ask(way, model).attempts] == ["down", "down#2", "ok"]


def test_one_instance_serves_many_threads_and_loops():
    class Echo(Scripted):
        def _play(self, messages, stop, options):
            steps = [0.001, messages[0].text] if int(messages[0].text) % 2 else [0.001, Down()]
            return Scripted(steps=steps)._play(messages, stop, options)

    model = OrderedFailoverChatModel([Echo(steps=[]), says("even")], circuit_breaker=False)

    def work(start):
        prompts = [str(number) for number in range(start, start + 20)]
        return asyncio.run(model.abatch(prompts)) if start % 40 else model.batch(prompts)

    with ThreadPoolExecutor(8) as pool:
        replies = [reply for group in pool.map(work, range(0, 160, 20)) for reply in group]
    assert [reply.text for reply in replies] == [str(n) if n % 2 else "even" for n in range(160)]
    assert [len(r.response_metadata["routing"]["attempts"]) for r in replies] == [2, 1] * 80


@pytest.mark.parametrize("client", ["openai", "anthropic"])
def test_a_new_event_loop_for_each_call_is_no_outage(primary, backup, client):
    model = OrderedFailoverChatModel([getattr(primary, client)(), backup.openai()])
    replies = [asyncio.run(model.ainvoke("hi")).text for _ in range(4)]
    assert replies == ["Hello from primary."] * 4
