"""Tracing the steps that a run stored as messages alone. It is done while the model thinks, or else before a read."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

from retentive.data.space import Engine, Space
from retentive.data.threads.entries import ThreadHead
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.recording.recorder import Recorder
from retentive.errors import StoreError
from retentive.search.indexing.indexer import BatchIndexer
from retentive.storage.batch import Batch
from retentive.storage.outages import impatient
from retentive.storage.partition import Partition


def read_traces(space: Space, owner: str | None = None) -> AbstractContextManager[Partition]:
    """Opens a partition for reading, once its traces have every step. Call it with no partition held."""
    trace_waiting_steps(space.engine, owner or space.owner)
    return space.read(owner)


def trace_waiting_steps(engine: Engine, owner: str) -> None:
    """Traces a partition's waiting steps, whichever process stored them. If the store takes no writes, they wait on."""
    store = engine.store
    with store.read(owner) as partition:
        if not partition.find(ThreadHead.WITH_UNTRACED):
            return

    def plan(batch: Batch) -> None:
        batch.only_derives = True
        trace_threads(batch, engine.settings.is_error)

    try:
        with impatient():
            store.write(owner, plan, BatchIndexer(engine.indexer, survive=True, defer=True))
    except StoreError as error:
        store.report("Tracing", error)
    else:
        store.mended("Tracing")


def trace_threads(batch: Batch, is_error: Callable[[str], bool], except_for: str | None = None) -> None:
    """Traces the waiting steps of every thread, or of all but one."""
    for head in map(ThreadHead.of, batch.partition.find(ThreadHead.WITH_UNTRACED)):
        if head.thread != except_for:
            trace_thread(batch, head, Recorder.resume(batch, head.trace, is_error))


def trace_thread(batch: Batch, head: ThreadHead, recorder: Recorder | None) -> None:
    """Gives a thread's waiting steps to the recorder of its latest trace, which is None if that has been deleted."""
    tree = MessageTree.of(batch.partition, head.thread)
    for untraced in head.untraced:
        if recorder and all(id in tree.nodes for id in untraced.nodes):
            messages = [tree.message(id) for id in untraced.nodes]
            recorder.derive(messages, untraced.step, untraced.nodes, none_failed=True)
    batch.put(replace(head, untraced=()))
