"""Median time for one decision. The two routers take turns, so they share the machine's noise."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter, sleep

from langchain_core.messages import HumanMessage

from benchmarks.semantic.peer import Peer
from benchmarks.semantic.tasks import Source, long_prompt_tasks
from benchmarks.semantic.vectors import Stored
from langchain_routing import EmbeddingsAdapter, LocalEmbeddings, Route
from langchain_routing.semantic import SemanticMatcher
from langchain_routing.semantic.local import DEFAULT_MODEL, FULL_FILE, QUANTISED_FILE

ROUNDS = 7
HEADINGS = ["This library, µs", "semantic-router, µs", "Ratio"]


def ready_vectors(intents: Source, vectors: Stored, peer: Peer) -> Iterator[list[str]]:
    """From a message to a route, where the prompt's vector is known already."""
    yield ["Examples", *HEADINGS]
    prompts = [text for text, _ in intents.test[::50]]
    for routes, examples in [(6, 8), (50, 20), (100, 100)]:
        draw = intents.task(routes, examples, draws=1).draws[0]
        peer("build", routes=draw.routes, vectors=str(vectors.path))
        yield [f"{routes * examples:,}", *_race(_matcher(draw.routes, vectors), peer, prompts)]


def whole_decision(intents: Source, cache: Path, peer: Peer) -> Iterator[list[str]]:
    """With the local default and no cache, against the same model through fastembed."""
    yield ["Prompts", "Its model file", *HEADINGS]
    routes = intents.task(6, 8, draws=1).draws[0].routes
    long = [text for text, _ in long_prompt_tasks(held_out=True)[0].draws[0].prompts[::4]]
    kinds = {
        "Short": [text for text, _ in intents.test[::100]],
        "Long": long,
        "Very long": ["\n\n".join(long[start : start + 12]) for start in range(12)],
    }
    matcher = _matcher(routes, EmbeddingsAdapter(LocalEmbeddings(), cache_size=0))
    for label, file in [("full", FULL_FILE), ("quantised", QUANTISED_FILE)]:
        peer("build", routes=routes, model=[DEFAULT_MODEL, file, str(cache / "fastembed")])
        for kind, prompts in kinds.items():
            size = f"{kind}, {median(map(len, prompts)):,.0f} characters"
            yield [size, label, *_race(matcher, peer, prompts)]


def _matcher(routes: dict[str, list[str]], embeddings: object) -> SemanticMatcher:
    listed = [Route(name, "model", examples) for name, examples in routes.items()]
    matcher = SemanticMatcher(listed, embeddings=embeddings)
    matcher.warm_up()
    return matcher


def _race(matcher: SemanticMatcher, peer: Peer, prompts: list[str]) -> list[str]:
    conversations = [[HumanMessage(prompt)] for prompt in prompts]
    ours, theirs = [], []
    for _ in range(1 + ROUNDS):
        for messages in conversations:
            started = perf_counter()
            matcher.decide(messages)
            ours.append(perf_counter() - started)
        sleep(0.2)  # Worker threads spin for a while after their last job.
        theirs += peer("time", prompts=prompts)
        sleep(0.2)
    # The first round warms both up.
    mine, its = (median(seconds[len(prompts) :]) * 1e6 for seconds in (ours, theirs))
    return [f"{mine:,.0f}", f"{its:,.0f}", f"{its / mine:.1f}×"]
