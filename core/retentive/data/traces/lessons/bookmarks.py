"""Finding the latest few traces for a cause or a project by id, however many traces there are."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from retentive.data.space import thread_key
from retentive.data.traces.entries import TraceCall
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.ids import derived_id
from retentive.storage.lifecycle import Lifecycle
from retentive.workspace.arguments import command_of

_SLOTS = 6


@dataclass(frozen=True, kw_only=True)
class Bookmark(Entry, type="bookmark", lifecycle=Lifecycle()):
    """One of the few calls that are kept at hand under a key. It is a part of the call's trace, and goes with it."""

    UNMASKED = ("key", "call")

    key: str
    slot: int
    trace: str
    thread: str | None
    call: str
    at: datetime

    def index_columns(self) -> dict[str, Any]:
        return {
            "id": derived_id(self.key, self.slot),
            "lookup": self.trace,
            "thread": thread_key(self.thread),
            "at": self.at.timestamp(),
        }


def cause_key(entry: TraceCall) -> str:
    """Returns the key of a failure's cause. A command fails alike whatever the tool that runs it is called."""
    tool = entry.call.name if command_of(entry.call) is None else ""
    return derived_id("cause", tool, entry.failure.pattern if entry.failure else "")


def project_key(project: str) -> str:
    """Returns the key of the runs that worked in a project."""
    return derived_id("runs in", project)


def bookmarks(batch: Batch, key: str) -> list[Bookmark]:
    """Returns the bookmarks under a key, the latest first."""
    ids = [derived_id(key, slot) for slot in range(_SLOTS)]
    rows = {row.id: row for row in batch.partition.get_many(ids)} | {
        id: batch.rows[id] for id in ids if id in batch.rows
    }
    return sorted((Bookmark.of(row) for row in rows.values() if row.type), key=lambda each: each.at, reverse=True)


def bookmark(batch: Batch, key: str, entry: TraceCall) -> None:
    """Keeps a call under a key, in the place of another of its trace, or else of the oldest if there is no room."""
    held = bookmarks(batch, key)
    own = [each.slot for each in held if each.trace == entry.trace]
    free = sorted(set(range(_SLOTS)) - {each.slot for each in held})
    older = [each.slot for each in reversed(held) if each.at <= entry.at]
    for slot in (own or free or older)[:1]:
        batch.put(Bookmark(key=key, slot=slot, trace=entry.trace, thread=entry.thread, call=entry.id, at=entry.at))
