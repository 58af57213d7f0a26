"""The rows of a trace. Steps and calls are rows of their own, so that each is safe as soon as it happens."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from retentive.data.space import thread_key
from retentive.data.threads.entries import Node
from retentive.storage.entry import Document, Entry
from retentive.storage.ids import derived_id
from retentive.storage.labels import Label, labelled
from retentive.storage.lifecycle import Lifecycle, Retention, TableLayout
from retentive.storage.partition import Partition
from retentive.storage.rows import Row
from retentive.types import Hit, Step, ToolCall, Trace
from retentive.types.plain import as_text
from retentive.types.tables import columns_of

TASK_CHARS = 2000


@dataclass(frozen=True, kw_only=True)
class TraceHead(
    Entry,
    type="trace",
    lifecycle=Lifecycle(
        retention=Retention.BY_AGE,
        erased_as="traces",
        table=TableLayout("traces", columns_of(Trace, "steps", "score"), lambda entry, _: [entry.trace]),
    ),
):
    """The stored entry for a trace, without its steps."""

    trace: Trace
    """Without its steps."""
    shared_by: str = ""
    """On a copy in the shared space: the partition of the original, so that erasure can find the copy."""
    acted: bool = False
    """Whether it called a tool."""

    def index_columns(self) -> dict[str, Any]:
        trace = self.trace
        return {
            "id": trace.id,
            "thread": thread_key(trace.thread),
            "lookup": self.shared_by,
            "labels": labelled(
                Label.TRACE,
                Label.graded(trace.success),
                Label.INSTRUCTIVE if self._instructive() else None,
                Label.GLOBAL,
            ),
            "at": trace.at.timestamp(),
        }

    def document(self) -> Document | None:
        return Document(self.trace.task) if self.trace.task.strip() else None

    def hit(self) -> Hit:
        trace = self.trace
        return Hit(id=trace.id, ref=trace.id, text=trace.task, kind="workflow", at=trace.at, thread=trace.thread)

    def _instructive(self) -> bool:
        return bool(self.trace.success) or (self.acted and self.trace.status in ("completed", "failed"))


@dataclass(frozen=True, kw_only=True)
class TraceStep(Entry, type="step", lifecycle=Lifecycle()):
    """The stored entry for a step of a trace, without its calls."""

    trace: str
    thread: str | None
    index: int
    step: Step
    """Without its calls."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": derived_id(self.trace, self.index), "lookup": self.trace, "thread": thread_key(self.thread)}


@dataclass(frozen=True, kw_only=True)
class TraceCall(
    Entry,
    type="call",
    lifecycle=Lifecycle(
        memory_kind="tool_log",
        table=TableLayout(
            "tool_calls",
            ("trace", "step", "thread", "at", *columns_of(ToolCall)),
            lambda entry, partition: [entry.resolved(partition), entry],
        ),
    ),
):
    """The stored entry for one tool call of a trace."""

    trace: str
    thread: str | None
    step: int
    index: int
    at: datetime
    call: ToolCall
    in_thread: bool = False
    """Whether the thread's messages hold the call. If so they are what is searched."""
    result_node: str | None = None
    """The message that holds the result, which is then not kept here too."""

    @property
    def id(self) -> str:
        return derived_id(self.trace, self.step, self.index)

    @property
    def place(self) -> tuple[int, int]:
        return self.step, self.index

    def is_for(self, call: ToolCall) -> bool:
        return self.call.name == call.name and self.call.id in (None, call.id)

    def index_columns(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "lookup": self.trace,
            "thread": thread_key(self.thread),
            "labels": labelled(
                Label.kind("tool_log"), Label.tier("durable"), Label.status(self.call.status), Label.GLOBAL
            ),
            "at": self.at.timestamp(),
        }

    def document(self) -> Document | None:
        return None if self.in_thread else Document(self.hit().text, self.call.name, embedded_passages=2)

    def hit(self) -> Hit:
        call = self.call
        text = f"{call.name}({call.arguments}) -> {as_text(call.result) or call.status}"
        return Hit(id=self.id, ref=self.id, text=text, kind="tool_log", at=self.at, thread=self.thread, name=call.name)

    def resolved(self, partition: Partition) -> ToolCall:
        """Returns the call, with its result read from the thread if it is stored there."""
        row = partition.get(self.result_node) if self.result_node else None
        return replace(self.call, result=Node.of(row).message.text) if row else self.call


def load_trace(partition: Partition, head: Row) -> Trace:
    """Assembles a trace from its head, steps and calls."""
    parts = partition.find(head.id)
    steps = {entry.index: entry.step for entry in (TraceStep.of(row) for row in parts if row.type == TraceStep.TYPE)}
    calls = [TraceCall.of(row) for row in parts if row.type == TraceCall.TYPE]
    partition.fetch([entry.result_node for entry in calls if entry.result_node])
    for entry in sorted(calls, key=lambda entry: entry.index):
        step = steps.get(entry.step, Step())
        steps[entry.step] = replace(step, tool_calls=(*step.tool_calls, entry.resolved(partition)))
    return replace(TraceHead.of(head).trace, steps=tuple(steps[index] for index in sorted(steps)))
