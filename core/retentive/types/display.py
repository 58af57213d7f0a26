"""What lets a result show itself in a notebook. Its imports point up a layer, so they wait until one is shown."""

from typing import Any, TypeVar

T = TypeVar("T")


class Displayed:
    __slots__ = ()

    def _repr_html_(self) -> str | None:
        from retentive.notebook.views import view

        return view(self)


class Listing(list[T], Displayed):
    """An ordinary list of results, which can also be shown or turned into a table."""

    def __repr__(self) -> str:
        return "[" + ",\n ".join(map(repr, self)) + "]"

    def to_arrow(self) -> Any:
        from retentive.transfer.tables import tabulated

        return tabulated(self)

    def to_pandas(self) -> Any:
        from retentive.transfer.tables import as_pandas

        return as_pandas(self.to_arrow())
