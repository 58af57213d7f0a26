"""A copy of a store in memory, for a run that cannot be saved yet or is not to be."""

import sys
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from operator import attrgetter
from typing import TypeVar

from retentive.locks import Level, Lock
from retentive.storage.backends.protocol import START, Conflict
from retentive.storage.batch import Batch
from retentive.storage.partition import Partition
from retentive.storage.rows import Row, Where, sequenced
from retentive.storage.store import Store

T = TypeVar("T")


class StandInStore(Store):
    """A store that starts as a copy of another, and saves nothing."""

    def __init__(self, original: Store, thread: str) -> None:
        """`thread` is the hash of the one thread that must be whole, even in a large partition."""
        backend = InMemoryBackend(original, thread)
        super().__init__(
            original.location, backend, original.housekeeping, original.search_tables, original.sanitizer, sys.maxsize
        )
        self.faults = original.faults
        self.worker.stop()
        # One lock for all partitions, and ahead of the original's in the order, since copying takes those.
        self._lock: Lock = original._lock if isinstance(original, StandInStore) else Lock(Level.STAND_IN)

    def write(
        self,
        owner: str,
        plan: Callable[[Batch], T],
        index: Callable[[Batch], None] = lambda batch: None,
        *,
        from_cache: bool = False,
    ) -> T:
        return self._write_exclusively(owner, plan, index)

    def _new_partition(self, owner: str) -> Partition:
        return Partition(self.backend, owner, None, self._lock)

    def _note_commit(self, batch: Batch) -> None:
        """Does nothing: rows that stay in memory are not counted as written, and need no upkeep."""


class InMemoryBackend:
    """A back end whose commits stay in memory.

    It copies each partition on first use, from the original store or, if that cannot be read, from its cache. A copy
    is always read whole, by `changes`, so the other queries are those across partitions, and go to the original.
    """

    generation: object = None
    commits_quickly = False  # it has no worker to index anything later

    def __init__(self, original: Store, thread: str) -> None:
        self._original, self._thread = original, thread
        self._logs: dict[str, list[Row]] = {}

    def select(self, where: Where) -> list[Row]:
        return self._original.backend.select(where)

    def keys(self, where: Where) -> dict[str, list[str]]:
        return self._original.backend.keys(where)

    def count(self, where: Where) -> int:
        return self._original.backend.count(where)

    def head(self, owner: str) -> int:
        return rows[-1].seq if (rows := self._log(owner)) else START

    def changes(self, owner: str, since: int) -> tuple[list[Row], int]:
        rows = self._log(owner)
        return rows[bisect_right(rows, since, key=attrgetter("seq")) :], self.head(owner)

    def commit(self, owner: str, rows: Sequence[Row], after: int) -> list[Row]:
        if after != self.head(owner):
            raise Conflict
        self._log(owner).extend(rows := sequenced(rows, after))
        return rows

    def exclusive(self, owner: str) -> AbstractContextManager[object]:
        return nullcontext()

    def _log(self, owner: str) -> list[Row]:
        """Returns a partition's rows and then its changes, in the order of writing."""
        if owner not in self._logs:
            with suppress(Exception), self._original.read(owner) as partition:  # the fault has been reported already
                partition.in_thread(self._thread)
            self._logs[owner] = self._original.cached_rows(owner)
        return self._logs[owner]
