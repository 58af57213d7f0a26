"""The list in which results are returned."""

from typing import Any, TypeVar

from retentive.types.display import Displayed
from retentive.types.hit import Hit
from retentive.types.tables import as_arrow, as_pandas, columns_of

T = TypeVar("T")


class Listing(list[T], Displayed):
    """An ordinary list of results, which can also be shown or turned into a table."""

    def __repr__(self) -> str:
        return "[" + ",\n ".join(map(repr, self)) + "]"

    def to_arrow(self) -> Any:
        """Returns the results as a `pyarrow.Table`."""
        return as_arrow(columns_of(self[0] if self else Hit), zip(self))

    def to_pandas(self) -> Any:
        """Returns the results as a `DataFrame`."""
        return as_pandas(self.to_arrow())
