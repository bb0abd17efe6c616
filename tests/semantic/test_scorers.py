import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage

from langchain_routing import Route
from langchain_routing.semantic import SemanticMatcher
from tests.semantic.embedders import Table


def build(groups, **options):
    """A matcher over `groups`, which maps route names to their examples' vectors."""
    texts = {name: [f"{name} {i}" for i in range(len(rows))] for name, rows in groups.items()}
    table = Table({t: v for name in groups for t, v in zip(texts[name], groups[name], strict=True)})
    default = Route("default", "model", texts.pop("default", ()))
    routes = [Route(name, "model", examples) for name, examples in texts.items()]
    return SemanticMatcher(routes, default, embeddings=table, **options)


def decide(matcher, vector):
    key = str(len(matcher.adapter.embeddings.vectors))
    matcher.adapter.embeddings.vectors[key] = vector
    return matcher.decide([HumanMessage(key)])


def at(*cosines):
    return [[cosine, math.sqrt(1 - cosine**2)] for cosine in cosines]


@pytest.mark.parametrize(
    ("groups", "options", "route", "score"),
    [
        ({"a": at(0.8, 0.7), "b": at(0.9, 0.1)}, {"top_k": 1}, "b", 0.9),
        ({"a": at(0.8, 0.7), "b": at(0.9, 0.1)}, {"top_k": 3}, "b", 0.9),
        ({"a": at(0.8, 0.7), "b": at(0.9, 0.1)}, {"top_k": 99}, "a", 0.75),
        ({"a": at(0.8, 0.7), "b": at(0.9)}, {"top_k": 3, "score_aggregation": "sum"}, "a", 1.5),
        ({"a": at(0.3)}, {"score_aggregation": "mean"}, "a", 0.3),
        ({"a": at(0.29)}, {"score_aggregation": "mean"}, "default", 0.29),
        ({"a": at(-0.5), "b": at(-0.6)}, {"top_k": 1, "score_threshold": -1}, "a", -0.5),
        ({"a": at(0.5), "b": at(0.5)}, {"top_k": 2}, "a", 0.5),
        ({"a": at(0.5, 0.5), "b": at(1)}, {"top_k": 3, "score_aggregation": "sum"}, "b", 1),
    ],
)
def test_the_top_k_rule(groups, options, route, score):
    decision = decide(build(groups, **options), [1, 0])
    assert (decision.route, decision.score) == (route, pytest.approx(score))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 9), st.sampled_from(["mean", "sum"]))
def test_the_top_k_rule_agrees_with_its_plain_statement(seed, top_k, aggregation):
    random = np.random.default_rng(seed)
    pool = random.normal(size=(6, 37)) + 0.6  # Few vectors, so that many examples tie.
    groups = {name: pool[random.integers(6, size=random.integers(1, 5))] for name in "abc"}
    prompt = random.normal(size=37) + 0.6
    cosines = [
        (name, math.fsum(row * prompt) / math.hypot(*row) / math.hypot(*prompt))
        for name, rows in groups.items()
        for row in rows
    ]
    votes = {}
    for name, cosine in sorted(cosines, key=lambda pair: -pair[1])[:top_k]:
        votes.setdefault(name, []).append(cosine)
    totals = {
        n: round(sum(v) / (len(v) if aggregation == "mean" else 1), 9) for n, v in votes.items()
    }
    best = max(totals, key=totals.get)
    decision = decide(build(groups, top_k=top_k, score_aggregation=aggregation), prompt)
    assert decision.route == (best if totals[best] >= 0.3 else "default")


def clusters(sizes, offset=0.0, dimensions=128):
    """Examples for each route, and a function that draws more. `offset` crowds them, as e5 does."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(len(sizes) + 1, dimensions))

    def draw(topic, count):
        return centres[topic] + 0.7 * random.normal(size=(count, dimensions)) + offset

    return {f"r{topic}": draw(topic, size) for topic, size in enumerate(sizes)}, draw


@pytest.mark.parametrize("offset", [0, 3])
@pytest.mark.parametrize("sizes", [[5, 5, 5], [1, 1, 1], [1, 3, 200], [8], [2, 1500, 1500]])
def test_the_learned_scorer_needs_no_threshold_at_any_scale(sizes, offset):
    groups, draw = clusters(sizes, offset)
    matcher = build(groups)
    for topic, route in enumerate([*groups, "default"]):
        assert sum(decide(matcher, each).route == route for each in draw(topic, 20)) >= 18


def test_the_default_routes_examples_are_left_alone():
    groups, draw = clusters([5, 5])
    lookalikes = draw(0, 10) + draw(2, 10)
    assert {decide(build(groups), each).route for each in lookalikes[5:]} == {"r0"}
    matcher = build({**groups, "default": lookalikes[:5]})
    assert {decide(matcher, each).reason for each in lookalikes[5:]} == {"default_example"}
    assert {decide(matcher, each).route for each in draw(0, 5)} == {"r0"}


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.lists(st.tuples(*[st.integers(-1, 1)] * 2), min_size=1, max_size=3), min_size=1))
def test_degenerate_examples_give_finite_and_repeatable_decisions(rows):
    groups = {f"r{number}": vectors for number, vectors in enumerate(rows)}
    first, second = (decide(build(groups), rows[0][0]) for _ in range(2))
    assert first.to_dict() == second.to_dict()
    assert np.isfinite([first.score, first.threshold, *first.scores.values()]).all()
    assert first.reason == "matched" or not any(rows[0][0])


def test_fifty_thousand_examples_fit_in_half_a_gibibyte():
    groups, draw = clusters([1000] * 50, dimensions=384)
    tracemalloc.start()
    try:
        matcher = build(groups, embedding_timeout=None)
        assert decide(matcher, draw(7, 1)[0]).route == "r7"
        assert decide(matcher, draw(50, 1)[0]).route == "default"
        assert tracemalloc.get_traced_memory()[1] < 2**29
    finally:
        tracemalloc.stop()
