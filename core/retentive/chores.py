"""What falls due with time: expired memories, and threads that have gone idle."""

import time
from functools import partial

from retentive.checkpoints.entries import DELETED
from retentive.context.compaction import close
from retentive.items import Item
from retentive.memories import Remembered
from retentive.space import Engine, Space
from retentive.store.batch import Batch
from retentive.store.rows import TABLES, Where
from retentive.threads.entries import Head

_EXPIRING = (Remembered.TYPE, Item.TYPE, DELETED)
_EVERY_SECONDS = 600
_THREADS_PER_ROUND = 50
"""In the background. Closing a thread may call the application's model."""


class Chores:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._next = 0.0

    def when_due(self) -> None:
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + _EVERY_SECONDS
            self.run(time.time(), _THREADS_PER_ROUND)

    def run(self, now: float, most_threads: int | None = None) -> None:
        backend = self._engine.store.backend
        for table in TABLES:
            for owner, ids in backend.keys(Where(table=table, types=_EXPIRING, due_by=now)).items():
                self._engine.store.write(owner, partial(_sweep, ids, now))
        for row in backend.select(Where(types=[Head.TYPE], due_by=now))[:most_threads]:
            close(Space(self._engine, partition=row.owner), Head.of(row).thread)


def _sweep(ids: list[str], now: float, batch: Batch) -> None:
    batch.partition.fetch(ids)
    batch.delete(*(row for row in map(batch.partition.get, ids) if row and row.due <= now))
