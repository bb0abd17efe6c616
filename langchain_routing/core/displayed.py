"""Lets a notebook show an object."""

from typing import Any


class Displayed:
    """Shown as its `_view`, which imports `langchain_routing.display` only when asked."""

    def _view(self) -> Any:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return str(self._view().html())

    def _ipython_display_(self) -> None:
        self._view().show()
