"""The rows of statements."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from retentive.search.language import reader
from retentive.search.language.network import load_network
from retentive.storage.entry import Entry
from retentive.storage.ids import derived_id
from retentive.storage.lifecycle import BOOKKEEPING, Lifecycle

LASTING = "is:lasting"
"""The label of a statement about who the user is, what they like or how they work."""
EVENT = "is:event"
"""The label of a statement about something that they did."""
LINKER_FILE = Path(__file__).with_name("linker.json")


def models_version() -> str:
    """Returns the label of the statements that today's fitted models made. Others are ignored, and read again."""
    return f"read2:{reader.shipped_reader().version}-{load_network(LINKER_FILE).version}"


@dataclass(frozen=True, kw_only=True)
class Statement(Entry, type="statement", lifecycle=Lifecycle(exported=False)):
    """A span of a user's message, or all of a short fact. It is deleted with its source, and copies none of its text.

    Its row has the source's thread, scope and time, the span's keywords and vector, the reader's reading as its blob,
    and as its parent the user's message before the source.
    """

    UNMASKED = ("source",)

    id: str = ""
    source: str
    start: int
    end: int
    gist: tuple[int, int]
    """The part of the span that tells something, without a lead-in or a question."""
    whole: bool = False
    """Whether the span is all of its source."""
    written: int = 0
    """The source's `seq`, which settles ties of time."""
    withdraws: dict[str, float] = field(default_factory=dict)
    """The ids of the earlier statements that it may correct, complete or take back, with how likely each is."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.id, "lookup": self.source}


@dataclass(frozen=True, kw_only=True)
class ImportUnderWay(Entry, type="importing", lifecycle=BOOKKEEPING):
    """Says that a large import is adding messages, so that no recall waits to read them for statements."""

    until: float
    """It lapses by itself, in case the import is killed."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.TYPE}


def statement_id(said_in: object, text: str, start: int, end: int) -> str:
    """Returns the id of a span of a text. It stays the same when the rest of the text is corrected or forgotten."""
    return derived_id(said_in, text[start:end], text.count(text[start:end], 0, start))


@dataclass(frozen=True, kw_only=True)
class StatementCursor(Entry, type="extracted", lifecycle=BOOKKEEPING):
    """How far a partition has been read for statements."""

    UNMASKED = ("model",)

    seq: int = 0
    model: str = ""
    version: str = ""
    """The embedder and the fitted models that were used. With others, everything is read again."""
    embedded_to: int | None = None
    """The `seq` at which the embedder failed. What came after is read again once it works."""
    unlinked_from: float | None = None
    """The time of the earliest statement that has not been compared with those before it."""
    speakers: tuple[str, ...] = ()
    """Hashes of the first two names on the user's messages. With two, this is a group's memory."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.TYPE}
