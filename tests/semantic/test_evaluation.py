import json

import numpy as np
import pytest

from tests.semantic.test_scorers import at, build, clusters


def evaluate(groups, prompts, **options):
    """Evaluate `prompts`, which are pairs of a vector and a route."""
    matcher = build(groups, **options)
    matcher.adapter.embeddings.vectors.update({f"p{i}": v for i, (v, _) in enumerate(prompts)})
    return matcher.evaluate([(f"p{i}", route) for i, (_, route) in enumerate(prompts)])


def test_the_figures_of_a_small_case():
    prompts = [*zip(at(0.9, 0.6, 0.4, 0.1, -0.8), ["a", "a", None, "default", "a"], strict=True)]
    result = evaluate({"a": [[1, 0]], "b": [[-1, 0]]}, prompts, top_k=1)
    assert result.accuracy == pytest.approx(0.6)
    assert result.accuracy_by_route == {"a": pytest.approx(2 / 3), "default": 0.5}
    assert result.confusion["a"] == {"a": 2, "b": 1, "default": 0}
    assert result.balanced_error == pytest.approx((1 / 3 + 1 / 2) / 2)
    assert [(m.prompt, m.got, m.nearest) for m in result.misroutes] == [
        ("p4", "b", "b 0"),
        ("p2", "a", "a 0"),
    ]
    assert (result.best_threshold, result.best_balanced_error) == (0.5, pytest.approx(1 / 6))
    assert json.loads(json.dumps(result.to_dict()))["curve"][0]["default_error"] == 1
    assert "p4" not in repr(result) + repr(result.misroutes)


@pytest.mark.parametrize("options", [{}, {"top_k": 3, "score_aggregation": "sum"}])
def test_the_best_threshold_gives_the_promised_error_as_a_setting(options):
    groups, draw = clusters([4, 4], dimensions=6)
    prompts = [(v, route) for i, route in enumerate([*groups, None]) for v in draw(i, 40)]
    first = evaluate(groups, prompts, **options)
    second = evaluate(groups, prompts, score_threshold=first.best_threshold, **options)
    assert 0 < second.balanced_error == first.best_balanced_error
    assert first.best_balanced_error == pytest.approx(min(p.balanced_error for p in first.curve))


@pytest.mark.parametrize("options", [{}, {"top_k": 1}, {"top_k": 99, "score_threshold": 0}])
def test_with_no_data_each_example_is_left_out(options):
    groups, _ = clusters([6, 6, 1])
    groups["r1"] = np.vstack([groups["r1"], groups["r0"][2]])
    result = build(groups, **options).evaluate()
    assert (result.leave_one_out, result.count, result.best_threshold) == (True, 14, None)
    assert result.accuracy_by_route["r2"] == 0
    assert result.confusion["r1"]["r1"] == 6
    assert (result.clashes[0].example, result.clashes[0].other_example) == ("r0 2", "r1 6")
    json.dumps(result.to_dict(), allow_nan=False)


def test_examples_that_keep_apart_do_not_clash():
    assert build(clusters([6, 6, 1])[0]).evaluate().clashes == []
    assert build(clusters([6])[0]).evaluate().clashes == []


def test_labels_may_be_a_mapping():
    assert build(clusters([3, 3])[0]).evaluate({"r0": ["r0 1", "r1 1"]}).accuracy == 0.5


@pytest.mark.parametrize(
    ("labelled", "message"),
    [
        ([("x", "r00")], "Did you mean 'r0'"),
        ([("x", "r0"), (" ", "r0")], "prompt 2 must be a pair"),
        (["xy"], "must be a pair"),
        ({"x": "r0"}, "list of prompts"),
        ([], "empty"),
    ],
)
def test_bad_labels_are_named(labelled, message):
    with pytest.raises(ValueError, match=message):
        build(clusters([3, 3])[0]).evaluate(labelled)
