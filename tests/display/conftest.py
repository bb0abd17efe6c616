import sys
from base64 import b64decode
from html.parser import HTMLParser
from types import SimpleNamespace

import IPython.display
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text


class Page(HTMLParser):
    """What a browser would make of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.unfolded, self._depth = set(), "", "", 0
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._depth += tag == "details"
        self.text += " " * (tag in ("td", "th"))

    def handle_endtag(self, tag):
        self._depth -= tag == "details"

    def handle_data(self, data):
        self.text += data
        self.unfolded += "" if self._depth else data


@pytest.fixture
def show(monkeypatch):
    """Show an object as a notebook would, and return the picture, its words and the page."""
    outputs, figures, savefig = [], [], Figure.savefig
    monkeypatch.setattr(IPython.display, "display", lambda data, raw: outputs.append(data))
    monkeypatch.setattr(Figure, "savefig", lambda f, file: (figures.append(f), savefig(f, file)))

    def show(thing):
        outputs.clear()
        if hasattr(thing, "_ipython_display_"):
            thing._ipython_display_()
        else:
            outputs.append({"text/html": thing._repr_html_()})
        assert not any({"image/png", "text/html"} <= set(output) for output in outputs)
        png = b"".join(b64decode(output.get("image/png", "")) for output in outputs)
        figure = figures[-1] if png else None
        texts = [text for text in figure.findobj(Text) if text.get_text()] if png else []
        assert not any(text.get_parse_math() or text.get_usetex() for text in texts)
        page = Page("".join(output.get("text/html", "") for output in outputs))
        return SimpleNamespace(
            png=png, figure=figure, words=list(map(Text.get_text, texts)), page=page
        )

    return show


@pytest.fixture
def without_plots(monkeypatch):
    for name in ("matplotlib", "pandas"):
        monkeypatch.setitem(sys.modules, name, None)
