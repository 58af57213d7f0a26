"""The partitions that a process holds in memory, within a number of bytes."""

from collections import OrderedDict
from collections.abc import Callable
from itertools import islice

from retentive.locks import Level, Lock
from retentive.storage.owners import lock_level
from retentive.storage.partition import Partition
from retentive.storage.rows import table_of

_MOST_PARTITIONS = 1000


class PartitionCache:
    """Drops the least recently used partitions, but never the few that one call works with."""

    def __init__(self, max_bytes: int, make: Callable[[str], Partition]) -> None:
        self.size = 0
        """The bytes that the partitions took when each was last measured."""
        self._max_bytes, self._make = max_bytes, make
        self._lock = Lock(Level.LAST)
        self._partitions: OrderedDict[str, Partition] = OrderedDict()
        self._sizes: dict[str, int] = {}
        self._in_use: dict[tuple[Level, str], str] = {}
        """The latest of each kind: a user's, a thread's checkpoints, a tenant's, the store's and the settings."""

    def get(self, owner: str) -> Partition:
        """Returns a partition, which is empty until it is first refreshed."""
        with self._lock:
            if owner not in self._partitions:
                self._partitions[owner], self._sizes[owner] = self._make(owner), 0
            self._partitions.move_to_end(owner)
            self._in_use[lock_level(owner), table_of(owner)] = owner
            return self._partitions[owner]

    def peek(self, owner: str) -> Partition | None:
        """Returns a partition if it is held, without counting that as a use."""
        return self._partitions.get(owner)

    def partitions(self) -> list[Partition]:
        with self._lock:
            return list(self._partitions.values())

    def measure(self, partition: Partition) -> None:
        """Notes a partition's size, and drops others if it has grown. Hold the partition's lock."""
        owner, size = partition.owner, partition.size
        if self._sizes.get(owner, size) == size:
            return
        with self._lock:
            if self._partitions.get(owner) is not partition:
                return
            self.size += size - self._sizes[owner]
            self._sizes[owner] = size
            while self.size > self._max_bytes or len(self._partitions) > _MOST_PARTITIONS:
                spared = {owner, *self._in_use.values()}
                oldest = (each for each in islice(self._partitions, len(spared) + 1) if each not in spared)
                if (dropped := next(oldest, None)) is None:
                    return
                del self._partitions[dropped]
                self.size -= self._sizes.pop(dropped)
