"""What a router adds to a healthy in-memory model, beside `with_fallbacks`."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import StructuredTool

from benchmarks.timing import InMemory, aread, microseconds, print_table
from langchain_routing import (
    AttemptCallbackHandler,
    CascadeChatModel,
    EnsembleChatModel,
    OrderedFailoverChatModel,
    Route,
    RoutingChatModel,
    policies,
)

CHUNKS = 500
Call = Callable[[Any], Any]
CALLS: dict[str, Call] = {
    "invoke": lambda model: model.invoke("hi"),
    "ainvoke": lambda model: model.ainvoke("hi"),
}
STREAMS: dict[str, Call] = {
    "stream": lambda model: list(model.stream("hi")),
    "astream": lambda model: aread(model.astream("hi")),
}


def ordered(model: Any, count: int = 2, **settings: Any) -> Any:
    routes = [Route(str(n), model, region="eu", price=n) for n in range(count)]
    return OrderedFailoverChatModel(routes, **settings)


def compare(
    label: str,
    call: Call,
    ours: Callable[[Any], Any] = ordered,
    around: Callable[[Any], Any] = lambda model: model,
    chunks: int = 1,
) -> list[str]:
    """Return a row: the bare time, and what each wrapper adds, for each call or chunk."""
    bare = InMemory(chunks=chunks)
    models = {"bare": bare, "peer": bare.with_fallbacks([bare]), "ours": ours(bare)}
    times = microseconds({name: partial(call, around(model)) for name, model in models.items()})
    base, peer, mine = (times[name] / chunks for name in models)
    added = [f"{time - base:+,.1f} ({time / base - 1:+.0%})" for time in (peer, mine)]
    # Where the peer adds next to nothing, a ratio would only show noise.
    ratio = f"{(mine - base) / (peer - base):.2f}" if peer > 1.1 * base else "n/a"
    return [label, f"{base:,.1f}", *added, ratio]


def defaults() -> Iterator[list[str]]:
    for name, call in CALLS.items():
        yield compare(f"`{name}`, for each call", call)
    for name, call in STREAMS.items():
        yield compare(f"`{name}` of one chunk, for each call", call)
    for name, call in STREAMS.items():
        yield compare(f"`{name}` of {CHUNKS} chunks, for each chunk", call, chunks=CHUNKS)


def features() -> Iterator[list[str]]:
    invoke = CALLS["invoke"]
    yield compare("`RoutingChatModel`", invoke, lambda m: RoutingChatModel.create(lambda _: m))
    yield compare("Two routers, nested", invoke, lambda model: ordered(ordered(model)))
    yield compare("200 routes", invoke, partial(ordered, count=200))
    history = [AIMessage("An answer."), HumanMessage("A question.")] * 1000
    yield compare("2,000 messages", lambda model: model.invoke(history))
    handled = {"callbacks": [AttemptCallbackHandler()]}
    yield compare("An attempt handler", lambda model: model.invoke("hi", handled))
    tools = [StructuredTool.from_function(_look_up, name=f"tool_{n}") for n in range(10)]
    yield compare("Ten bound tools", invoke, around=lambda model: model.bind_tools(tools))
    session = {"configurable": {"thread_id": "1"}}
    kinds = (
        policies.Sticky,
        policies.Fastest,
        policies.Cheapest,
        policies.Weighted,
        policies.Capable,
    )
    for count in (2, 200):
        every = [policies.InRegion("eu"), *(kind() for kind in kinds)]
        with_policies = partial(ordered, count=count, policies=every)
        yield compare(
            f"Six policies, {count} routes", lambda m: m.invoke("hi", session), with_policies
        )
    for setting in ("first_token_timeout", "idle_timeout", "timeout", "hedge_after"):
        timed = partial(ordered, **{setting: 30})
        for name, call in CALLS.items():
            yield compare(f"`{setting}`, `{name}`", call, timed)
    for setting in ("first_token_timeout", "idle_timeout"):
        timed = partial(ordered, **{setting: 30})
        for name, call in STREAMS.items():
            yield compare(f"`{setting}`, `{name}`, for each chunk", call, timed, chunks=CHUNKS)
    asking = {"input": {"messages": "hi"}, "stream_mode": "messages"}
    for name, call in {
        "stream": lambda agent: list(agent.stream(**asking)),
        "astream": lambda agent: aread(agent.astream(**asking)),
    }.items():
        yield compare(
            f"An agent's `{name}`, for each chunk", call, around=create_agent, chunks=CHUNKS
        )
    yield compare("A cascade that accepts", invoke, lambda m: CascadeChatModel([m, m], accept=bool))
    yield compare(
        "An ensemble of three (three calls)", invoke, lambda m: EnsembleChatModel([m] * 3)
    )


def _look_up(city: str, days: int = 1) -> str:
    """Give a forecast."""
    return city * days


def imports() -> Iterator[list[str]]:
    """Time both imports in one new process, so that they meet the same conditions."""
    program = (
        "from time import perf_counter as now; start = now()\n"
        "from langchain_core.language_models import BaseChatModel; base = now()\n"
        "from langchain_routing import {}; print(base - start, now() - base)"
    )
    # An installed package is compiled to bytecode, so the first run here must be allowed to be.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    for names in ("OrderedFailoverChatModel", "SemanticRoutingChatModel"):
        command = [sys.executable, "-c", program.format(names)]
        runs = [
            list(map(float, subprocess.check_output(command, env=environment).split()))
            for _ in range(9)
        ]
        base, added = (median(column) for column in zip(*runs, strict=True))
        yield [f"`{names}`", f"{base * 1e3:.0f}", f"{added * 1e3:+.0f} ({added / base:+.1%})"]


def main() -> None:
    columns = ["Bare (µs)", "`with_fallbacks` adds", "The router adds", "Ratio"]
    print_table(["Default settings", *columns], defaults())
    print_table(["Feature (`invoke` unless named)", *columns], features())
    print_table(["Import", "`BaseChatModel` (ms)", "The package adds (ms)"], imports())


if __name__ == "__main__":
    main()
