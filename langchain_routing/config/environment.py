"""Values that come from environment variables."""

import os
import re

from langchain_routing.config.errors import Place

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_REFERENCE = re.compile(
    rf"\Aos\.environ/(?P<whole>{_NAME})\Z|\$\{{(?P<part>{_NAME})\}}"
    r"|(?P<escaped>\$\$\{)|\Aos\.environ/|\$\{"
)


def variables(text: str) -> list[str]:
    """Return the names of the variables that `text` refers to."""
    names = (match["whole"] or match["part"] for match in _REFERENCE.finditer(text))
    return list(filter(None, names))


def expand(text: str, place: Place) -> str:
    """Fill in `os.environ/NAME` and `${NAME}`. What a variable holds is not expanded again."""

    def lookup(match: re.Match[str]) -> str:
        if match["escaped"]:
            return "${"
        if not (name := match["whole"] or match["part"]):
            raise place.error(
                "A variable is written `${NAME}` or `os.environ/NAME`. For a plain `${`, use `$${`."
            )
        if not os.environ.get(name):
            raise place.error(f"The environment variable {name} is not set, or is empty.")
        return os.environ[name]

    return _REFERENCE.sub(lookup, text)
