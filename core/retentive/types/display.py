"""What lets a result show itself in a notebook. The views in `notebook/` register here."""

from functools import singledispatch
from typing import Any


@singledispatch
def as_html(result: Any) -> str | None:
    """Returns the result's view, or None to leave it to the notebook, which then shows the text form."""
    return None


class Displayed:
    """A mixin that gives a result its notebook view."""

    __slots__ = ()

    def _repr_html_(self) -> str | None:
        return as_html(self)
