"""The default embedder: a small model on ONNX Runtime."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from langchain_core.embeddings import Embeddings

from langchain_routing.core.errors import suggest
from langchain_routing.core.extras import require
from langchain_routing.semantic.adapter import EmbeddingError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
QUANTISED_FILE = "onnx/model_quantized.onnx"
FULL_FILE = "onnx/model.onnx"
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
_POOLINGS = ("mean", "cls", "last_token")


class LocalEmbeddings(Embeddings):
    """A sentence-embedding model that runs in this process. It is loaded on first use.

    Args:
        model: A Hugging Face repository, or a folder with the model and its tokenizer.
        file: The ONNX file within it. Left out: the quantised file of the default model or of a
            folder that has one, else `onnx/model.onnx` (in a folder, also `model.onnx`).
        prefix: Put before every text, such as `"query: "` for an e5 model.
        pooling: How the model's token vectors become one.
        threads: How many threads one embedding may use. Left out, one for each core.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        *,
        file: str | None = None,
        prefix: str = "",
        pooling: Literal["mean", "cls", "last_token"] = "mean",
        threads: int | None = None,
    ) -> None:
        if pooling not in _POOLINGS:
            raise ValueError(f"Unknown pooling {pooling!r}. {suggest(pooling, _POOLINGS)}")
        self.model = os.fspath(model)
        self._folder = _named_folder(model)
        if self._folder is not None:
            self.file = _file_in(self._folder, file)
        else:
            self.file = file or (QUANTISED_FILE if model == DEFAULT_MODEL else FULL_FILE)
        self.prefix, self.pooling, self.threads = prefix, pooling, threads
        self._loading = threading.Lock()
        self._engine: Any = None

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # One at a time: a quantised model scales each batch as a whole, so in larger batches
        # a text's vector would depend on its neighbours.
        vectors = self._loaded().embed([self.prefix + text for text in texts], batch_size=1)
        return [vector.tolist() for vector in vectors]

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]

    def close(self) -> None:
        """Free the model's memory. The next use loads it again."""
        self._engine = None

    def _loaded(self) -> Any:
        with self._loading:
            engine = self._engine = self._engine or self._load()
        return engine

    def _load(self) -> Any:
        fastembed = require("fastembed", "local")
        description = require("fastembed.common.model_description", "local")
        folder = self._folder or _download(self.model, self.file)
        name = f"langchain-routing/{self.pooling}/{self.file}"
        with suppress(ValueError):  # Another instance has registered this name.
            fastembed.TextEmbedding.add_custom_model(
                name,
                pooling=description.PoolingType[self.pooling.upper()],
                normalization=True,
                sources=description.ModelSource(hf=name),
                dim=0,
                model_file=self.file,
            )
        try:
            return fastembed.TextEmbedding(
                name, cache_dir=str(folder), specific_model_path=str(folder), threads=self.threads
            )
        except Exception as error:  # Bad files are a wrong set-up, not an outage that will pass.
            raise EmbeddingError(f"{self!r} could not be loaded: {error}") from error

    def __repr__(self) -> str:
        return f"LocalEmbeddings({self.model!r}, file={self.file!r})"


def _named_folder(model: str | os.PathLike[str]) -> Path | None:
    """Return the folder that `model` names, or `None` if it names a repository."""
    path = Path(model).expanduser()
    if path.is_dir():
        return path.resolve()
    if not isinstance(model, str) or path.is_absolute() or model.startswith("."):
        raise ValueError(f"LocalEmbeddings: there is no folder {str(path)!r}.")
    return None


def _file_in(folder: Path, file: str | None) -> str:
    candidates = [file] if file else [QUANTISED_FILE, FULL_FILE, "model.onnx"]
    found = next((name for name in candidates if (folder / name).is_file()), candidates[-1])
    if missing := [name for name in (found, *_TOKENIZER_FILES) if not (folder / name).is_file()]:
        raise ValueError(f"LocalEmbeddings: {str(folder)!r} lacks {', '.join(missing)}.")
    return found


def _download(repository: str, file: str) -> Path:
    """Return the repository's folder in the Hugging Face cache, which needs the network once."""
    hub = require("huggingface_hub", "local")
    names = (file, *_TOKENIZER_FILES)
    paths = [hub.try_to_load_from_cache(repository, name) for name in names]
    if not all(isinstance(path, str) for path in paths):
        paths = [hub.hf_hub_download(repository, name) for name in names]
    return Path(paths[-1]).parent
