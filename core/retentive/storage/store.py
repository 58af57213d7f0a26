"""Reading and writing partitions, on whichever backend."""

import logging
import os
import random
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from retentive.errors import InvalidInputError, StoreError
from retentive.storage import process_hooks
from retentive.storage.backends.local import MARKER, LocalBackend
from retentive.storage.backends.object_store import ObjectStoreBackend
from retentive.storage.backends.protocol import Backend, Conflict
from retentive.storage.backends.row_table import RowTable
from retentive.storage.batch import Batch
from retentive.storage.partition import Partition
from retentive.storage.rows import MEMORIES, Row, Where, pages, table_of
from retentive.storage.sanitizer import Sanitizer
from retentive.storage.worker import Worker

T = TypeVar("T")

SETTINGS = "m-settings"
"""The partition of facts about the store itself."""
SHARED = "m-shared"
RESIDENT_ROWS = 50_000
_CONTENTION_SECONDS = 120
_CACHED_AT_LEAST, _CACHED_AT_MOST = 3, 1000

logger = logging.getLogger("retentive")


def locate(path: str | os.PathLike[str] | None) -> str:
    """The store's folder or URI: `path`, else $RETENTIVE_STORE, else the platform's data folder."""
    if path is None:
        from platformdirs import user_data_dir

        path = os.environ.get("RETENTIVE_STORE") or user_data_dir("retentive", appauthor=False)
    location = os.fspath(path) if isinstance(path, str | os.PathLike) else ""
    if not location.strip() or "\0" in location:
        raise InvalidInputError(f"{path!r} is not a place for a store. Give a folder, or a URI such as s3://bucket/x.")
    return location if "://" in location else str(Path(location).expanduser().absolute())


def holds_a_store(location: str) -> bool:
    return RowTable(location, MEMORIES, {}).open() if "://" in location else Path(location, MARKER).exists()


def open_backend(location: str, options: Mapping[str, str], *, sync_each_write: bool) -> Backend:
    if "://" in location:
        return ObjectStoreBackend(location, options)
    return LocalBackend(Path(location), sync_each_write=sync_each_write)


class Store:
    def __init__(self, location: str, backend: Backend, sanitizer: Sanitizer, cache_bytes: int) -> None:
        self.location, self.backend, self.sanitizer = location, backend, sanitizer
        self.faults: deque[str] = deque(maxlen=20)
        """The latest failures that were survived, for `stats()` to show."""
        self.chores: Callable[[bool], bool] = lambda closing: True
        """Routine work of the layers above, done along with the store's own. It says whether it is finished."""
        self.worker = Worker(self._maintain, lambda error: self.report("Maintenance", error))
        self._cache_bytes = cache_bytes
        self.closed = False
        self.forget_cache()
        process_hooks.watch(self)

    @contextmanager
    def read(self, owner: str) -> Iterator[Partition]:
        """The partition as of now, unchanging while the block runs."""
        partition = self._partition(owner)
        with partition.lock:
            size = partition.size
            partition.refresh()
            yield partition
        if partition.size > size:
            self._evict()

    def scan(self, owner: str) -> Iterator[Row]:
        """Every row, in the order of writing: as of one moment, unless the partition is too large to be resident."""
        with self.read(owner) as partition:
            held, ids = (partition.rows(), []) if partition.resident else ([], partition.ids())
        yield from held
        for page in pages(ids):
            yield from self.backend.select(Where(owner=owner, ids=page))

    def write(self, owner: str, plan: Callable[[Batch], T], index: Callable[[Batch], None] = lambda batch: None) -> T:
        """Commits the batch that `plan` fills, as if no other writer existed, and returns what `plan` does.

        `plan` runs again if another writer got in first, so it must change nothing but its batch. `index` completes
        the batch's documents; the first time, which is the slow one, it runs with no lock held.
        """
        with self.read(owner) as partition:
            batch, cursor = Batch(partition, self.sanitizer), partition.cursor
            result, pause = plan(batch), 0.0
            if not batch.documents:  # nothing slow is left, so this process's other threads can wait their turn
                with suppress(Conflict):
                    self._commit(batch, cursor)
                    return result
                pause = 0.01
        index(batch)
        deadline = time.monotonic() + _CONTENTION_SECONDS
        while time.monotonic() < deadline:
            try:
                with partition.lock:
                    if not pause:
                        self._commit(batch, cursor)
                        return result
                    with self.backend.exclusive():
                        partition.refresh()
                        batch = Batch(partition, self.sanitizer)
                        result = plan(batch)
                        index(batch)
                        self._commit(batch, partition.cursor)
                        return result
            except Conflict:
                time.sleep(random.uniform(0, pause))
                pause = min(2 * pause + 0.02, 0.5)
        raise StoreError(f"Other writers kept {self.location} busy for {_CONTENTION_SECONDS} seconds. Try again.")

    def is_large(self, owner: str) -> bool:
        return self.backend.count(Where(owner=owner)) > RESIDENT_ROWS

    def large_partitions(self) -> list[str]:
        """Of those that this process is using."""
        with self._cache_lock:
            return [owner for owner, partition in self._partitions.items() if partition.large]

    def report(self, activity: str, error: BaseException) -> None:
        logger.error("%s failed: %s", activity, error, exc_info=error)
        self.faults.append(self.sanitizer.text(f"{activity} failed: {error}"))

    def forget_cache(self) -> None:
        self._partitions: OrderedDict[str, Partition] = OrderedDict()
        self._cache_lock = threading.Lock()

    def close(self) -> None:
        if self.closed:
            return
        self.worker.stop()
        try:
            self.chores(True)
            self.backend.maintain(wait=True)
        finally:
            self.closed = True
            self.forget_cache()
            with self.backend.suspended():
                pass

    def _commit(self, batch: Batch, cursor: int) -> None:
        if batch.rows:
            rows = self.backend.commit(batch.partition.owner, list(batch.rows.values()), cursor)
            batch.partition.apply(rows, rows[-1].seq)
            self.worker.wrote(len(rows))
            self._evict()

    def _partition(self, owner: str) -> Partition:
        if self.closed:
            raise StoreError(f"The memory at {self.location} is closed. Open a new Memory to use it again.")
        with self._cache_lock:
            if owner not in self._partitions:
                # A thread's checkpoints are chains of deltas, which are only quick to follow in memory.
                most = RESIDENT_ROWS if table_of(owner) == MEMORIES else None
                self._partitions[owner] = Partition(self.backend, owner, most)
            self._partitions.move_to_end(owner)
            return self._partitions[owner]

    def _evict(self) -> None:
        """Drops the least recently used partitions, but never the few that one call works with."""
        with self._cache_lock:
            excess = sum(partition.size for partition in self._partitions.values()) - self._cache_bytes
            while len(self._partitions) > _CACHED_AT_LEAST and (excess > 0 or len(self._partitions) > _CACHED_AT_MOST):
                excess -= self._partitions.popitem(last=False)[1].size

    def _maintain(self) -> bool:
        finished = self.chores(False)
        return self.backend.maintain(wait=False) and finished
