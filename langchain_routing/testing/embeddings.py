"""OpenAI's embeddings endpoint, with bag-of-words vectors: shared words make texts near."""

import base64
import math
import re
import struct
import zlib
from typing import Any

_DIMENSIONS = 256


def respond(body: dict[str, Any]) -> dict[str, Any]:
    inputs = body["input"]
    if isinstance(inputs, str) or isinstance(inputs[0], int):
        inputs = [inputs]
    # LangChain's client sends token ids in place of text.
    bags = [re.findall(r"\w+", str(item).lower()) for item in inputs]
    vectors = [_vector(bag, body.get("dimensions") or _DIMENSIONS) for bag in bags]
    as_base64 = body.get("encoding_format") == "base64"
    tokens = sum(map(len, bags))
    return {
        "object": "list",
        "model": body.get("model"),
        "data": [
            {"object": "embedding", "index": index, "embedding": _pack(v) if as_base64 else v}
            for index, v in enumerate(vectors)
        ],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


def _vector(bag: list[str], dimensions: int) -> list[float]:
    counts = [0] * dimensions
    for word in bag or [""]:
        counts[zlib.crc32(word.encode()) % dimensions] += 1
    length = math.hypot(*counts)
    return [count / length for count in counts]


def _pack(vector: list[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
