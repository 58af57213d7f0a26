"""Saving and loading the checkpoints of one thread."""

import json
import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from retentive.data.checkpoints import deleting, values
from retentive.data.checkpoints.across_threads import newest_first
from retentive.data.checkpoints.entries import (
    CLAIM,
    DELETED,
    POINT,
    WRITES,
    StoredCheckpoint,
    Timeline,
    claim_row,
    partition_of,
    point_id,
    run_lookup,
)
from retentive.data.checkpoints.rewriting import rewrite_rows
from retentive.data.checkpoints.values import Codec
from retentive.data.forgotten import in_progress
from retentive.data.space import DEFAULT_USER, Space
from retentive.errors import InvalidInputError, ThreadOwnerError
from retentive.storage.batch import Batch
from retentive.storage.ids import hashed
from retentive.storage.owners import owner_of
from retentive.storage.partition import Partition
from retentive.storage.rows import CHECKPOINTS, Row, Where

logger = logging.getLogger("retentive")


class _LateWrite(Exception):
    """Raised by a plan that would bring back a deleted thread."""


class Write(NamedTuple):
    """A value that a task wrote to a channel."""

    path: str
    task: str
    position: int
    """A negative one replaces what the task wrote there before. Otherwise the first write wins."""
    channel: str
    value: Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Saved:
    """A checkpoint with its values and pending writes, as it is saved and loaded."""

    namespace: str
    id: str
    parent: str | None
    header: Any
    """All of the checkpoint that is not a channel's value."""
    values: Mapping[str, Any]
    writes: Sequence[Write] = ()


class CheckpointThread:
    """The checkpoints of one thread.

    `user` is the one that the run names, if any. A thread belongs to whoever first wrote it.
    """

    def __init__(self, space: Space, thread: object, codec: Codec, user: str | None = None) -> None:
        self.id = space.name(thread, "The thread's id")
        self._space, self._codec, self._named = space.bind(user=user), codec, user is not None
        self._store, self._handle = space.store, _handle_of(space)
        self._partition = partition_of(self._handle, self.id)

    def save(self, saved: Saved, versions: Mapping[str, Any], replayed: Collection[str], run: str | None) -> None:
        """Stores a checkpoint. A channel whose version is the same as in the parent is not serialised again."""
        tag, header = self._codec.dumps(saved.header)

        def plan(batch: Batch) -> None:
            parent = Timeline.of(batch.partition).points.get(point_id(saved.namespace, saved.parent or ""))
            if saved.parent and parent is None and batch.get(DELETED):
                raise _LateWrite
            self._claim(batch)
            writer, stored = values.Writer(batch, self._codec), {}
            for channel, value in saved.values.items():
                version, old = str(versions.get(channel, "")).lstrip("0"), parent and parent.values.get(channel)
                stored[channel] = old if old and version and old[0] == version else [version, writer.put(value)]
            absent = sorted({*replayed, *(parent.replayed if parent else ())} - stored.keys())
            point = StoredCheckpoint(saved.namespace, saved.id, saved.parent, run, stored, absent, tag)
            batch.put_verbatim(point.row(self._partition, header))

        if not self._space.incognito:
            self._write(plan)

    def add_writes(self, namespace: str, id: str, task: str, writes: Sequence[Write]) -> None:
        """Stores one task's writes. They may arrive before their checkpoint does."""
        point = point_id(namespace, id)

        def plan(batch: Batch) -> None:
            if (deleted := batch.get(DELETED)) and id <= deleted.body and not batch.get(point):
                raise _LateWrite
            self._claim(batch)
            old, writer = batch.get(key := hashed(point, task)), values.Writer(batch, self._codec)
            kept = {write[2]: write for write in json.loads(old.body)} if old else {}
            for write in writes:
                if write.position < 0 or write.position not in kept:
                    kept[write.position] = write._replace(value=writer.put(write.value))
            body = json.dumps([*kept.values()], separators=(",", ":"))
            batch.put_verbatim(Row(self._partition, key, WRITES, lookup=point, body=body))

        if not self._space.incognito:
            self._write(plan)

    def load(self, namespace: str, id: str | None, wanted: Callable[[Any], bool] = bool) -> Saved | None:
        """Loads the checkpoint with this id, or else the latest. Values are loaded only if the header is `wanted`."""
        with self._reading() as partition:
            point = Timeline.of(partition).find(namespace, id)
            row = partition.get(point.key) if point else None
            if not (point and row and wanted(header := self._codec.loads(point.tag, row.blob))):
                return None
            return Saved(
                namespace=namespace,
                id=point.id,
                parent=point.parent,
                header=header,
                values={name: values.load(partition, value, self._codec) for name, (_, value) in point.values.items()},
                writes=self._writes(partition, point),
            )

    def ids(self, namespace: str | None) -> list[tuple[str, str]]:
        """Lists each checkpoint's id and namespace."""
        with self._reading() as partition:
            return [(point.id, point.namespace) for point in Timeline.of(partition).visible(namespace)]

    def replay(self, namespace: str, id: str | None, channel: str) -> tuple[list[Any], list[Write]]:
        """Returns the channel's nearest value among the ancestors, if any, and the writes since, oldest first."""
        with self._reading() as partition:
            timeline = Timeline.of(partition)
            point, steps = timeline.find(namespace, id), []
            while point and (point := timeline.parent_of(point)):
                steps.append(self._writes(partition, point, channel))
                if channel in point.values:
                    break
            seed = [values.load(partition, point.values[channel][1], self._codec)] if point else []
            return seed, [write for step in reversed(steps) for write in step]

    def delete(self) -> None:
        """Deletes all of the thread's checkpoints."""
        self._write(deleting.delete_all)

    def keep_latest(self) -> None:
        """Deletes all but the latest checkpoint of each namespace."""
        self._write(deleting.keep_latest)

    def copy_to(self, thread: object) -> None:
        """Copies the checkpoints to another thread, which gets the same owner."""
        target = CheckpointThread(self._space, thread, self._codec)
        with self._reading() as source:
            claim, rows = source.get(CLAIM), [row for row in source.rows() if row.type not in (CLAIM, DELETED)]

        def plan(batch: Batch) -> None:
            assert claim
            if (held := batch.get(CLAIM)) and held.lookup != claim.lookup:
                raise InvalidInputError(f"Thread {target.id!r} is another user's. Copy to a new thread id.")
            batch.put_verbatim(claim_row(self._handle, target.id, claim.lookup))
            for row in rows:
                batch.put_verbatim(row._replace(owner=batch.partition.owner))

        if claim:
            self._store.write(partition_of(self._handle, target.id), plan)

    @contextmanager
    def _reading(self) -> Iterator[Partition]:
        with self._store.read(self._partition) as partition:
            self._check_owner(partition)
            yield partition

    def _write(self, plan: Callable[[Batch], None]) -> None:
        def checked(batch: Batch) -> bool:
            self._check_owner(batch.partition)
            plan(batch)
            claim = batch.get(CLAIM)
            for redaction in in_progress.held(self._store.backend, claim.lookup, self.id) if claim else ():
                rewrite_rows(batch, list(batch.rows.values()), partial(redaction.of_state, in_thread=False))
            return CLAIM in batch.rows and batch.get(CLAIM) is not None

        try:
            if self._store.write(self._partition, checked, from_cache=True):
                self._space.warn_if_data_is_outside_tenant()
                self._space.register_user()
        except _LateWrite:
            logger.warning("Thread %r was deleted while a run was using it, so that run is no longer saved.", self.id)

    def _check_owner(self, partition: Partition) -> None:
        if self._named and (claim := partition.get(CLAIM)) and claim.lookup != self._space.owner:
            raise ThreadOwnerError(
                f"Thread {self.id!r} belongs to another user than {self._space.user!r}. "
                "Give each user thread ids of their own, such as UUIDs."
            )

    def _claim(self, batch: Batch) -> None:
        if batch.get(CLAIM) is None:
            batch.put_verbatim(claim_row(self._handle, self.id, self._space.owner))

    def _writes(self, partition: Partition, point: StoredCheckpoint, channel: str | None = None) -> list[Write]:
        stored = sorted(Write(*write) for row in partition.find(point.key) for write in json.loads(row.body))
        return [
            write._replace(value=values.load(partition, write.value, self._codec))
            for write in stored
            if channel in (None, write.channel)
        ]


def thread_ids(space: Space, user: str | None = None) -> list[str]:
    """Lists the handle's threads. With a user, only those that the user owns."""
    owners = None if user is None else [space.bind(user=user).owner]
    where = Where(table=CHECKPOINTS, types=[CLAIM], label=_handle_of(space), lookups=owners)
    return [json.loads(row.body) for row in space.store.backend.select(where)]


def all_checkpoints(
    space: Space, user: str | None, made_at: Callable[[str], float | None]
) -> Iterator[tuple[str, str, str]]:
    """Yields the id, namespace and thread of each checkpoint of the threads that `thread_ids` lists, by falling id."""
    handle = _handle_of(space)
    return newest_first(space.store, {partition_of(handle, name): name for name in thread_ids(space, user)}, made_at)


def delete_runs(space: Space, runs: Collection[str]) -> None:
    """Deletes the checkpoints that these runs wrote, in every thread."""
    store, handle = space.store, _handle_of(space)

    def plan(batch: Batch) -> None:
        if (claim := batch.get(CLAIM)) and claim.labels == handle:
            points = Timeline.of(batch.partition).visible()
            deleting.keep_only(batch, [point for point in points if point.run not in runs])

    for partition in store.backend.keys(Where(table=CHECKPOINTS, types=[POINT], lookups=[*map(run_lookup, runs)])):
        store.write(partition, plan)


def _handle_of(space: Space) -> str:
    return owner_of(space.user or DEFAULT_USER, space.tenant)
