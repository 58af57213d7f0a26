"""Writing a trace's steps and calls into a batch."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from retentive.data.space import thread_key
from retentive.data.traces.entries import TASK_CHARS, TraceCall, TraceHead, TraceStep, calls_in
from retentive.data.traces.files_and_commands import is_in_workspace
from retentive.data.traces.lessons.advice import advise
from retentive.data.traces.lessons.bookmarks import bookmark, project_key
from retentive.data.traces.lessons.learning import Learner
from retentive.storage.batch import Batch
from retentive.storage.ids import derived_id
from retentive.storage.labels import Label
from retentive.types import Message, Step, ToolCall, Trace
from retentive.types.pairing import exchanges
from retentive.types.plain import as_text, error_text, jsonable
from retentive.types.text import clip
from retentive.workspace.steps import WorkStep
from retentive.workspace.text_actions import as_calls

OUTCOME_CHARS = 500
_UNPLACED = 10**9
"""Steps are numbered by their message's position in the thread. Those without a message come after."""


class _PlacedCall(NamedTuple):
    step: int
    position: int
    call: ToolCall
    in_thread: bool
    result_node: str | None = None


class Recorder:
    """A writer of one trace's steps and calls into a batch."""

    def __init__(
        self,
        batch: Batch,
        trace: Trace,
        is_error: Callable[[str], bool],
        shared_by: str = "",
        project: str | None = None,
    ) -> None:
        self._batch, self.trace, self._is_error, self._shared_by = batch, trace, is_error, shared_by
        self._project, self._acted, self._in_workspace = project, False, False
        self.request = ""
        """For a run's trace, the node of the message that began it."""
        self.logged = False
        """Whether the trace is read from a coding agent's log."""
        row = batch.get(trace.id, thread_key(trace.thread))
        self._isolated = (
            not (row.has(Label.GLOBAL) or row.has(Label.LOGGED)) if row else bool(batch.project and not shared_by)
        )
        if self._isolated:
            self._project = project or batch.project
        # In the shared space, threads of one name may be different users'.
        self._learner = Learner(batch, trace.id, None if shared_by else trace.thread)

    @classmethod
    def resume(cls, batch: Batch, id: str, is_error: Callable[[str], bool]) -> "Recorder | None":
        """Returns a recorder for a stored trace, or None if there is no such trace."""
        row = batch.partition.get(id) if id else None
        if row is None or row.type != TraceHead.TYPE:
            return None
        head = TraceHead.of(row)
        recorder = cls(batch, head.trace, is_error, head.shared_by, head.project)
        recorder._acted, recorder._in_workspace = head.acted, head.in_workspace
        recorder.request, recorder.logged = head.request, head.logged
        return recorder

    def follow(self, earlier: "Recorder") -> None:
        """Lets this trace's calls fix the failures of an earlier one of its thread, which is in the same batch."""
        self._learner = earlier._learner

    def save(self, **changes: Any) -> None:
        """Applies changes to the trace's head, and writes it."""
        self.trace = replace(self.trace, **changes)
        self._batch.update(
            TraceHead(
                trace=self.trace,
                shared_by=self._shared_by,
                acted=self._acted,
                project=self._project,
                isolated=self._isolated,
                in_workspace=self._in_workspace,
                request=self.request,
                logged=self.logged,
            )
        )

    def end(self, error: BaseException | str | None, outcome: str | None = None) -> None:
        """Ends the trace as completed, failed or abandoned. A run that merely ended is not graded a success."""
        if error is None:
            self.save(status="completed", outcome=outcome or self.trace.outcome)
        elif isinstance(error, asyncio.CancelledError | GeneratorExit | KeyboardInterrupt):
            self.abandon()
        else:
            cause = error if isinstance(error, str) else error_text(error)
            self.save(status="failed", success=False, outcome=clip(self._batch.sanitizer.text(cause), OUTCOME_CHARS))

    def abandon(self) -> None:
        """Marks the trace abandoned, if it is still running."""
        if self.trace.status == "running":
            self.save(status="abandoned", outcome="The run was left before it ended.")

    def step(self, index: int, step: Step) -> None:
        trace = self.trace
        self._batch.update(
            TraceStep(trace=trace.id, thread=trace.thread, index=index, step=replace(step, tool_calls=()))
        )
        for position, call in enumerate(step.tool_calls):
            self.call(index, position, call)

    def steps(self, steps: Iterable[Step]) -> None:
        for index, step in enumerate(steps):
            self.step(index, step)

    def call(self, step: int, index: int, call: ToolCall, *, in_thread: bool = False) -> None:
        """Writes a call. `in_thread` says that the thread's messages hold it."""
        self._write(_PlacedCall(step, index, call, in_thread))

    def _status(self, placed: _PlacedCall, *, none_failed: bool = False) -> str:
        """Returns a call's status. Its result decides if it has none or "success", which frameworks say of anything."""
        call = placed.call
        if call.status is not None and not (placed.in_thread and call.status == "success"):
            return call.status
        failed = not none_failed and WorkStep(call, as_text(call.result), None, self._is_error).failed
        return "error" if failed else "success"

    def _write(self, placed: _PlacedCall, *, none_failed: bool = False) -> str:
        """Writes a call, and returns its status."""
        call, trace, status = placed.call, self.trace, self._status(placed, none_failed=none_failed)
        result = None if placed.result_node else jsonable(call.result)
        entry = TraceCall(
            trace=trace.id,
            thread=trace.thread,
            step=placed.step,
            index=placed.position,
            at=trace.at,
            call=replace(call, status=status, result=result),
            in_thread=placed.in_thread,
            result_node=placed.result_node,
            project=self._project,
            isolated=self._isolated,
            logged=self.logged,
        )
        self._note_activity(entry)
        self._learner.write(entry, as_text(call.result))
        return status

    def _note_activity(self, entry: TraceCall) -> None:
        """Marks the trace at its first call, and at its first call in a workspace."""
        enters = not self._in_workspace and is_in_workspace(entry.call)
        if enters or not self._acted:
            self._acted, self._in_workspace = True, self._in_workspace or enters
            self.save()
        if enters and self._project is not None:
            bookmark(self._batch, project_key(self._project), entry)

    def derive(
        self, messages: Sequence[Message], first: int = 0, nodes: Sequence[str] = (), *, none_failed: bool = False
    ) -> set[str]:
        """Writes a step for each message that calls tools or acts in text, and returns the calls' statuses.

        Steps are numbered from `first`. `nodes` says where each message is stored, and `none_failed` that the results
        have been judged already. It can be repeated as results arrive: what is already known of a call, such as its
        duration, is kept.
        """
        statuses: set[str] = set()
        for index, step, calls in self._steps_in(messages, first, nodes):
            self.step(index, step)
            statuses.update(self._write(placed, none_failed=none_failed) for placed in calls)
        return statuses

    def statuses_in(self, messages: Sequence[Message], first: int, nodes: Sequence[str]) -> set[str]:
        """Returns the statuses of the calls in the steps that `derive` would write, and none if there is no step."""
        statuses: set[str] = set()
        for _, _, calls in self._steps_in(messages, first, nodes):
            statuses |= set(map(self._status, calls)) or {"pending"}
        return statuses

    def _steps_in(
        self, messages: Sequence[Message], first: int, nodes: Sequence[str]
    ) -> Iterator[tuple[int, Step, list[_PlacedCall]]]:
        """Yields each step's number, the step, and those of its calls that are new or have a result."""
        messages, in_thread = as_calls(messages), bool(nodes)
        for start, _, results in exchanges(messages):
            message, step = messages[start], first + start
            calls = (*message.server_calls, *message.tool_calls)
            if all(call.is_output for call in calls):
                continue
            placed = [
                _PlacedCall(step, index, replace(call, raw_args=None), in_thread)
                for index, call in enumerate(message.server_calls, -len(message.server_calls))
            ]
            for index, (call, found) in enumerate(zip(message.tool_calls, results, strict=True)):
                if call.is_output:
                    continue
                known = self.known(step, index)
                if found is not None:
                    settled = known.status if known and known.status != "pending" else None
                    status, duration = settled or messages[found].status, known.duration if known else None
                    call = replace(call, raw_args=None, duration=duration, result=messages[found].text, status=status)
                    placed.append(_PlacedCall(step, index, call, in_thread, nodes[found] if nodes else None))
                elif known is None:
                    call = replace(call, raw_args=None, duration=None, status="pending")
                    placed.append(_PlacedCall(step, index, call, in_thread))
            thought = clip(message.text or message.reasoning, OUTCOME_CHARS) or None
            yield step, Step(thought, ", ".join(call.name for call in calls)), placed

    def merge(self, calls: Iterable[ToolCall]) -> None:
        """Adds how each call ended to its entry. A call that no message holds becomes a step of its own."""
        entries = calls_in(self._batch.find(self.trace.id))
        step = max([_UNPLACED, *(entry.step for entry in entries)])
        for call in calls:
            entry = next((each for each in entries if each.is_for(call)), None)
            if entry:
                entries.remove(entry)
                status = call.status if call.status != "success" else entry.call.status
                result = as_text(entry.resolved(self._batch.partition).result or call.result)
                self._learner.write(
                    replace(entry, call=replace(entry.call, duration=call.duration, status=status)), result
                )
            else:
                self.step(step := step + 1, Step(action=call.name, tool_calls=(call,)))

    def advise(self, step: int, calls: int) -> None:
        """Adds the known fix to each failed result of a step that this batch stores."""
        for row in filter(
            None,
            (
                self._batch.get(derived_id(self.trace.id, step, index), thread_key(self.trace.thread), self.trace.id)
                for index in range(calls)
            ),
        ):
            if row.has(Label.status("error")) and (entry := TraceCall.of(row)).result_node in self._batch.rows:
                advise(self._batch, entry)

    def known(self, step: int, index: int) -> ToolCall | None:
        """Returns the call already recorded at this place, or None."""
        row = self._batch.get(derived_id(self.trace.id, step, index), thread_key(self.trace.thread), self.trace.id)
        return TraceCall.of(row).call if row else None


def task_of(message: Message) -> str:
    """Returns a request's text, cut to the length of a trace's task."""
    return message.text[:TASK_CHARS]


def outcome_of(messages: Sequence[Message]) -> str | None:
    """Returns the assistant's last answer, cut to the length of a trace's outcome."""
    for message in reversed(messages):
        answer = next((call.arguments for call in message.tool_calls if call.is_output), message.text)
        if message.role == "assistant" and answer:
            return clip(answer, OUTCOME_CHARS) or None
    return None
