"""The rows of one thread's checkpoints. Each thread has a partition to itself, so no value is shared between owners."""

import json
import time
from dataclasses import dataclass
from typing import Any, Self

from retentive.data.space import thread_key
from retentive.storage.ids import hashed
from retentive.storage.partition import Partition
from retentive.storage.rows import TOMBSTONE_SECONDS, Row

CLAIM, DELETED, POINT, WRITES = "claim", "deleted", "checkpoint", "writes"
_BYTES_PER_POINT = 2000


def partition_of(handle: str, thread: str) -> str:
    """Returns the partition of a thread's checkpoints.

    `handle` is that of the user within whom thread ids are unique.
    """
    return "c" + hashed(handle, thread)


def claim_row(handle: str, thread: str, owner: str) -> Row:
    """Builds the row that says who owns a thread. Listing and erasure find threads by this row."""
    return Row(
        partition_of(handle, thread),
        CLAIM,
        CLAIM,
        thread=thread_key(thread),
        lookup=owner,
        labels=handle,
        at=time.time(),
        body=json.dumps(thread),
    )


def deleted_row(partition: str, newest: str) -> Row:
    """Builds the marker that stays for a day after a thread is deleted, so that a live run cannot bring it back."""
    return Row(partition, DELETED, DELETED, due=time.time() + TOMBSTONE_SECONDS, body=newest)


def point_id(namespace: str, id: str) -> str:
    """Returns the row id of a checkpoint."""
    return hashed(namespace, id)


@dataclass(slots=True)
class StoredCheckpoint:
    """A checkpoint's place in its thread, and the ids of its values."""

    namespace: str
    id: str
    parent: str | None
    run: str | None
    values: dict[str, list[str]]
    """For each channel, its version and the id of its value."""
    replayed: list[str]
    """The channels that have no value here, and are rebuilt from the writes of ancestors."""
    tag: str
    """The codec's name for the format of the row's blob, which holds the rest of the checkpoint."""
    hidden: bool = False
    """It was deleted, but a later checkpoint replays its writes."""

    @classmethod
    def of(cls, row: Row) -> Self:
        return cls(*json.loads(row.body))

    @property
    def key(self) -> str:
        return point_id(self.namespace, self.id)

    def row(self, partition: str, blob: bytes) -> Row:
        fields: list[Any] = [getattr(self, name) for name in self.__slots__]
        body, lookup = json.dumps(fields, separators=(",", ":")), run_lookup(self.run) if self.run else ""
        return Row(partition, self.key, POINT, lookup=lookup, at=time.time(), body=body, blob=blob)


def run_lookup(run: str) -> str:
    """Returns the lookup key by which a run's checkpoints are found."""
    return hashed("run", run)


class Timeline:
    """A partition's checkpoints, parsed once and kept current."""

    def __init__(self) -> None:
        self.points: dict[str, StoredCheckpoint] = {}

    @classmethod
    def of(cls, partition: Partition) -> "Timeline":
        return partition.view("timeline", cls)

    @property
    def size(self) -> int:
        return _BYTES_PER_POINT * len(self.points)

    def apply(self, row: Row) -> None:
        if row.type == POINT:
            self.points[row.id] = StoredCheckpoint.of(row)
        elif not row.type:
            self.points.pop(row.id, None)

    def parent_of(self, point: StoredCheckpoint) -> StoredCheckpoint | None:
        return self.points.get(point_id(point.namespace, point.parent)) if point.parent else None

    def visible(self, namespace: str | None = None) -> list[StoredCheckpoint]:
        """Lists the checkpoints that are not hidden, in one namespace or in all."""
        return [point for point in self.points.values() if not point.hidden and namespace in (None, point.namespace)]

    def find(self, namespace: str, id: str | None) -> StoredCheckpoint | None:
        """Returns the checkpoint with this id, or the namespace's latest if no id is given."""
        if not id:
            return max(self.visible(namespace), key=lambda point: point.id, default=None)
        point = self.points.get(point_id(namespace, id))
        return point if point and not point.hidden else None
