import numpy as np
import pytest
from langchain_classic.embeddings import CacheBackedEmbeddings
from langchain_classic.storage import LocalFileStore
from langchain_core.messages import HumanMessage

from langchain_routing import EmbeddingsAdapter
from langchain_routing.semantic import EmbeddingError, SemanticMatcher
from langchain_routing.semantic.adapter import MAX_TEXTS_PER_CALL
from tests.semantic.embedders import EXAMPLES, Keywords, Table, routes


async def test_vectors_have_unit_length_and_a_zero_vector_stays_zero():
    adapter = EmbeddingsAdapter(Table({"a": [3, 4], "b": [0, 0], "c": [1e30, 0]}))
    assert adapter.embed(["a", "b", "a"]) == pytest.approx(
        np.array([[0.6, 0.8], [0, 0], [0.6, 0.8]])
    )
    assert await adapter.aembed(["c", "a"]) == pytest.approx(np.array([[1, 0], [0.6, 0.8]]))


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ([[1, 0]], "1 vectors for 2 texts"),
        ([[1, 0], [1]], "differing sizes"),
        ([["a"], ["b"]], "not of numbers"),
        ([[1, 0], [float("nan"), 0]], "not finite"),
        ([[1, 0], [float("inf"), 0]], "not finite"),
        ([[], []], "shape"),
        ([1, 2], "shape"),
        (None, "shape"),
    ],
)
def test_bad_vectors_name_the_embedder(reply, problem):
    class Broken(Keywords):
        def vectors(self, texts):
            return reply

    with pytest.raises(EmbeddingError, match=f"The embedder Broken returned .*{problem}"):
        EmbeddingsAdapter(Broken()).embed(["a", "b"])


def test_the_cache_keeps_the_most_lately_used():
    embeddings = Keywords()
    adapter = EmbeddingsAdapter(embeddings, cache_size=2)
    for text in "abacab":
        adapter.embed([text])[:] = 0
    assert embeddings.calls == [["a"], ["b"], ["c"], ["b"]]
    assert adapter.embed(["b"]).any()


def test_very_many_texts_are_sent_in_parts():
    embeddings = Keywords()
    vectors = EmbeddingsAdapter(embeddings).embed([*map(str, range(MAX_TEXTS_PER_CALL)), "bug"])
    assert list(map(len, embeddings.calls)) == [MAX_TEXTS_PER_CALL, 1]
    assert vectors[-1].tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("store_prompts", [False, True])
def test_cache_backed_embeddings_spare_a_restart(tmp_path, store_prompts):
    embeddings = Keywords()
    for _ in range(2):
        cached = CacheBackedEmbeddings.from_bytes_store(
            embeddings,
            LocalFileStore(tmp_path),
            key_encoder="sha256",
            query_embedding_cache=store_prompts,
        )
        matcher = SemanticMatcher(routes(), embeddings=cached)
        assert matcher.decide([HumanMessage("a bug")]).route == "code"
    assert embeddings.calls == [EXAMPLES, ["a bug"]] + [["a bug"]] * (not store_prompts)
