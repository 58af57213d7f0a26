"""What falls due with time: expiry, retention, idle threads, and getting deleted text off the disk."""

import math
import time
from collections.abc import Callable
from functools import partial

from retentive.context.llm.distilling import distil
from retentive.context.window.compaction import close
from retentive.data.checkpoints.entries import DELETED
from retentive.data.space import Engine, Space, User
from retentive.data.statements.extraction import extract_statements
from retentive.data.threads.entries import ThreadHead
from retentive.maintenance.erasure import resume_erasures
from retentive.maintenance.purge import purge, purge_is_due
from retentive.maintenance.retention import apply_retention
from retentive.search.indexing.reindex import fill_missing_vectors
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.rows import MEMORIES, NEVER, TABLES, Where, table_of

_EVERY_SECONDS = 600
_PAUSE_SECONDS = 300
"""A thread that has been quiet for this long is distilled, without waiting for it to close."""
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
            self._distil_open_threads(time.time() - _PAUSE_SECONDS, 0 if closing else _THREADS_PER_ROUND)
            if purge_is_due(self._store):
                purge(self._engine)
        indexer, stop = self._engine.indexer, lambda: self._store.worker.stopped
        embedded = closing or not indexer.vectors_missing or fill_missing_vectors(self._store, indexer, stop)
        self._extract_statements(self._store.written, stop)
        return self._engine.searcher.snapshots.refresh(patient=not closing) and embedded

    def run(self, now: float) -> None:
        """Runs all upkeep now, whether or not it is due."""
        self._store.backlog.require_made_up()
        self._engine.indexer.try_again()
        fill_missing_vectors(self._store, self._engine.indexer)
        resume_erasures(self._engine)
        self._expire_and_close(now, None)
        self._distil_open_threads(math.inf, None)
        self._extract_statements({*self._store.backend.keys(Where(types=[User.TYPE]))}, bool)
        purge(self._engine)
        self._engine.searcher.snapshots.refresh(patient=False)

    def _extract_statements(self, owners: set[str], stop: Callable[[], bool]) -> None:
        while owners and not stop():
            if table_of(owner := owners.pop()) == MEMORIES:
                extract_statements(self._engine, owner, stop=stop)

    def _distil_open_threads(self, quiet_since: float, most: int | None) -> None:
        if self._engine.settings.llm and not self._engine.settings.extractor:
            rows = self._store.backend.select(Where(types=[ThreadHead.TYPE], due_by=NEVER / 2))
            heads = [(row.owner, ThreadHead.of(row)) for row in rows if row.at <= quiet_since]
            for owner, head in [(owner, head) for owner, head in heads if head.distilled != head.tip][:most]:
                distil(Space(self._engine, partition=owner), head.thread)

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
