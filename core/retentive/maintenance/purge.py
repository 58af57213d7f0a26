"""Getting what has been deleted off the disk."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from retentive.data.space import Engine
from retentive.data.threads.entries import Advice, Recalled, quoted_by
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.lifecycle import BOOKKEEPING
from retentive.storage.rows import TABLES, TOMBSTONE_SECONDS, Where, pages
from retentive.storage.store import SETTINGS, SHARED, Store

_EVERY_SECONDS = TOMBSTONE_SECONDS - 3600
"""Tombstones say what was deleted, so a purge must come before they are dropped."""
_CLOCK_SLACK = 60


@dataclass(frozen=True, kw_only=True)
class LastPurge(Entry, type="purged", lifecycle=BOOKKEEPING):
    """The time of the store's last purge."""

    at: float

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.TYPE}


def purge_is_due(store: Store) -> bool:
    """Tells whether the routine purge is due."""
    return time.time() - _last_purge(store) >= _EVERY_SECONDS


def purge(engine: Engine, *, urgent: bool = False) -> None:
    """Gets deleted text off the disk. Unless `urgent`, it does nothing if nothing was deleted since the last purge."""
    store = engine.store
    started, deleted = time.time(), _deleted_since(store, _last_purge(store) - _CLOCK_SLACK)
    _drop_quotations(store, deleted)
    if deleted or urgent:
        engine.searcher.snapshots.purge(deleted.keys())
        store.housekeeping.purge_files(urgent=urgent)
    store.write(SETTINGS, lambda batch: batch.put(LastPurge(at=started)))


def _last_purge(store: Store) -> float:
    with store.read(SETTINGS) as settings:
        row = settings.get(LastPurge.TYPE)
    return LastPurge.of(row).at if row else 0.0


def _deleted_since(store: Store, moment: float) -> dict[str, set[str]]:
    found = (
        store.backend.keys(Where(table=table, types=[""], tombstones=True, after_seq=int(moment * 1e6)))
        for table in TABLES
    )
    return {owner: set(ids) for each in found for owner, ids in each.items() if owner != SETTINGS}


def _drop_quotations(store: Store, deleted: dict[str, set[str]]) -> None:
    """Deletes the recalled blocks and the advice that quote a deleted item.

    They hold a copy of what they quote. Windows already leave out one that has lost any of its sources.
    """
    shared = deleted.get(SHARED, set())
    for owner, ids in store.backend.keys(Where(types=[Recalled.TYPE, Advice.TYPE])).items() if deleted else ():
        if gone := shared | deleted.get(owner, set()):
            for page in pages(ids):
                rows = store.backend.select(Where(owner=owner, ids=page))
                if stale := [row.id for row in rows if not gone.isdisjoint(quoted_by(row))]:
                    store.write(owner, partial(Batch.delete_ids, ids=stale))
