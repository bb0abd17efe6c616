"""Any LangChain embedder as checked, normalised, cached NumPy vectors."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from langchain_routing.core.errors import RoutingError

Vectors = NDArray[np.float32]

# An embedder returns lists of Python floats, eight times the size of the array that they become.
MAX_TEXTS_PER_CALL = 2048
_CHECKED_ON_LOOP = 32


class EmbeddingError(RoutingError, ValueError):
    """An embedder can't be loaded, or gave other than one finite vector of one size per text."""


class EmbeddingsAdapter:
    """Embeds texts as rows of unit length, so that a dot product is a cosine.

    Prompts and examples are the same kind of text, so both go through `embed_documents`.

    Args:
        embeddings: Any LangChain `Embeddings`.
        cache_size: How many prompts' vectors to keep. The prompts themselves are not kept.
    """

    def __init__(self, embeddings: Embeddings, *, cache_size: int = 2048) -> None:
        if not callable(getattr(embeddings, "embed_documents", None)):
            raise TypeError(f"Expected a LangChain Embeddings; got {type(embeddings).__name__}.")
        if not isinstance(cache_size, int) or cache_size < 0:
            raise ValueError("`cache_size` must be a whole number, zero or more.")
        self.embeddings = embeddings
        self.cache_size = cache_size
        self.dimensions: int | None = None
        self._cache: OrderedDict[bytes, Vectors] = OrderedDict()
        self._lock = threading.Lock()

    @property
    def name(self) -> str:
        """The embedder's class. Its `repr` may hold a key."""
        return type(self.embeddings).__name__

    @property
    def is_async(self) -> bool:
        """Whether the embedder has async code of its own."""
        method = getattr(type(self.embeddings), "aembed_documents", Embeddings.aembed_documents)
        return method is not Embeddings.aembed_documents

    def embed(self, texts: Sequence[str], *, examples: bool = False) -> Vectors:
        """Return one row for each text. `examples` go to the embedder as they are, uncached."""
        job = _Job(self, texts, examples)
        for batch in job.batches():
            job.accept(batch, self._source(examples).embed_documents(batch))
        return job.vectors

    async def aembed(self, texts: Sequence[str], *, examples: bool = False) -> Vectors:
        """The async twin of `embed`."""
        job = _Job(self, texts, examples)
        for batch in job.batches():
            reply = await self._source(examples).aembed_documents(batch)
            if len(batch) > _CHECKED_ON_LOOP:
                await asyncio.to_thread(job.accept, batch, reply)
            else:
                job.accept(batch, reply)
        return job.vectors

    def cached(self, text: str) -> Vectors | None:
        """Return the vector of a prompt that was embedded lately."""
        key = _key(text)
        with self._lock:
            if (vector := self._cache.get(key)) is not None:
                self._cache.move_to_end(key)
        return vector

    def _remember(self, text: str, vector: Vectors) -> None:
        key, vector = _key(text), vector.copy()  # A view would keep its whole batch alive.
        vector.flags.writeable = False
        with self._lock:
            self._cache[key] = vector
            if len(self._cache) > self.cache_size:
                self._cache.popitem(last=False)

    def _source(self, examples: bool) -> Embeddings:
        # Cache-backed embeddings store every document. Prompts stay out unless the user opted in.
        if examples or getattr(self.embeddings, "query_embedding_store", None) is not None:
            return self.embeddings
        return getattr(self.embeddings, "underlying_embeddings", self.embeddings)

    def _checked(self, reply: Any, count: int) -> Vectors:
        try:
            vectors = np.asarray(reply, dtype=np.float64)
        except (TypeError, ValueError):
            raise self._invalid("vectors of differing sizes, or not of numbers") from None
        if vectors.ndim and len(vectors) != count:
            raise self._invalid(f"{len(vectors)} vectors for {count} texts")
        if vectors.ndim != 2 or not vectors.size:
            raise self._invalid(f"an array of shape {vectors.shape} for {count} texts")
        if self.dimensions not in (None, vectors.shape[1]):
            raise self._invalid(f"vectors of size {vectors.shape[1]} after size {self.dimensions}")
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
        if not np.isfinite(lengths).all():
            raise self._invalid("a vector that is not finite")
        self.dimensions = vectors.shape[1]
        return (vectors / np.where(lengths, lengths, 1)).astype(np.float32)

    def _invalid(self, problem: str) -> EmbeddingError:
        return EmbeddingError(f"The embedder {self.name} returned {problem}.")

    def __repr__(self) -> str:
        return f"<EmbeddingsAdapter for {self.name}>"


class _Job:
    """Fills one result, from the cache and then from the embedder."""

    def __init__(self, adapter: EmbeddingsAdapter, texts: Sequence[str], examples: bool) -> None:
        if isinstance(texts, str):
            raise TypeError("`texts` is a list of texts, not one text.")
        self._adapter, self._examples = adapter, examples
        self._missing: dict[str, list[int]] = {}
        self.vectors: Vectors = np.empty((len(texts), 0), np.float32)
        for row, text in enumerate(texts):
            if not examples and (vector := adapter.cached(text)) is not None:
                self._fill([row], vector)
            else:
                self._missing.setdefault(text, []).append(row)

    def batches(self) -> Iterator[list[str]]:
        texts = list(self._missing)
        for start in range(0, len(texts), MAX_TEXTS_PER_CALL):
            yield texts[start : start + MAX_TEXTS_PER_CALL]

    def accept(self, batch: list[str], reply: Any) -> None:
        for text, vector in zip(batch, self._adapter._checked(reply, len(batch)), strict=True):
            self._fill(self._missing[text], vector)
            if not self._examples:
                self._adapter._remember(text, vector)

    def _fill(self, rows: list[int], vector: Vectors) -> None:
        if not self.vectors.size:
            self.vectors = np.empty((len(self.vectors), len(vector)), np.float32)
        for row in rows:
            self.vectors[row] = vector


def _key(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
