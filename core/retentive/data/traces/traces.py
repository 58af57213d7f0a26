"""`memory.traces`: recording what an agent did, and asking about it."""

import builtins
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from retentive.data.searching import query_for
from retentive.data.space import Space, thread_key
from retentive.data.traces.entries import TraceCall, TraceHead, load_trace, load_traces
from retentive.data.traces.lessons.grouping import Lesson, stored_lessons
from retentive.data.traces.recording.live import LiveTrace
from retentive.data.traces.recording.recorder import Recorder, outcome_of, task_of
from retentive.data.traces.recording.untraced import complete_traces, read_traces, write_traces
from retentive.data.traces.similar import similar_traces
from retentive.data.traces.statistics import ToolStats, tool_stats
from retentive.errors import InvalidInputError, NotFoundError
from retentive.formats import as_messages
from retentive.storage.batch import Batch
from retentive.storage.ids import derived_id, new_id
from retentive.storage.labels import Label
from retentive.types import MessageLike, Step, ToolCall, Trace
from retentive.types.limits import checked_count, checked_name, checked_text
from retentive.types.listing import Listing
from retentive.types.times import When, as_moment, now


class Traces:
    """The record of what a user's agents did. Get it from `memory.traces`."""

    def __init__(self, space: Space) -> None:
        self._space = space

    def record(
        self,
        task: str,
        tool_calls: Iterable[ToolCall] = (),
        *,
        steps: Iterable[Step] = (),
        outcome: str | None = None,
        success: bool | None = None,
        thread: str | None = None,
        at: When | None = None,
        metadata: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> Trace:
        """Stores a finished run. Each of `tool_calls` becomes a step of its own, after any `steps`.

        If a trace was recorded with this `idempotency_key` before, that is returned and nothing is stored.
        """
        every = [*steps, *(Step(action=_checked_call(call).name, tool_calls=(call,)) for call in tool_calls)]
        trace = self._new(task, thread, at, outcome=outcome, success=success, metadata=dict(metadata or {}))
        if idempotency_key is not None:
            trace = replace(trace, id=derived_id(self._space.owner, TraceHead.TYPE, idempotency_key))

        def plan(batch: Batch) -> None:
            if idempotency_key is None or batch.get(trace.id) is None:
                self._recorder(batch, trace).steps(every)

        write_traces(self._space, plan)
        return self._existing(trace.id)

    def from_messages(
        self, messages: Iterable[MessageLike], success: bool | None = None, thread: str | None = None
    ) -> Trace:
        """Stores a transcript as a new trace: its first user message is the task, and its last answer the outcome."""
        transcript = as_messages(messages)
        request = next((message for message in transcript if message.role == "user" and message.text.strip()), None)
        if request is None:
            raise InvalidInputError("The transcript has no user message to take the task from. Use traces.record().")
        trace = self._new(task_of(request), thread, request.at, outcome=outcome_of(transcript), success=success)
        write_traces(self._space, lambda batch: self._recorder(batch, trace).derive(transcript))
        return self._existing(trace.id)

    def start(self, task: str, thread: str | None = None, *, metadata: Mapping[str, Any] | None = None) -> LiveTrace:
        """Returns a live trace for `with` or `async with`, which stores each step as it is reported."""
        return LiveTrace(self._space, self._new(task, thread, None, metadata=dict(metadata or {})))

    def grade(self, trace_id: str, success: bool | None, outcome: str | None = None) -> Trace:
        """Records whether the run achieved its task, which only the application can know."""
        if success not in (True, False, None):
            raise InvalidInputError(f"success must be True, False or None, not {success!r}.")

        def plan(batch: Batch) -> bool:
            if recorder := Recorder.resume(batch, trace_id, self._space.settings.is_error):
                recorder.save(success=success, outcome=outcome or recorder.trace.outcome)
            return recorder is not None

        if not self._space.write(plan):
            raise _not_found(trace_id)

        def plan_shared_copy(batch: Batch) -> None:
            # An import can give a user's trace any id, so the id alone does not show that the copy is theirs.
            if (row := batch.get(trace_id)) and row.lookup == self._space.owner:
                plan(batch)

        replace(self._space, shared=True).write(plan_shared_copy)
        return self._existing(trace_id)

    def share(self, trace_id: str) -> Trace:
        """Lets the tenant's other users, or else the store's, learn from this trace. They can read all of it."""
        trace = self._existing(trace_id)

        def plan(batch: Batch) -> None:
            if batch.get(trace.id) is None:
                recorder = Recorder(batch, replace(trace, steps=()), self._space.settings.is_error, self._space.owner)
                recorder.save()
                recorder.steps(trace.steps)

        replace(self._space, shared=True).write(plan)
        return trace

    def similar(self, task: str, k: int = 3, *, success: bool | None = None) -> Listing[Trace]:
        """Finds the user's own and shared traces with a like task, best first. `success` keeps only those so graded."""
        labels = () if success is None else (Label.graded(bool(success)),)
        found = similar_traces(self._space, query_for(self._space, task), checked_count(k, "k"), labels)
        return Listing(trace for _, trace in found)

    def tool_stats(self) -> dict[str, ToolStats]:
        """Returns each tool's statistics by name, the most used first."""
        with read_traces(self._space) as partition:
            return tool_stats(TraceCall.of(row).call for row in self._space.in_sight(partition.of_type(TraceCall.TYPE)))

    def lessons(self, tool: str | None = None, min_count: int = 1) -> builtins.list[Lesson]:
        """Lists failures by tool and cause, the most frequent first.

        A fix counts if it came later in the same thread.
        """
        complete_traces(self._space.engine, self._space.owner)
        return stored_lessons(self._space, tool, min_count)

    def get(self, trace_id: str) -> Trace | None:
        """Returns the user's own or a shared trace with this id, or None."""
        for owner in self._space.readable:
            with read_traces(self._space, owner) as partition:
                row = partition.get(checked_name(trace_id, "The trace's id"))
                if row and row.type == TraceHead.TYPE:
                    return load_trace(partition, row)
        return None

    def latest(self, thread: str | None = None) -> Trace | None:
        """Returns the newest trace, of all threads or of one, or None."""
        return next(iter(self.list(thread, limit=1)), None)

    def _new(self, task: str, thread: str | None, at: When | None, **fields: Any) -> Trace:
        if not checked_text(task, "The task").strip():
            raise InvalidInputError("The task is empty. Say what the agent was asked to do.")
        thread = self._space.thread if thread is None else self._space.name(thread, "The thread")
        return Trace(
            id=new_id(),
            task=task,
            thread=thread,
            at=now() if at is None else as_moment(at, "at", self._space.settings.timezone),
            **fields,
        )

    def _recorder(self, batch: Batch, trace: Trace) -> Recorder:
        batch.partition.note_new(trace.id)
        recorder = Recorder(batch, trace, self._space.settings.is_error, project=self._space.project)
        recorder.save()
        return recorder

    def _existing(self, trace_id: str) -> Trace:
        if (trace := self.get(trace_id)) is None:
            raise _not_found(trace_id)
        return trace

    def list(self, thread: str | None = None, limit: int | None = None) -> Listing[Trace]:
        """Lists the user's traces, of all threads or of one, newest first."""
        with read_traces(self._space) as partition:
            if thread is None:
                rows = partition.newest(TraceHead.TYPE, limit, self._space.in_sight)
            else:
                rows = list(self._space.in_sight(partition.in_thread(thread_key(thread))))
            heads = sorted((row for row in rows if row.type == TraceHead.TYPE), key=lambda row: (row.at, row.seq))
            return Listing(load_traces(partition, heads[::-1][:limit]))


def _not_found(trace_id: str) -> NotFoundError:
    return NotFoundError(f"Trace {trace_id!r} was not found. Take an id from traces.latest() or traces.list().")


def _checked_call(call: object) -> ToolCall:
    if not isinstance(call, ToolCall):
        raise InvalidInputError(f"A tool call is a ToolCall(name, args, result=…), not {type(call).__name__}.")
    return call
