"""What is kept of a forgetting or a correction, so that it is not undone. None of it is text."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from retentive.data.space import thread_key
from retentive.storage.entry import Entry
from retentive.storage.ids import derived_id
from retentive.storage.lifecycle import Lifecycle, Retention
from retentive.storage.partition import Partition
from retentive.storage.rows import Row

_BYTES_PER_RETRACTION = 1000
_DISTINCT_WORDS = {"": 0, "user": 3}
_DISTINCT_REPLY_WORDS = 8
"""A text with fewer, such as "yes" or "Noted, thanks", is too common to be known again by itself."""


@dataclass(frozen=True, kw_only=True)
class Retraction(Entry, type="retraction", lifecycle=Lifecycle(retention=Retention.BY_AGE)):
    """Says that a message or a memory was forgotten, in whole or in part, or was corrected."""

    UNMASKED = ("digests", "gone", "calls")

    id: str
    at: datetime
    ref: str
    """The message's node or the memory. It is still there if some of it was left, or it was corrected."""
    thread: str | None = None
    digests: tuple[str, ...] = ()
    """One for each of its earlier texts."""
    gone: tuple[str, ...] = ()
    """The rows that were deleted with it, which an earlier export must not bring back."""
    calls: tuple[str, ...] = ()
    """The ids of the memory tools' calls that were redacted with it."""
    is_correction: bool = False

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.id, "thread": thread_key(self.thread), "at": self.at.timestamp()}


def digest(role: str, text: str, previous: str = "") -> str:
    """Returns a hash by which a message is known again, or with no role a memory.

    A short one is known only together with the text of the `previous` message.
    """
    spaced = text.split()
    is_distinct = len(spaced) >= _DISTINCT_WORDS.get(role, _DISTINCT_REPLY_WORDS)
    return derived_id(role, spaced, [] if is_distinct else previous.split())


class Retractions:
    """A user's retractions, kept current as rows change."""

    def __init__(self) -> None:
        self._all: dict[str, Retraction] = {}
        self._by_digest: dict[str, str] = {}

    @classmethod
    def of(cls, partition: Partition) -> "Retractions":
        return partition.view("retractions", cls, seed=partial(partition.of_type, Retraction.TYPE))

    def __len__(self) -> int:
        return len(self._all)

    @property
    def size(self) -> int:
        return _BYTES_PER_RETRACTION * len(self._all)

    def apply(self, row: Row) -> None:
        self._all.pop(row.id, None)
        if row.type == Retraction.TYPE:
            self._all[row.id] = Retraction.of(row)
            self._by_digest |= dict.fromkeys(self._all[row.id].digests, row.id)

    def with_digest(self, digest: str) -> Retraction | None:
        """Returns the latest retraction of the text that has this digest."""
        return self._all.get(self._by_digest.get(digest, ""))

    def forgettings_since(self, moment: datetime | None) -> list[Retraction]:
        """Lists those that are no mere correction, and came after a moment."""
        return [each for each in self._all.values() if not each.is_correction and (not moment or each.at > moment)]

    def gone(self) -> set[str]:
        return {id for each in self._all.values() for id in each.gone}
