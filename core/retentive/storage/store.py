"""Reading and writing partitions, on whichever back end."""

import logging
import math
import random
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

from retentive.errors import StoreError
from retentive.storage import outages
from retentive.storage.backends.protocol import Backend, Busy, Conflict, Housekeeping, SearchTables
from retentive.storage.backlog import Backlog
from retentive.storage.batch import Batch
from retentive.storage.cache import PartitionCache
from retentive.storage.entry import Entry
from retentive.storage.partition import Partition
from retentive.storage.rows import MEMORIES, Row, Where, pages, table_of
from retentive.storage.sanitizer import Sanitizer
from retentive.storage.worker import Worker
from retentive.telemetry import count_fault, count_rows, operation

T = TypeVar("T")
Job = Callable[[bool], bool]
"""Background work. It is told whether the store is closing, and tells whether it has finished."""

RESIDENT_ROWS = 50_000
_CONTENTION_SECONDS, _ATTEMPTS_APART = 120, 3
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.5
LEAST_PARTITION_BYTES = 32 << 20
"""However small the cache, one partition may take this much. A search table would save little on less."""
_RESIDENT_BYTES_PER_ROW = 4000
"""What a message takes in a resident partition, with its share of the indexes."""

_REFRESHED: ContextVar[set[Partition] | None] = ContextVar("refreshed", default=None)

logger = logging.getLogger("retentive")


@contextmanager
def one_call() -> Iterator[None]:
    """Has the reads of one call of the application ask the back end for changes only once for each partition.

    They still see all that was written before the call began. A write that rests on a stale read is planned again.
    """
    token = _REFRESHED.set(set() if _REFRESHED.get() is None else _REFRESHED.get())
    try:
        yield
    finally:
        _REFRESHED.reset(token)


class Store:
    """An open store: its back end, and the partitions that this process holds in memory."""

    def __init__(
        self,
        location: str,
        backend: Backend,
        housekeeping: Housekeeping,
        search_tables: SearchTables,
        sanitizer: Sanitizer,
        cache_bytes: int,
    ) -> None:
        self.location, self.sanitizer = location, sanitizer
        self.backend, self.housekeeping, self.search_tables = backend, housekeeping, search_tables
        self.faults: deque[str] = deque(maxlen=20)
        """The latest failures that were survived, for `stats()` to show."""
        self.backlog = Backlog()
        self._jobs: list[Job] = [lambda closing: self.backlog.replay_all(at_once=closing)]
        self.written: set[str] = set()
        """The partitions that this process has written to. A job takes out those that it has caught up with."""
        self.is_writer = False
        """Whether this process has changed the application's data. One that has only read leaves upkeep to others."""
        self.worker = Worker(self._maintain, lambda error: self.report("Maintenance", error))
        self._cache_bytes = cache_bytes
        self.closed = False
        self.clear_cache()

    @contextmanager
    def read(self, owner: str) -> Iterator[Partition]:
        """Yields the partition as of now, unchanging while the block runs."""
        partition = self._partition(owner)
        with partition.lock:
            try:
                refreshed = _REFRESHED.get()
                if refreshed is None or partition not in refreshed or not partition.cursor:
                    partition.refresh()
                if refreshed is not None:
                    refreshed.add(partition)
                yield partition
            except KeyboardInterrupt:
                partition.clear()
                raise
            self.cache.measure(partition)

    @contextmanager
    def read_apart(self, owner: str) -> Iterator[Partition]:
        """Yields the partition outside the cache, holding only what is asked for, for work on more than would fit."""
        partition = Partition(self.backend, owner, 0)
        partition.refresh()
        yield partition

    def write_apart(self, owner: str, plan: Callable[[Batch], T], index: Callable[[Batch], None]) -> T:
        """Commits a batch without caching its partition. After repeated conflicts, falls back to `write`."""
        for _ in range(_ATTEMPTS_APART):
            with self.read_apart(owner) as partition, suppress(Conflict):
                result = plan(batch := Batch(partition, self.sanitizer))
                index(batch)
                if batch.rows:
                    self.is_writer = True
                    self.worker.wrote(len(self.backend.commit(owner, list(batch.rows.values()), partition.cursor)))
                    count_rows(len(batch.rows))
                return result
        return self.write(owner, plan, index)

    def scan(self, owner: str) -> Iterator[Row]:
        """Yields every row in the order of writing, as of one moment if the partition is resident."""
        with self.read(owner) as partition:
            held, ids = (partition.rows(), []) if partition.resident else ([], partition.ids())
        yield from held
        for page in pages(ids):
            yield from self.backend.select(Where(owner=owner, ids=page))

    @operation("write")
    def write(
        self,
        owner: str,
        plan: Callable[[Batch], T],
        index: Callable[[Batch], None] = lambda batch: None,
        *,
        from_cache: bool = False,
    ) -> T:
        """Commits the batch that `plan` fills, as if no other writer existed, and returns what `plan` does.

        `plan` runs again if another writer got in first, so it must change nothing but its batch. `index` completes
        the batch's documents; the first time, which is the slow one, it runs with no lock held.

        With `from_cache`, the first attempt does not ask the back end for changes, which saves a request where this
        process is likely the partition's only writer. `index` must then be quick.
        """
        if from_cache:
            with suppress(Conflict):
                return self._write_from_cache(owner, plan, index)
        attempt, pause, deadline = self._write_optimistically, 0.0, math.inf
        while True:
            try:
                return attempt(owner, plan, index)
            except Busy as busy:
                if time.monotonic() > deadline or (outages.is_impatient() and busy.seconds > outages.PATIENCE_SECONDS):
                    raise StoreError(str(busy)) from None
            except Conflict:
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"Other writers kept {self.location} busy for {_CONTENTION_SECONDS} seconds. Try again."
                    ) from None
            time.sleep(random.uniform(0, pause))
            attempt, deadline = self._write_exclusively, min(deadline, time.monotonic() + _CONTENTION_SECONDS)
            pause = min(2 * pause or _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)

    def wrote(self, owner: str, rows: int) -> None:
        """Has the background worker look at a partition."""
        self.written.add(owner)
        self.worker.wrote(rows)

    def add_job(self, job: Job) -> None:
        """Has the background worker run `job` after writes, ahead of the back end's own upkeep."""
        self._jobs.append(job)

    def is_large(self, owner: str) -> bool:
        """Tells whether a partition has too many rows to hold in memory."""
        most = (self.cache.peek(owner) or self._new_partition(owner)).max_rows
        return most is not None and self.backend.count(Where(owner=owner, latest=most + 1)) > most

    def large_partitions(self) -> list[str]:
        """Lists the large partitions among those that this process is using."""
        return [partition.owner for partition in self.cache.partitions() if partition.large]

    def report(self, activity: str, error: BaseException) -> None:
        """Logs a fault that was survived, and keeps it for `stats()`."""
        logger.error("%s failed: %s", activity, error, exc_info=error)
        count_fault(error)
        self.faults.append(self.sanitizer.text(f"{activity} failed: {error}"))

    def mended(self, activity: str) -> None:
        """Drops an activity's faults, once what they left undone has been done."""
        for fault in list(self.faults):
            if fault.startswith(f"{activity} failed"):
                with suppress(ValueError):  # newer faults have pushed it out
                    self.faults.remove(fault)

    def cached_rows(self, owner: str) -> list[Row]:
        """Returns what this process last knew of a partition, in the order of writing, without the back end."""
        if (partition := self.cache.peek(owner)) is None:
            return []
        with partition.lock:
            return sorted(partition.rows(), key=lambda row: row.seq)

    def clear_cache(self) -> None:
        """Drops every partition that is held in memory."""
        self.cache = PartitionCache(self._cache_bytes, self._new_partition)

    def close(self) -> None:
        """Finishes the upkeep that is due, and closes the back end. It stays open if writes would be lost."""
        if self.closed:
            return
        self.backlog.require_saved()
        self.worker.stop()
        try:
            for job in self._jobs:
                job(True)
            if self.is_writer:
                self.housekeeping.maintain(wait=True)
        finally:
            self.closed = True
            self.clear_cache()
            with self.housekeeping.suspended():
                pass

    def _write_from_cache(self, owner: str, plan: Callable[[Batch], T], index: Callable[[Batch], None]) -> T:
        """Raises `Conflict` unless it commits, since only a commit shows that the cached rows were current."""
        partition = self._partition(owner)
        with partition.lock:
            if not (cursor := partition.cursor):
                raise Conflict
            try:
                result = plan(batch := Batch(partition, self.sanitizer))
            except Exception as error:  # the next attempt raises it again, unless stale rows were the cause
                raise Conflict from error
            except KeyboardInterrupt:
                partition.clear()
                raise
            if not batch.rows:
                raise Conflict
            index(batch)
            self._commit(batch, cursor)
        return result

    def _write_optimistically(self, owner: str, plan: Callable[[Batch], T], index: Callable[[Batch], None]) -> T:
        with self.read(owner) as partition:
            batch, cursor = Batch(partition, self.sanitizer), partition.cursor
            result = plan(batch)
            if not batch.documents:  # nothing slow is left, so this process's other threads can wait their turn
                self._commit(batch, cursor)
                return result
        index(batch)
        with partition.lock:
            self._commit(batch, cursor)
        return result

    def _write_exclusively(self, owner: str, plan: Callable[[Batch], T], index: Callable[[Batch], None]) -> T:
        partition = self._partition(owner)
        with partition.lock, self.backend.exclusive(owner):
            partition.refresh()
            batch = Batch(partition, self.sanitizer)
            result = plan(batch)
            index(batch)
            self._commit(batch, partition.cursor)
        return result

    def _commit(self, batch: Batch, cursor: int) -> None:
        if batch.rows:
            rows = self.backend.commit(batch.partition.owner, list(batch.rows.values()), cursor)
            if batch.partition.cursor == cursor:  # or it was cleared while the batch was indexed, and must be read anew
                batch.partition.apply(rows, rows[-1].seq)
            self._note_commit(batch)

    def _note_commit(self, batch: Batch) -> None:
        count_rows(len(batch.rows))
        self.is_writer = self.is_writer or not _is_derived(batch)
        self.wrote(batch.partition.owner, len(batch.rows))
        self.cache.measure(batch.partition)

    def _partition(self, owner: str) -> Partition:
        if self.closed:
            raise StoreError(f"The memory at {self.location} is closed. Open a new Memory to use it again.")
        self.worker.note_activity()
        return self.cache.get(owner)

    def _new_partition(self, owner: str) -> Partition:
        if table_of(owner) != MEMORIES:  # checkpoints are chains of deltas, which are only quick to follow in memory
            return Partition(self.backend, owner, None)
        max_bytes = max(self._cache_bytes, LEAST_PARTITION_BYTES)
        return Partition(
            self.backend, owner, min(RESIDENT_ROWS, max_bytes // _RESIDENT_BYTES_PER_ROW), max_bytes=max_bytes
        )

    @operation("upkeep", "background")
    @outages.impatient()  # a run may be waiting for a lock that this holds
    def _maintain(self) -> bool:
        finished = [job(False) for job in self._jobs]
        return (not self.is_writer or self.housekeeping.maintain(wait=False)) and all(finished)


def _is_derived(batch: Batch) -> bool:
    """Tells whether a batch holds only bookkeeping and what is worked out from other rows, as a read may store."""
    types = {row.type for row in batch.rows.values() if row.type}
    unexported = Entry.types_where(lambda lifecycle: not lifecycle.exported)
    return batch.only_derives or (bool(types) and types.issubset(unexported))
