"""Deleting what is older than the application wants to keep."""

from functools import partial

from retentive.data.checkpoints import deleting
from retentive.data.checkpoints.entries import CLAIM, POINT
from retentive.data.facts import EarlierVersion, StoredFact
from retentive.data.key_value import KeyValueItem
from retentive.data.threads.entries import Link, Node, Recalled, StoredSummary, ThreadHead
from retentive.data.traces.entries import TraceHead
from retentive.storage.batch import Batch
from retentive.storage.rows import CHECKPOINTS, Where
from retentive.storage.store import SHARED, Store

_DATED = (StoredFact.TYPE, EarlierVersion.TYPE, KeyValueItem.TYPE, TraceHead.TYPE, ThreadHead.TYPE)
_PARTS_OF_A_THREAD = (Node.TYPE, Link.TYPE, StoredSummary.TYPE, Recalled.TYPE)


def apply_retention(store: Store, cutoff: float) -> None:
    """A thread goes whole, once its last write is old. Tools stay, as does what the application shared."""
    for owner, ids in store.backend.keys(Where(types=_DATED, older_than=cutoff)).items():
        store.write(owner, partial(_delete_old_rows, ids, cutoff))
    active = store.backend.keys(Where(table=CHECKPOINTS, types=[POINT], after_seq=int(cutoff * 1e6)))
    for partition in store.backend.keys(Where(table=CHECKPOINTS, types=[CLAIM], older_than=cutoff)).keys() - active:
        store.write(partition, partial(_delete_old_checkpoints, cutoff))


def _delete_old_rows(ids: list[str], cutoff: float, batch: Batch) -> None:
    partition = batch.partition
    old = [row for row in partition.get_many(ids) if row.at < cutoff]
    if partition.owner == SHARED:  # a shared trace is still a user's
        old = [row for row in old if row.type == TraceHead.TYPE and row.lookup]
    threads = [row.thread for row in old if row.type == ThreadHead.TYPE]
    batch.delete(*old, *(row for key in threads for row in partition.in_thread(key) if row.type in _PARTS_OF_A_THREAD))


def _delete_old_checkpoints(cutoff: float, batch: Batch) -> None:
    if all(row.at < cutoff for row in batch.partition.of_type(POINT)):
        deleting.delete_all(batch)
