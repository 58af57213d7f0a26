"""Getting what has been deleted off the disk.

What is purged follows from the tombstones that are there, and never from a time: clocks differ, and go back.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from zlib import crc32

from retentive.data.space import Engine
from retentive.data.threads.entries import Advice, Recalled, quoted_by
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.lifecycle import BOOKKEEPING
from retentive.storage.owners import SETTINGS, SHARED, is_shared, nearest_shared, readable_by
from retentive.storage.rows import MEMORIES, TABLES, TOMBSTONE_SECONDS, Row, Where, by_owner, pages
from retentive.storage.store import Store

_EVERY_SECONDS = TOMBSTONE_SECONDS - 3600
"""Tombstones say what was deleted, so a purge must come before they are dropped."""
_QUOTING = (Recalled.TYPE, Advice.TYPE)


@dataclass(frozen=True, kw_only=True)
class LastPurge(Entry, type="purged", lifecycle=BOOKKEEPING):
    """The store's last routine purge."""

    at: float
    shared_seq: int = 0
    """The last deletion from the shared space that it saw to. Any user's blocks may quote those."""
    checksum: int = 0
    """That of the tombstones that it saw."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.TYPE}


def purge_is_due(store: Store, *, overdue: bool = False) -> bool:
    """Tells whether the routine purge is due, or else so `overdue` that no background worker can be seeing to it."""
    return not 0 <= time.time() - _last_purge(store).at < (TOMBSTONE_SECONDS if overdue else _EVERY_SECONDS)


def purge(engine: Engine, stop: Callable[[], bool] = bool) -> bool:
    """Gets all deleted text off the disk, and tells whether it got to the end before `stop` said so."""
    store, started, last = engine.store, time.time(), _last_purge(engine.store)
    tombstones = [row for table in TABLES for row in _tombstones(store, table=table) if row.owner != SETTINGS]
    checksum = sum(crc32(f"{row.owner} {row.id} {row.seq}".encode()) for row in tombstones)
    unseen = [row for row in tombstones if row.owner != SHARED or row.seq > last.shared_seq]
    if checksum != last.checksum and not _purge(engine, unseen, stop, urgent=False):
        return False
    shared_seq = max((row.seq for row in tombstones if row.owner == SHARED), default=last.shared_seq)
    store.write(SETTINGS, lambda batch: batch.put(LastPurge(at=started, shared_seq=shared_seq, checksum=checksum)))
    return True


def purge_erased(engine: Engine, erased: Mapping[str, int]) -> None:
    """Gets off the disk, at once, what was deleted from some partitions.

    Each comes with a change of its shared space, after which that space's deletions are purged too.
    """
    shared = {(nearest_shared(owner), after) for owner, after in erased.items()}
    tombstones = [row for owner in erased for row in _tombstones(engine.store, owner=owner)]
    tombstones += [row for owner, after in shared for row in _tombstones(engine.store, owner=owner, after_seq=after)]
    _purge(engine, tombstones, bool, urgent=True)


def _purge(engine: Engine, tombstones: list[Row], stop: Callable[[], bool], *, urgent: bool) -> bool:
    store = engine.store
    deleted = {owner: set(ids) for owner, ids in by_owner(row[:2] for row in tombstones).items()}
    shared = any(map(is_shared, deleted))
    # Only a deletion from a shared space can be quoted outside its own partition.
    scans = [Where(types=_QUOTING)] if shared else [Where(owner=owner, types=_QUOTING) for owner in deleted]
    for where in scans:
        for owner, ids in store.backend.keys(where).items() if where.source == MEMORIES else ():
            if gone := {id for each in readable_by(owner) for id in deleted.get(each, ())}:
                _drop_quotations(store, owner, ids, gone)
            if stop():
                return False
        if stop():
            return False
    engine.searcher.snapshots.purge(deleted.keys())
    store.housekeeping.purge_files(urgent=urgent)
    return True


def _last_purge(store: Store) -> LastPurge:
    with store.read(SETTINGS) as settings:
        row = settings.get(LastPurge.TYPE)
    return LastPurge.of(row) if row else LastPurge(at=0.0)


def _tombstones(store: Store, **conditions: Any) -> list[Row]:
    return store.backend.select(Where(types=[""], tombstones=True, **conditions))


def _drop_quotations(store: Store, owner: str, ids: list[str], gone: set[str]) -> None:
    """Deletes those of the recalled blocks and pieces of advice that quote a deleted item.

    They hold a copy of what they quote. Windows already leave out one that has lost any of its sources.
    """
    for page in pages(ids):
        rows = store.backend.select(Where(owner=owner, ids=page))
        if stale := [row.id for row in rows if not gone.isdisjoint(quoted_by(row))]:
            store.write(owner, partial(Batch.delete_ids, ids=stale))
