"""The embedder at work: the examples once, and then each prompt."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future

from langchain_routing.semantic.adapter import EmbeddingsAdapter, Vectors
from langchain_routing.semantic.decision import Reason
from langchain_routing.semantic.guard import Call, Guard, UnavailableError
from langchain_routing.semantic.local import LocalEmbeddings
from langchain_routing.semantic.scorer import Scorer
from langchain_routing.semantic.waiting import Loop, Steps, in_thread


class Index:
    """Owns the scorer, which is built on first use, and every call to the embedder."""

    def __init__(
        self,
        adapter: EmbeddingsAdapter,
        examples: Sequence[str],
        fit: Callable[[Vectors], Scorer],
        timeout: float | None,
    ) -> None:
        self.scorer: Scorer | None = None
        self._adapter, self._examples, self._fit = adapter, examples, fit
        # The local model can't hang, and its first download takes as long as it takes.
        self._is_local = type(adapter.embeddings) is LocalEmbeddings
        self._guard = Guard(adapter.name, None if self._is_local else timeout)
        self._lock = threading.Lock()
        self._build: Call[Scorer] | None = None
        self._build_thread: int | None = None

    def ready(self, loop: Loop, *, patient: bool = False) -> Steps[Scorer]:
        """Return the scorer. A `patient` caller has no deadline and gets the embedder's errors."""
        while self.scorer is None:
            build = self._shared_build(loop, patient)
            try:
                if patient:
                    yield build.future, None
                    return build.future.result()
                return (yield from self._guard.result(build, examples=True))
            except CancelledError:
                continue  # The event loop that began the build has shut down.
        return self.scorer

    def vectors(self, prompts: Sequence[str], loop: Loop) -> Steps[dict[str, Vectors | Reason]]:
        """Return each prompt's vector, or the reason why it has none."""
        found: dict[str, Vectors | Reason] = {}
        for prompt in prompts:
            if (vector := self._adapter.cached(prompt)) is not None:
                found[prompt] = vector
        if missing := [prompt for prompt in dict.fromkeys(prompts) if prompt not in found]:
            try:
                found.update(zip(missing, (yield from self._embed(missing, loop)), strict=True))
            except UnavailableError as unavailable:
                found.update(dict.fromkeys(missing, unavailable.reason))
        return found

    def _embed(self, prompts: list[str], loop: Loop) -> Steps[Vectors]:
        if self._is_local and loop is None:
            return self._adapter.embed(prompts)
        self._guard.admit()
        future: Future[Vectors]
        if loop and (self._is_local or self._adapter.is_async):
            future = asyncio.run_coroutine_threadsafe(self._adapter.aembed(prompts), loop)
        else:
            future = in_thread(lambda: self._adapter.embed(prompts))
        try:
            return (yield from self._guard.result(self._guard.watch(future, len(prompts))))
        finally:
            future.cancel()

    def _shared_build(self, loop: Loop, patient: bool) -> Call[Scorer]:
        with self._lock:
            build = self._build
            if build and self.scorer:
                return build
            # A sync caller would block the very event loop that the build is waiting on.
            blocks_build = loop is None and self._build_thread == threading.get_ident()
            if not build or build.future.done() or build.seconds_left == 0 or blocks_build:
                if not patient:
                    self._guard.admit()
                loop = loop if self._adapter.is_async else None
                future = in_thread(lambda: self._run_build(loop))
                build = self._build = self._guard.watch(future, len(self._examples))
                self._build_thread = threading.get_ident() if loop else None
            return build

    def _run_build(self, loop: Loop) -> Scorer:
        if loop is None:
            vectors = self._adapter.embed(self._examples, examples=True)
        else:
            embedding = self._adapter.aembed(self._examples, examples=True)
            vectors = asyncio.run_coroutine_threadsafe(embedding, loop).result()
        # Kept even if every request has stopped waiting, so that a slow embedder gets there too.
        self.scorer = self._fit(vectors)
        self._guard.recovered()
        return self.scorer
