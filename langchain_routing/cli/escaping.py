"""Keeps a user's or a model's text from acting on the terminal."""

import re

# Control characters other than tab and line feed, direction overrides and lone surrogates.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """Spell out each control character. One at a time, so a stream's chunks can't join into one."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r", ""))


def one_line(text: str) -> str:
    """The same, where a line break could pass for a line of our own."""
    return inert(" ".join(text.split()))
