"""The rows of a trace. Steps and calls are rows of their own, so that each is safe as soon as it happens."""

from collections.abc import Iterable, Sequence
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
    project: str | None = None
    isolated: bool = False
    """Whether it is kept to its project."""
    logged: bool = False
    """Whether it was read from a coding agent's log."""
    in_workspace: bool = False
    """Whether it ran a command or changed a file."""
    request: str = ""
    """For a run's trace, the node of the message that began it."""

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
                _scopes(self),
            ),
            "at": trace.at.timestamp(),
        }

    def document(self) -> Document | None:
        return Document(self.trace.task) if self.trace.task.strip() else None

    def hit(self) -> Hit:
        trace = self.trace
        return Hit(
            id=trace.id,
            ref=trace.id,
            text=trace.task,
            kind="workflow",
            at=trace.at,
            thread=trace.thread,
            project=self.project,
        )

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
class Fix:
    """What got past a failure. It names calls and copies none, since they may be of a trace that is deleted first."""

    retry: str
    """The later call that did not fail in that way."""
    steps: tuple[str, ...] = ()
    """The calls that made the difference."""
    changed: tuple[str, ...] = ()
    """The arguments in which the retry differs."""


@dataclass(frozen=True, kw_only=True)
class Failure:
    """Why a call failed, and what got past it."""

    pattern: str
    """The cause with its values masked, or "" if there is nothing to learn, as from a search that found nothing."""
    example: str
    fix: Fix | None = None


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
    project: str | None = None
    isolated: bool = False
    """Whether it is kept to its project."""
    logged: bool = False
    """Whether it was read from a coding agent's log."""
    failure: Failure | None = None
    """On a call whose status is "error", unless it was stored in format 1."""
    doubtful: bool = False
    """Whether its output ends in a failure although its status is "success", as when a pipe hides the exit code."""

    @property
    def worked(self) -> bool:
        return self.call.status == "success" and not self.doubtful

    @property
    def order(self) -> tuple[float, str, int, int]:
        """Returns its place among the calls of a thread."""
        return self.at.timestamp(), self.trace, self.step, self.index

    @property
    def id(self) -> str:
        return derived_id(self.trace, self.step, self.index)

    def is_for(self, call: ToolCall) -> bool:
        return self.call.name == call.name and self.call.id in (None, call.id)

    def index_columns(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "lookup": self.trace,
            "thread": thread_key(self.thread),
            "labels": labelled(
                Label.kind("tool_log"),
                Label.tier("durable"),
                Label.status(self.call.status),
                _scopes(self),
            ),
            "at": self.at.timestamp(),
        }

    def document(self) -> Document | None:
        return None if self.in_thread else Document(self.hit().text, self.call.name, embedded_passages=2)

    def hit(self) -> Hit:
        call = self.call
        text = f"{call.name}({call.arguments}) -> {as_text(call.result) or call.status}"
        return Hit(
            id=self.id,
            ref=self.id,
            text=text,
            kind="tool_log",
            at=self.at,
            thread=self.thread,
            name=call.name,
            project=self.project,
        )

    def resolved(self, partition: Partition) -> ToolCall:
        """Returns the call, with its result read from the thread if it is stored there."""
        row = partition.get(self.result_node) if self.result_node else None
        return replace(self.call, result=Node.of(row).message.text) if row else self.call


def _scopes(entry: TraceHead | TraceCall) -> str:
    """Returns the label that its project's facts have, and unless it is isolated, that of who else can see it."""
    beyond = None if entry.isolated else Label.LOGGED if entry.logged else Label.GLOBAL
    return labelled(beyond, None if entry.project is None else Label.project(entry.project))


def calls_in(rows: Iterable[Row]) -> list[TraceCall]:
    """Returns the calls among some rows, in the order in which they were made."""
    return sorted((TraceCall.of(row) for row in rows if row.type == TraceCall.TYPE), key=lambda entry: entry.order)


def load_traces(partition: Partition, heads: Sequence[Row]) -> list[Trace]:
    """Assembles several traces, whose parts are fetched together."""
    partition.find(*(head.id for head in heads))
    return [load_trace(partition, head) for head in heads]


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
