"""What falls due with time: expiry, retention, idle threads, and getting deleted text off the disk."""

import math
import time
from collections.abc import Callable
from functools import partial

from retentive.data.catching_up import catch_up_with_writes
from retentive.data.checkpoints.entries import DELETED
from retentive.data.space import Engine, User
from retentive.data.statements.entries import models_version
from retentive.data.statements.extraction import owners_read_by_older_models
from retentive.data.traces.recording.untraced import complete_traces
from retentive.maintenance.erasure import resume_erasures
from retentive.maintenance.idle_threads import IdleThreads, has_model
from retentive.maintenance.purge import purge, purge_is_due
from retentive.maintenance.retention import apply_retention
from retentive.maintenance.rounds import last_round, run_round
from retentive.search.indexing.pending import index_pending
from retentive.search.indexing.reindex import fill_missing_vectors
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.rows import MEMORIES, TABLES, Where, table_of

Stop = Callable[[], bool]

_EVERY_SECONDS = 600
_LOOK_SECONDS = 60
"""How often a process looks whether a round is free to take."""
_PURGE_LEASE_SECONDS = 3600
_REREAD_SECONDS = 6 * 3600
_PAUSE_SECONDS = 300
"""A thread that has been quiet for this long is distilled, without waiting for it to close."""
_CLOSING_SECONDS = 0.5
"""What `close()` gives to expiry and retention, for the sake of stores that only short-lived processes write to."""
_WITH_MODEL = "threads, with a model"
_DEFER_SECONDS = 24 * 3600
"""For this long after a round with a model, processes that have none leave idle threads alone."""


class Schedule:
    """The upkeep of one store that falls due with time."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._store = engine, engine.store
        self._next = 0.0

    def when_due(self, closing: bool) -> bool:
        """Runs the upkeep that is due, and tells whether none is left for later."""
        indexer, stop = self._engine.indexer, self._store.worker.give_way
        if not self._store.is_writer:
            self._catch_up(self._store.written, stop)  # what a recall began, and had no time to finish
            return True
        for owner in [*self._store.written] if closing else ():
            if table_of(owner) == MEMORIES:
                complete_traces(self._engine, owner)
                index_pending(self._store, indexer, owner)
        if time.monotonic() >= self._next:
            self._take_rounds(closing)
            self._next = time.monotonic() + _LOOK_SECONDS
        embedded = closing or not indexer.vectors_missing or fill_missing_vectors(self._store, indexer, stop)
        # A steady writer can outpace this for good, and the flush that comes after it must not wait so long.
        self._catch_up(self._store.written, lambda: stop() or self._store.worker.is_behind)
        return (closing or not stop()) and self._engine.searcher.snapshots.refresh(patient=not closing) and embedded

    def run(self, now: float) -> None:
        """Runs all upkeep now, whether or not it is due."""
        self._store.backlog.require_saved()
        self._engine.indexer.try_again()
        fill_missing_vectors(self._store, self._engine.indexer)
        resume_erasures(self._engine)
        self._expire(now, bool)
        self._apply_retention(now, bool)
        IdleThreads(engine=self._engine, now=now, quiet_since=math.inf, background=False).tend()
        self._catch_up({*self._store.backend.keys(Where(types=[User.TYPE]))}, bool)
        purge(self._engine)
        self._engine.searcher.snapshots.refresh(patient=False)

    def _take_rounds(self, closing: bool) -> None:
        """Runs each job that no other process has lately. One that needs a setting is left to those that have it."""
        engine, store, now = self._engine, self._store, time.time()
        deadline = time.monotonic() + _CLOSING_SECONDS
        stop: Stop = (lambda: time.monotonic() > deadline) if closing else store.worker.give_way
        run_round(store, "expiry", _EVERY_SECONDS, partial(self._expire, now, stop))
        if engine.settings.retention:
            run_round(store, "retention", _EVERY_SECONDS, partial(self._apply_retention, now, stop))
        if purge_is_due(store, overdue=closing):
            run_round(store, "purge", _PURGE_LEASE_SECONDS, partial(purge, engine, bool if closing else stop))
        if not (closing or stop()):
            run_round(store, "erasures", _EVERY_SECONDS, partial(resume_erasures, engine, _EVERY_SECONDS))
            run_round(store, f"statements {models_version()}", _REREAD_SECONDS, self._queue_older_statements)
            if not store.worker.on_errand:
                store.worker.start_errand(self._tend_threads)

    def _tend_threads(self) -> bool:
        engine, now = self._engine, time.time()
        threads = IdleThreads(engine=engine, now=now, quiet_since=now - _PAUSE_SECONDS, background=True)
        if has_model(engine):
            run_round(self._store, _WITH_MODEL, _EVERY_SECONDS, threads.tend)
        elif not ((last := last_round(self._store, _WITH_MODEL)) and last.is_within(_DEFER_SECONDS)):
            run_round(self._store, "threads", _EVERY_SECONDS, threads.tend)
        return True

    def _queue_older_statements(self) -> bool:
        self._store.written |= owners_read_by_older_models(self._store)
        return True

    def _catch_up(self, owners: set[str], stop: Stop) -> None:
        """Does for these partitions what their writes left for later."""
        while owners and not stop():
            if table_of(owner := owners.pop()) == MEMORIES:
                catch_up_with_writes(self._engine, owner, stop=stop)

    def _expire(self, now: float, stop: Stop) -> bool:
        expiring = [*Entry.types_where(lambda lifecycle: lifecycle.expires), DELETED]
        for table in TABLES:
            for owner, ids in self._store.backend.keys(Where(table=table, types=expiring, due_by=now)).items():
                self._store.write(owner, partial(_delete_expired, ids, now))
                if stop():
                    return False
        return True

    def _apply_retention(self, now: float, stop: Stop) -> bool:
        retention = self._engine.settings.retention
        return not retention or apply_retention(self._store, now - retention.total_seconds(), stop)


def _delete_expired(ids: list[str], now: float, batch: Batch) -> None:
    batch.delete(*(row for row in batch.partition.get_many(ids) if row.due <= now))
