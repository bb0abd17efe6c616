"""What a request's messages hold, read in one cheap pass and with no tokenizer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage

# A block's type, in LangChain's and the providers' formats, and the profile key that it needs.
_MEDIA = {
    "image": "image_inputs",
    "image_url": "image_inputs",
    "input_image": "image_inputs",
    "audio": "audio_inputs",
    "input_audio": "audio_inputs",
    "video": "video_inputs",
}


@dataclass
class Contents:
    """The texts that reach any model, and a profile key for each block of media."""

    texts: list[str] = field(default_factory=list)
    media: list[str] = field(default_factory=list)


def contents_of(messages: Iterable[BaseMessage]) -> Contents:
    """Reasoning is left out: another provider never sees it."""
    contents = Contents()
    for message in messages:
        if isinstance(content := message.content, str):
            contents.texts.append(content)
        else:
            _add_blocks(contents, content)
    return contents


def _add_blocks(contents: Contents, blocks: Iterable[Any]) -> None:
    for block in blocks:
        if isinstance(block, str):
            contents.texts.append(block)
        elif isinstance(block, Mapping):
            kind = str(block.get("type"))
            if kind in _MEDIA:
                contents.media.append(_MEDIA[kind])
            elif isinstance(text := block.get("text"), str) and kind != "reasoning":
                contents.texts.append(text)
            elif kind == "tool_result":
                inner = block.get("content")
                _add_blocks(contents, inner if isinstance(inner, list) else [inner])
