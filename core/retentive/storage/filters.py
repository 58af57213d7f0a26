"""Labels that rows carry, and the filter that a search applies to them before it ranks."""

from collections.abc import Collection
from dataclasses import dataclass

from retentive.search.indexing.terms import words
from retentive.storage.rows import Row, derived_id

GLOBAL = "in:global"
SPEAKER = "by:"
TRACE, ITEM = "is:trace", "is:item"
"""Traces and a key-value store's items are searched only when asked for."""


def scope_label(scope: str, within: str | None) -> str:
    return GLOBAL if scope == "global" else f"in:{derived_id(scope, within)}"


def tag_label(tag: str) -> str:
    return f"tag:{derived_id(tag.casefold())}"


def speaker_label(name: str) -> str:
    return SPEAKER + "+".join(words(name))


def labelled(*labels: str | None) -> str:
    return " ".join(filter(None, labels))


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    required_labels: tuple[tuple[str, ...], ...] = ()
    """A row must carry at least one label from each group."""
    excluded_labels: tuple[str, ...] = (TRACE, ITEM)
    thread: str | None = None
    since: float | None = None
    until: float | None = None
    discovered: tuple[int, int] | None = None
    hidden: Collection[str] = ()
    """Ids of rows to leave out."""

    def admits(self, row: Row) -> bool:
        """For one row, what `Index.allowed` works out for all."""
        labels = set(row.labels.split())
        return (
            all(labels.intersection(group) for group in self.required_labels)
            and labels.isdisjoint(self.excluded_labels)
            and self.thread in (None, row.thread)
            and (self.since is None or row.at >= self.since)
            and (self.until is None or row.at <= self.until)
            and (self.discovered is None or self.discovered[0] <= row.discovered <= self.discovered[1])
            and row.id not in self.hidden
        )
