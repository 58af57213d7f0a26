"""Listing what a user has stored, a page at a time."""

import time
from collections.abc import Iterable
from typing import Unpack

from retentive.data.facts import StoredFact
from retentive.data.searching import Filters, filter_for, has_metadata
from retentive.data.space import Names, Space, names_in
from retentive.data.threads.entries import Node, StoredSummary
from retentive.storage.entry import Entry
from retentive.storage.rows import Row
from retentive.types import Hit, Record
from retentive.types.limits import checked_count

_TYPE_OF_KIND = {"conversational": Node.TYPE, "tool_log": Node.TYPE, "summary": StoredSummary.TYPE}


def listed(
    space: Space, kind: Names = None, limit: int | None = None, offset: int = 0, **filters: Unpack[Filters]
) -> list[Record]:
    """Lists memories, newest first. Messages and summaries are among them if `kind` or `role` asks for them."""
    wanted, metadata = filter_for(space, kind, **filters), filters.get("metadata")
    checked_count(offset, "offset", 0)
    count = None if limit is None else offset + checked_count(limit, "limit", 0)
    types = {StoredFact.TYPE, *(_TYPE_OF_KIND.get(name, StoredFact.TYPE) for name in names_in(kind, "kind"))}
    types |= {Node.TYPE} if filters.get("role") else set()

    def keep(rows: list[Row]) -> Iterable[Row]:
        passing = (row for row in rows if row.cuts and row.due > time.time() and wanted.admits(row))
        return (row for row in passing if not metadata or has_metadata(Entry.of(row).hit().metadata, metadata))

    with space.read() as partition:
        rows = [row for type in types for row in partition.newest(type, count, keep)]
    rows.sort(key=lambda row: (row.at, row.seq), reverse=True)
    return [
        StoredFact.of(row).record if row.type == StoredFact.TYPE else as_record(Entry.of(row).hit())
        for row in rows[offset:count]
    ]


def as_record(hit: Hit) -> Record:
    """Presents a message or a summary as a memory, whose `name` is the speaker or else the role."""
    return Record(
        id=hit.ref,
        text=hit.text,
        kind=hit.kind,
        at=hit.at,
        name=hit.name or hit.role,
        thread=hit.thread,
        project=hit.project,
        tags=hit.tags,
        metadata=hit.metadata,
    )
