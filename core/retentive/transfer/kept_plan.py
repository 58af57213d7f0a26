"""Planning a part of an import once, however often other writers get in before it."""

from collections.abc import Callable
from typing import Generic, TypeVar

from retentive.data.facts import StoredFact
from retentive.data.forgotten.entries import Retraction
from retentive.storage.batch import Batch

T = TypeVar("T")


class KeptPlan(Generic[T]):
    """A plan of threads and facts that, when run again, repeats its last batch unless a later change bears on that.

    A part takes seconds to plan and index, so beside a live conversation it would lose every race, and then keep that
    conversation waiting while it was planned under a lock.
    """

    def __init__(self, plan: Callable[[Batch], T]) -> None:
        self._plan = plan
        self._kept: tuple[Batch, T] | None = None
        self._cursor = 0
        self._generation: object = None

    def __call__(self, batch: Batch) -> T:
        if self._kept and self._still_holds(self._kept[0]):
            last, result = self._kept
            batch.rows.update(last.rows)
            batch.documents.update({id: each for id, each in last.documents.items() if not last.rows[id].cuts})
        else:
            self._kept = None
            result = self._plan(batch)
        self._kept = batch, result
        self._cursor, self._generation = batch.partition.cursor, batch.partition.backend.generation
        return result

    def _still_holds(self, last: Batch) -> bool:
        """Tells whether nothing was deleted or retracted since, and none of the batch's threads or facts written."""
        backend = last.partition.backend
        changes, cursor = backend.changes(last.partition.owner, self._cursor)
        if cursor < self._cursor or backend.generation != self._generation:  # as after a restore or a failover
            return False
        threads = {row.thread for row in last.rows.values()} - {""}
        types = {"", Retraction.TYPE} | {row.type for row in last.rows.values() if row.type == StoredFact.TYPE}
        return not any(row.type in types or row.id in last.rows or row.thread in threads for row in changes)
