"""Embedders whose vectors and failures a test decides."""

import asyncio
import threading
import time

from langchain_core.embeddings import Embeddings

from langchain_routing import Route

TOPICS = (("code", "bug"), ("story", "poem"), ("lawyer",))


class Keywords(Embeddings):
    """One axis for each topic's words, and one for text with none of them."""

    def __init__(self, *failures, delay=0.0):
        self.calls = []
        self.failures = list(failures)
        self.delay = delay
        self.closed = 0
        self.running = threading.Event()
        self.running.set()

    def embed_documents(self, texts):
        self.calls.append(list(texts))
        time.sleep(self.delay)
        self.running.wait(30)
        return self.vectors(texts)

    def embed_query(self, text):
        return self.embed_documents([text])[0]

    def vectors(self, texts):
        if self.failures:
            raise self.failures.pop(0)
        counts = ([sum(map(text.count, words)) for words in TOPICS] for text in texts)
        return [[*row, float(not any(row))] for row in counts]

    def close(self):
        self.closed += 1


class AsyncKeywords(Keywords):
    """Notes which event loop each async call ran on, and which calls were cancelled."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.loops = []
        self.cancelled = 0

    async def aembed_documents(self, texts):
        self.calls.append(list(texts))
        self.loops.append(asyncio.get_running_loop())
        try:
            await asyncio.sleep(self.delay)
        except asyncio.CancelledError:
            self.cancelled += 1
            raise
        return self.vectors(texts)


class Table(Embeddings):
    """Looks each text's vector up."""

    def __init__(self, vectors):
        self.vectors = vectors

    def embed_documents(self, texts):
        return [self.vectors[text] for text in texts]

    def embed_query(self, text):
        return self.vectors[text]


EXAMPLES = ["write code", "fix this bug", "write a story", "generate a poem"]


def routes(coder="coder", writer="writer"):
    return [Route("code", coder, EXAMPLES[:2]), Route("creative", writer, EXAMPLES[2:])]
