"""A copy of a store in memory, for a run to go on with while the store itself fails."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from retentive.storage.batch import Batch
from retentive.storage.partition import Partition
from retentive.storage.rows import sequenced
from retentive.storage.store import Store

T = TypeVar("T")


class StandInStore(Store):
    """Copies each partition on first use, from the store or, if that cannot be read, its cache. It saves nothing."""

    def __init__(self, store: Store, thread: str) -> None:
        """`thread` is the hash of the one thread that must be whole, even in a large partition."""
        vars(self).update(vars(store))
        self._store, self._thread = store, thread
        self._copies: dict[str, Partition] = {}
        self._lock = threading.RLock()

    @contextmanager
    def read(self, owner: str) -> Iterator[Partition]:
        with self._lock:
            if owner not in self._copies:
                with suppress(Exception), self._store.read(owner) as original:  # the fault has been reported already
                    original.in_thread(self._thread)
                rows = self._store.cached_rows(owner)
                self._copies[owner] = Partition(self.backend, owner, None)
                self._copies[owner].apply(rows, rows[-1].seq if rows else 0)
            yield self._copies[owner]

    def write(self, owner: str, plan: Callable[[Batch], T], index: Callable[[Batch], None] = lambda batch: None) -> T:
        with self.read(owner) as partition:
            result = plan(batch := Batch(partition, self.sanitizer))
            index(batch)
            if rows := sequenced(batch.rows.values(), partition.cursor):
                partition.apply(rows, rows[-1].seq)
        return result
