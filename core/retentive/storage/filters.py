"""Which rows a search may return."""

import operator
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from retentive.storage.labels import Label
from retentive.storage.rows import Row

RETELLING = (Label.SUMMARY, Label.TRACE)
"""The labels of rows that only retell a thread's messages."""
_COMPARISONS = {">=": operator.ge, "<=": operator.le}


class Bound(NamedTuple):
    """A limit on one numeric column, which reads the same for a row, an array of rows and SQL."""

    column: str
    comparison: str
    value: float

    def holds_for(self, rows: object) -> Any:
        """Tests a `Row`, or anything that has the column as an array."""
        return _COMPARISONS[self.comparison](getattr(rows, self.column), self.value)

    def sql(self) -> str:
        return f"{self.column} {self.comparison} {self.value!r}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    """The conditions that a row must meet to be returned by a search."""

    required_labels: tuple[tuple[str, ...], ...] = ()
    """A row must carry at least one label from each group."""
    excluded_labels: tuple[str, ...] = (Label.TRACE, Label.ITEM)
    """Traces and a key-value store's items are searched only when asked for."""
    thread: str | None = None
    bounds: tuple[Bound, ...] = ()
    hidden: Collection[str] = ()
    """Ids of rows to leave out."""
    thread_in_view: str | None = None
    """A thread whose summaries and traces are left out, since its window tells of them."""

    def admits(self, row: Row) -> bool:
        """Tells whether one row passes. `Index.allowed` tests all of a partition's rows at once."""
        return (
            all(any(map(row.has, group)) for group in self.required_labels)
            and not any(map(row.has, self.excluded_labels))
            and self.thread in (None, row.thread)
            and all(bound.holds_for(row) for bound in self.bounds)
            and row.id not in self.hidden
            and not (row.thread == self.thread_in_view and any(map(row.has, RETELLING)))
        )
