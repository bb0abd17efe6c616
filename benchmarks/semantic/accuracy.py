"""Balanced error in per cent, with every router on the same vectors."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.semantic.peer import Peer
from benchmarks.semantic.tasks import Draw, Task
from benchmarks.semantic.vectors import Stored
from langchain_routing import Route
from langchain_routing.semantic import SemanticMatcher
from langchain_routing.semantic.text import routing_text

COLUMNS = ["This library", ".NET rule", "semantic-router", "semantic-router, best threshold"]


def table(tasks: list[Task], vectors: Stored, peer: Peer | None) -> Iterator[list[str]]:
    yield ["Routes × examples", *COLUMNS[: 4 if peer else 2]]
    rows = []
    for task in tasks:
        ours = [[_ours(d, vectors), _ours(d, vectors, top_k=1)] for d in task.draws]
        rows.append([*np.mean(ours, 0), *(_theirs(task, vectors, peer) if peer else [])])
        yield [task.name, *(f"{error:.1f}" for error in rows[-1])]
    yield ["**Mean**", *(f"**{error:.2f}**" for error in np.mean(rows, 0))]


def _balanced_error(draw: Draw, chosen: Sequence[str | None]) -> float:
    expected = np.array([route for _, route in draw.prompts], object)
    wrong, routed = np.array(chosen, object) != expected, expected.astype(bool)
    return 50 * float(wrong[routed].mean() + wrong[~routed].mean())


def _ours(draw: Draw, vectors: Stored, **settings: int) -> float:
    routes = [Route(name, "model", examples) for name, examples in draw.routes.items()]
    matcher = SemanticMatcher(routes, embeddings=vectors, **settings)
    scorer = matcher.warm_up()
    texts = [routing_text(text) for text, _ in draw.prompts]
    decisions = map(scorer.decide, vectors.embed_documents(texts), map(len, texts))
    return _balanced_error(draw, [decision.route for decision in decisions])


def _theirs(task: Task, vectors: Stored, peer: Peer) -> tuple[float, float]:
    """Its error as it comes, with no threshold, and at the best one for the test prompts."""
    thresholds = np.linspace(0, 1, 201)
    as_it_comes, by_threshold = [], []
    for draw in task.draws:
        peer("build", routes=draw.routes, vectors=str(vectors.path))
        choices = peer("choose", prompts=[text for text, _ in draw.prompts])
        names = np.array([name for name, _ in choices], object)
        scores = np.array([score for _, score in choices])
        as_it_comes.append(_balanced_error(draw, names))
        kept = (np.where(scores >= threshold, names, None) for threshold in thresholds)
        by_threshold.append([_balanced_error(draw, chosen) for chosen in kept])
    return float(np.mean(as_it_comes)), float(np.mean(by_threshold, 0).min())
