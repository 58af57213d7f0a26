"""Deleting checkpoints, and the values that no checkpoint needs any more."""

import json
from collections.abc import Iterable
from dataclasses import replace

from retentive.data.checkpoints import values
from retentive.data.checkpoints.entries import CLAIM, POINT, WRITES, StoredCheckpoint, Timeline, deleted_row
from retentive.storage.batch import Batch


def delete_all(batch: Batch) -> None:
    """Deletes all of a thread's checkpoints, and leaves a marker that it was deleted."""
    if batch.get(CLAIM):
        newest = max((point.id for point in Timeline.of(batch.partition).points.values()), default="")
        batch.delete(*batch.partition.rows())
        batch.put_verbatim(deleted_row(batch.partition.owner, newest))


def keep_latest(batch: Batch) -> None:
    """Deletes all but the latest checkpoint of each namespace."""
    oldest_first = sorted(Timeline.of(batch.partition).visible(), key=lambda point: point.id)
    keep_only(batch, {point.namespace: point for point in oldest_first}.values())


def keep_only(batch: Batch, points: Iterable[StoredCheckpoint]) -> None:
    """Deletes every checkpoint but these. Ancestors whose writes these replay are hidden rather than deleted."""
    partition = batch.partition
    timeline, kept = Timeline.of(partition), {point.key: point for point in points}
    needed = _with_replayed_ancestors(timeline, kept)
    for row in partition.of_type(POINT):
        if row.id not in needed:
            batch.delete(row)
        elif row.id not in kept and not needed[row.id].hidden:
            batch.put_verbatim(replace(needed[row.id], hidden=True).row(row.owner, row.blob))
    roots = [value for point in needed.values() for _, value in point.values.values()]
    roots += (write[-1] for row in partition.of_type(WRITES) if batch.get(row.id) for write in json.loads(row.body))
    in_use = values.reachable(partition, roots)
    batch.delete(*(row for type in values.TYPES for row in partition.of_type(type) if row.id not in in_use))


def _with_replayed_ancestors(timeline: Timeline, kept: dict[str, StoredCheckpoint]) -> dict[str, StoredCheckpoint]:
    needed, walked = dict(kept), set()
    for point in kept.values():
        for channel in point.replayed:
            ancestor = timeline.parent_of(point)
            while ancestor and (ancestor.key, channel) not in walked:
                walked.add((ancestor.key, channel))
                needed[ancestor.key] = ancestor
                ancestor = None if channel in ancestor.values else timeline.parent_of(ancestor)
    return needed
