"""Vectors that are computed once, and then read by every router."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings
from tqdm import tqdm

from langchain_routing.semantic.text import routing_text


class Stored(Embeddings):
    """Looks vectors up in a file, to which `model` adds any of `texts` that are missing."""

    def __init__(self, path: Path, model: Embeddings, texts: Iterable[str]) -> None:
        self.path = path
        self.vectors: dict[str, np.ndarray] = {}
        if path.exists():
            with np.load(path) as file:
                known = json.loads(file["texts"].tobytes())
                self.vectors.update(zip(known, file["vectors"], strict=True))
        wanted = {form for text in texts for form in (text, routing_text(text))}
        if missing := sorted(wanted - self.vectors.keys()):
            for text in tqdm(missing, f"Embedding with {path.stem}", mininterval=5):
                self.vectors[text] = np.array(model.embed_query(text), np.float32)
            names = np.frombuffer(json.dumps(list(self.vectors)).encode(), np.uint8)
            np.savez(path, texts=names, vectors=np.array(list(self.vectors.values())))

    def embed_documents(self, texts: list[str]) -> list:
        return [self.vectors[text] for text in texts]

    def embed_query(self, text: str) -> list:
        return self.vectors[text].tolist()
