"""What a user has stored, and whether the store is well."""

import time
from collections import Counter
from dataclasses import dataclass

from retentive.data.facts import StoredFact
from retentive.data.space import Space
from retentive.data.threads.entries import Node, ThreadHead
from retentive.data.traces.entries import TraceHead
from retentive.data.traces.recording.untraced import complete_traces
from retentive.errors import StoreError
from retentive.storage.entry import Entry
from retentive.storage.labels import Label
from retentive.storage.outages import impatient
from retentive.types import KINDS
from retentive.types.display import Displayed


@dataclass(frozen=True, slots=True, kw_only=True)
class Stats(Displayed):
    """Counts of a user's data, and the store's size and health."""

    kinds: dict[str, int]
    """Messages count as `conversational`, and traces' tool calls as `tool_log`."""
    memories: int
    messages: int
    threads: int
    traces: int
    entity_types: dict[str, int]
    disk_bytes: int
    """The whole store's, for all users."""
    embedder: str | None
    problems: tuple[str, ...]
    """What is wrong, including the faults that this process's runs have survived."""

    def __repr__(self) -> str:
        counts = f"{self.memories} memories, {self.messages} messages, {self.threads} threads, {self.traces} traces"
        return f"Stats({counts}, {self.disk_bytes / 1e6:.1f} MB, {self.health!r})"

    @property
    def health(self) -> str:
        """Returns "ok", or "degraded" with the latest problems."""
        return "ok" if not self.problems else "degraded: " + " ".join(dict.fromkeys(self.problems[-3:]))


def gather_stats(space: Space) -> Stats:
    """Counts the user's data, and collects the store's problems."""
    store, indexer = space.store, space.engine.indexer
    store.backlog.replay_all(at_once=False)
    recorded = indexer.recorded()
    try:
        with impatient():
            complete_traces(space.engine, space.owner)
        store.mended("Tracing")
    except StoreError as error:
        store.report("Tracing", error)
    with space.read() as partition:
        kinds = {kind: partition.count(StoredFact.TYPE, Label.kind(kind)) for kind in KINDS}
        memories = sum(kinds.values())
        for type, lifecycle in Entry.lifecycles().items():
            if lifecycle.memory_kind:
                kinds[lifecycle.memory_kind] += partition.count(type)
        entities = (
            (row for row in partition.labelled(Label.kind("entity")) if row.due > time.time())
            if kinds["entity"]
            else ()
        )
        entity_types = Counter(StoredFact.of(row).record.entity_type or "unspecified" for row in entities)
        counts = {type: partition.count(type) for type in (Node.TYPE, ThreadHead.TYPE, TraceHead.TYPE)}
        lacking = (
            partition.count_not_embedded_by(indexer.mark(recorded.dimension if recorded else 0))
            if indexer.embedder
            else 0
        )
    problems = [*store.faults, *([str(indexer.unavailable)] if indexer.unavailable else [])]
    if unsaved := len(store.backlog):
        problems.append(f"{unsaved} writes are held in memory until the store takes them.")
    if lacking:
        problems.append(
            f"{lacking} items have no vector yet and are found by keyword; upkeep or `retentive reindex` adds them."
        )
    return Stats(
        kinds=kinds,
        memories=memories,
        messages=counts[Node.TYPE],
        threads=counts[ThreadHead.TYPE],
        traces=counts[TraceHead.TYPE],
        entity_types=dict(entity_types),
        disk_bytes=store.housekeeping.disk_bytes(),
        embedder=recorded.name if recorded else None,
        problems=tuple(problems),
    )
