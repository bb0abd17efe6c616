"""The default scorer, learned from the examples."""

import numpy as np

from langchain_routing.semantic.adapter import Vectors
from langchain_routing.semantic.decision import Decision
from langchain_routing.semantic.examples import Examples
from langchain_routing.semantic.scorer import Floats, Scorer


class LearnedScorer(Scorer):
    """Ranks routes by their nearest example, against a threshold derived from the examples."""

    def __init__(self, examples: Examples, vectors: Vectors, threshold: float | None) -> None:
        super().__init__(examples, vectors)
        if threshold is None:
            sample = vectors[:: 1 + len(vectors) // 1024]
            pairs = (sample @ sample.T)[~np.eye(len(sample), dtype=bool)]
            threshold = float(pairs.mean() + 0.2 * (1 - pairs.mean())) if pairs.size else 0.3
        self._threshold = threshold

    def _judge(self, similarities: Floats, length: int, left_out: int | None) -> Decision:
        scores = np.maximum.reduceat(similarities, self.examples.bounds[:-1])
        best = int(scores.argmax())
        return self._decision(similarities, scores, best, scores.item(best), self._threshold)
