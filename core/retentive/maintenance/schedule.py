"""What falls due with time: expiry, retention, idle threads, and getting deleted text off the disk."""

import time
from functools import partial

from retentive.context.window.compaction import close
from retentive.data.checkpoints.entries import DELETED
from retentive.data.space import Engine, Space
from retentive.data.threads.entries import ThreadHead
from retentive.maintenance.erasure import resume_erasures
from retentive.maintenance.purge import purge, purge_is_due
from retentive.maintenance.retention import apply_retention
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.rows import TABLES, Where

_EVERY_SECONDS = 600
_THREADS_PER_ROUND = 50
"""In the background. Closing a thread may call the application's model."""


class Schedule:
    """The upkeep of one store that falls due with time."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._store = engine, engine.store
        self._next = 0.0

    def when_due(self, closing: bool) -> bool:
        """Runs the upkeep that is due, and tells whether none is left for later."""
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + _EVERY_SECONDS
            resume_erasures(self._engine, begun_by=time.time() - _EVERY_SECONDS)
            self._expire_and_close(time.time(), _THREADS_PER_ROUND)
            if purge_is_due(self._store):
                purge(self._engine)
        return self._engine.searcher.snapshots.refresh(patient=not closing)

    def run(self, now: float) -> None:
        """Runs all upkeep now, whether or not it is due."""
        resume_erasures(self._engine)
        self._expire_and_close(now, None)
        purge(self._engine)
        self._engine.searcher.snapshots.refresh(patient=False)

    def _expire_and_close(self, now: float, most_threads: int | None) -> None:
        store, retention = self._store, self._engine.settings.retention
        expiring = [*Entry.types_where(lambda lifecycle: lifecycle.expires), DELETED]
        for table in TABLES:
            for owner, ids in store.backend.keys(Where(table=table, types=expiring, due_by=now)).items():
                store.write(owner, partial(_expire, ids, now))
        if retention:
            apply_retention(store, now - retention.total_seconds())
        for row in store.backend.select(Where(types=[ThreadHead.TYPE], due_by=now))[:most_threads]:
            close(Space(self._engine, partition=row.owner), ThreadHead.of(row).thread)


def _expire(ids: list[str], now: float, batch: Batch) -> None:
    batch.delete(*(row for row in batch.partition.get_many(ids) if row.due <= now))
