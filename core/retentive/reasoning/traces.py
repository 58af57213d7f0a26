"""`memory.traces`: recording what an agent did, and asking about it."""

from collections.abc import Iterable, Mapping
from typing import Any

from retentive.errors import InvalidInputError, NotFoundError
from retentive.limits import checked_name, checked_text
from retentive.reasoning.entries import TraceHead, load_trace
from retentive.reasoning.recorder import Recorder, outcome_of, task_of
from retentive.records import MessageLike, Step, ToolCall, Trace, as_messages
from retentive.records.times import When, as_moment, now
from retentive.space import Space, thread_key
from retentive.store.batch import Batch
from retentive.store.rows import new_id


class Traces:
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
    ) -> Trace:
        """Stores a finished run. Each of `tool_calls` becomes a step of its own, after any `steps`."""
        every = [*steps, *(Step(action=_checked_call(call).name, tool_calls=(call,)) for call in tool_calls)]
        trace = self._new(task, thread, at, outcome=outcome, success=success, metadata=dict(metadata or {}))

        def plan(batch: Batch) -> None:
            recorder = self._recorder(batch, trace)
            for index, step in enumerate(every):
                recorder.step(index, step)

        self._space.write(plan)
        return self._existing(trace.id)

    def from_messages(
        self, messages: Iterable[MessageLike], success: bool | None = None, thread: str | None = None
    ) -> Trace:
        """A new trace of a transcript: its first user message is the task, and its last answer the outcome."""
        transcript = as_messages(messages)
        request = next((message for message in transcript if message.role == "user" and message.text.strip()), None)
        if request is None:
            raise InvalidInputError("The transcript has no user message to take the task from. Use traces.record().")
        trace = self._new(task_of(request), thread, request.at, outcome=outcome_of(transcript), success=success)
        self._space.write(lambda batch: self._recorder(batch, trace).derive(transcript))
        return self._existing(trace.id)

    def get(self, trace_id: str) -> Trace | None:
        for owner in self._space.readable:
            with self._space.read(owner) as partition:
                row = partition.get(checked_name(trace_id, "The trace's id"))
                if row and row.type == TraceHead.TYPE:
                    return load_trace(partition, row)
        return None

    def latest(self, thread: str | None = None) -> Trace | None:
        return next(iter(self.list(thread, limit=1)), None)

    def _new(self, task: str, thread: str | None, at: When | None, **fields: Any) -> Trace:
        if not checked_text(task, "The task").strip():
            raise InvalidInputError("The task is empty. Say what the agent was asked to do.")
        thread = self._space.thread if thread is None else self._space.name(thread, "The thread")
        return Trace(id=new_id(), task=task, thread=thread, at=now() if at is None else as_moment(at), **fields)

    def _recorder(self, batch: Batch, trace: Trace) -> Recorder:
        recorder = Recorder(batch, trace, self._space.engine.is_error)
        recorder.save()
        return recorder

    def _existing(self, trace_id: str) -> Trace:
        if (trace := self.get(trace_id)) is None:
            raise NotFoundError(f"Trace {trace_id!r} was not found. Take an id from traces.latest() or traces.list().")
        return trace

    def list(self, thread: str | None = None, limit: int | None = None) -> list[Trace]:
        """Newest first."""
        with self._space.read() as partition:
            rows = partition.of_type(TraceHead.TYPE) if thread is None else partition.in_thread(thread_key(thread))
            heads = sorted((row for row in rows if row.type == TraceHead.TYPE), key=lambda row: (row.at, row.seq))
            return [load_trace(partition, row) for row in heads[::-1][:limit]]


def _checked_call(call: object) -> ToolCall:
    if not isinstance(call, ToolCall):
        raise InvalidInputError(f"A tool call is a ToolCall(name, args, result=…), not {type(call).__name__}.")
    return call
