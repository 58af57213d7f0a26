"""Tracing the steps that a run stored as messages alone.

It is done while the model thinks, or else ahead of whatever reads a trace or adds a call to the same thread.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

from retentive.data.space import Engine, Space
from retentive.data.threads.entries import ThreadHead
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.recording.recorder import Recorder
from retentive.search.indexing.indexer import BatchIndexer
from retentive.storage.batch import Batch
from retentive.storage.partition import Partition
from retentive.storage.rows import Where
from retentive.storage.store import Store


def read_traces(space: Space, owner: str | None = None) -> AbstractContextManager[Partition]:
    """Opens a partition for reading, after `complete_traces`."""
    complete_traces(space.engine, owner or space.owner)
    return space.read(owner)


def write_traces(space: Space, plan: Callable[[Batch], object]) -> None:
    """Commits what `plan` adds to traces, after `complete_traces`, since the order of calls tells what fixed what."""
    complete_traces(space.engine, space.owner)
    space.write(plan)


def owners_with_untraced(store: Store) -> set[str]:
    """Lists the partitions that have untraced steps, without loading any."""
    return set(store.backend.keys(Where(types=[ThreadHead.TYPE], lookups=[ThreadHead.WITH_UNTRACED])))


def complete_traces(engine: Engine, owner: str) -> None:
    """Stores a partition's untraced steps, whichever process left them, or raises `StoreError`.

    Call it with no partition held.
    """
    with engine.store.read(owner) as partition:
        if not partition.find(ThreadHead.WITH_UNTRACED):
            return

    def plan(batch: Batch) -> None:
        batch.only_derives = True
        put_all_untraced(batch, engine.settings.is_error)

    engine.store.write(owner, plan, BatchIndexer(engine.indexer, survive=True, defer=True))


def put_all_untraced(batch: Batch, is_error: Callable[[str], bool], except_for: str | None = None) -> None:
    """Puts the untraced steps of every thread in a batch, or of all but one."""
    for head in map(ThreadHead.of, batch.partition.find(ThreadHead.WITH_UNTRACED)):
        if head.thread != except_for:
            put_untraced(batch, head, Recorder.resume(batch, head.trace, is_error))


def put_untraced(batch: Batch, head: ThreadHead, latest: Recorder | None) -> None:
    """Puts a thread's untraced steps in a batch, and its head without them.

    `latest` records the thread's latest trace, and is None if that has been deleted.
    """
    tree = MessageTree.of(batch.partition, head.thread)
    for untraced in head.untraced:
        if latest and all(id in tree.nodes for id in untraced.nodes):  # an export may have been edited
            messages = [tree.message(id) for id in untraced.nodes]
            latest.derive(messages, untraced.step, untraced.nodes, none_failed=True)
    batch.put(replace(head, untraced=()))
