"""Deleting what is older than the application wants to keep."""

from collections.abc import Callable
from functools import partial

from retentive.data.checkpoints import deleting
from retentive.data.checkpoints.entries import CLAIM, POINT
from retentive.data.threads.entries import ThreadHead
from retentive.data.traces.entries import TraceHead
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.lifecycle import Retention
from retentive.storage.owners import is_shared
from retentive.storage.rows import CHECKPOINTS, Where
from retentive.storage.store import Store


def apply_retention(store: Store, cutoff: float, stop: Callable[[], bool] = bool) -> bool:
    """Deletes what is older than `cutoff`, and tells whether it got to the end before `stop` said so.

    A thread goes whole, once its last write is old. Tools stay, as does what the application shared.
    """
    dated = Entry.types_where(lambda lifecycle: lifecycle.retention is Retention.BY_AGE)
    for owner, ids in store.backend.keys(Where(types=dated, older_than=cutoff)).items():
        store.write(owner, partial(_delete_old_rows, ids, cutoff))
        if stop():
            return False
    active = store.backend.keys(Where(table=CHECKPOINTS, types=[POINT], after_seq=int(cutoff * 1e6)))
    for partition in store.backend.keys(Where(table=CHECKPOINTS, types=[CLAIM], older_than=cutoff)).keys() - active:
        store.write(partition, partial(_delete_old_checkpoints, cutoff))
        if stop():
            return False
    return True


def _delete_old_rows(ids: list[str], cutoff: float, batch: Batch) -> None:
    partition = batch.partition
    old = [row for row in partition.get_many(ids) if row.at < cutoff]
    if is_shared(partition.owner):  # a shared trace is still a user's
        old = [row for row in old if row.type == TraceHead.TYPE and row.lookup]
    threads = [row.thread for row in old if row.type == ThreadHead.TYPE]
    parts = Entry.types_where(lambda lifecycle: lifecycle.retention is Retention.WITH_THREAD)
    batch.delete(*old, *(row for key in threads for row in partition.in_thread(key) if row.type in parts))


def _delete_old_checkpoints(cutoff: float, batch: Batch) -> None:
    if all(row.at < cutoff for row in batch.partition.of_type(POINT)):
        deleting.delete_all(batch)
