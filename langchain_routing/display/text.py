"""Users' text, made harmless, and the plain HTML that holds it.

Nothing here sets a colour or needs a style, so it reads in any theme and where styles are stripped.
"""

from collections.abc import Iterable, Sequence
from html import escape

# Persian, the Indic scripts and emoji need these two, which are invisible.
_JOINERS = "\u200c\u200d"


def label(text: str, limit: int = 28) -> str:
    """Return one short line with control characters spelt out. Names often differ at the end."""
    if len(text) > limit:
        tail = limit // 3
        text = f"{text[: limit - tail - 1]}…{text[-tail:]}"
    line = " ".join(text.split())
    return "".join(c if c.isprintable() or c in _JOINERS else ascii(c)[1:-1] for c in line)


def quoted(text: str, limit: int = 120) -> str:
    """Return `text` as HTML. Inside `<code>`, a notebook takes no `$...$` for mathematics."""
    return f"<code>{escape(label(text, limit))}</code>"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table of cells that are HTML already."""

    def line(tag: str, cells: Sequence[str]) -> str:
        opening = f'<{tag} style="text-align:left">'
        return f"<tr>{''.join(f'{opening}{cell}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', headings)}</thead><tbody>{body}</tbody></table>"


def folded(summary: str, html: str) -> str:
    return f"<details><summary>{summary}</summary>{html}</details>"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def seconds(value: float) -> str:
    return f"{value * 1000:.0f} ms" if value < 0.9995 else f"{value:,.2f} s"
