"""The rows of statements."""

from dataclasses import dataclass
from typing import Any

from retentive.storage.entry import Entry
from retentive.storage.ids import derived_id
from retentive.storage.lifecycle import BOOKKEEPING, Lifecycle

LASTING = "is:lasting"
"""The label of a statement about who the user is, or what they like or must avoid."""


@dataclass(frozen=True, kw_only=True)
class Statement(Entry, type="statement", lifecycle=Lifecycle(exported=False)):
    """A span of a user's message, or all of a short fact. It is deleted with its source, and copies none of its text.

    Its row has the source's thread, scope and time, the span's keywords and vector, the probe's reading as its blob,
    and as its parent the user's message before the source.
    """

    UNMASKED = ("source",)

    source: str
    start: int
    end: int
    gist: tuple[int, int]
    """The part of the span that tells something, without a lead-in or a question."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": derived_id(self.source, self.start), "lookup": self.source}


@dataclass(frozen=True, kw_only=True)
class StatementCursor(Entry, type="extracted", lifecycle=BOOKKEEPING):
    """How far a partition has been read for statements."""

    UNMASKED = ("model",)

    seq: int = 0
    model: str = ""
    """The embedder that was used. With another, everything is read again."""
    embedded_to: int | None = None
    """The `seq` at which the embedder failed. What came after is read again once it works."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.TYPE}
