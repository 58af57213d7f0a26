"""Planning what one step of a run writes: its messages, and its trace.

A plan may be run twice if another writer gets in first. So these functions change nothing but their batch, and
return what happened.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from retentive.conversation.new_messages import HistoryMode, Placed, place
from retentive.data.threads.arrivals import Arrivals
from retentive.data.threads.editor import BranchEditor, Stamp
from retentive.data.threads.entries import ForgottenNode, Untraced
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.entries import TraceHead
from retentive.data.traces.recording.recorder import Recorder, outcome_of, task_of
from retentive.data.traces.recording.untraced import put_all_untraced, put_untraced
from retentive.storage.batch import Batch
from retentive.storage.ids import derived_id
from retentive.storage.partition import Partition
from retentive.types import Message, ToolCall, Trace
from retentive.workspace.text_actions import is_observation

_WRITTEN = ("text", "tool_calls", "server_calls", "reasoning")


@dataclass(frozen=True, slots=True, kw_only=True)
class TurnState:
    """The state of a run's turn. Without a trace it means whichever turn is in progress on the thread."""

    request: str = ""
    """The node of the user's message."""
    trace: str = ""
    stored: bool = False
    """Whether this run has written to the thread, which then cannot be missing unless it was erased."""
    unmasked: dict[str, Message] = field(default_factory=dict)
    """By node, the turn's messages that hold a secret. The store masks it, and the turn itself must still see it."""


@dataclass(frozen=True, slots=True)
class Advanced:
    """The outcome of `TurnPlanner.advance`: the turn, how it continued, and what to recall for."""

    turn: TurnState
    how: Literal["new", "resumed", "retried", "repeated", "no request"]
    recall_for: str | None
    """The request's text, if nothing has been recalled for it yet."""


@dataclass(frozen=True, slots=True)
class TurnPlanner:
    """A planner of the writes that one step of a run makes."""

    thread: str
    turn: TurnState
    is_error: Callable[[str], bool]
    stamp: Stamp = field(default_factory=Stamp)
    project: str | None = None
    advises: bool = False
    """Whether a result that fails as one did before is given the known fix."""
    defers: bool = False
    """Whether steps that did not fail are left to be traced while the model thinks."""
    repeatable: bool = False
    """Whether the stamp comes from the caller, who may have sent it before."""

    def advance(self, batch: Batch, messages: Sequence[Message], mode: HistoryMode) -> Advanced:
        """Stores the messages, and opens a trace if the last user message among them is a new request."""
        editor = BranchEditor(batch, self.thread, stamp=self.stamp)
        if self.repeatable and (opened := Recorder.resume(batch, derived_id(self.stamp.seed), self.is_error)):
            return _repeated(editor, opened, messages)
        placed = self._place(editor, messages, mode)
        asked = next(
            (at for at, message in reversed(placed) if message.role == "user" and not _is_result(editor, at)), None
        )
        head = editor.tree.head
        request = editor.id_at(asked) if asked is not None else head.prompt if head else ""
        recorder = Recorder.resume(batch, head.trace if head else "", self.is_error)
        moved = _moved_turn(editor, asked) if recorder and recorder.trace.status == "running" else None
        same_turn = recorder if head and head.prompt == request else None
        how = "resumed" if moved else _how_it_continues(editor, same_turn, asked)
        if recorder and how == "retried":
            recorder.save(status="running", success=None, outcome=None)
        elif asked is not None and how == "new":
            self._catch_up(editor, recorder)
            recorder = self._open_trace(batch, request, editor.node_at(asked).message, abandoning=recorder)
        editor.head_changes["step_shift"] = _step_shift(editor, recorder) + (moved.by if moved else 0)
        if recorder:
            unchanged = moved.to if moved else max(0 if how == "new" else editor.kept, asked or 0)
            self._derive_steps(editor, recorder, unchanged, is_latest=True)  # as the head is about to say
        trace = recorder.trace.id if recorder else ""
        editor.save(prompt=request, trace=trace)
        earlier = self.turn.unmasked if asked is None else {}  # a past turn's secrets go out of view
        unmasked = earlier | _masked(editor, [each for each in placed if each.position >= (asked or 0)])
        recall_for = None
        if asked is not None and request not in editor.tree.recalled:
            if asked == len(editor) - 1:
                recall_for = editor.node_at(asked).message.text
            elif moved and recorder:  # what was recalled stayed behind with the old history
                recall_for = recorder.trace.task
        turn = TurnState(request=request, trace=trace, stored=bool(messages), unmasked=unmasked)
        return Advanced(turn, how, recall_for)

    def restart(self, batch: Batch, messages: Sequence[Message]) -> None:
        """Makes the messages the whole conversation, with no turn in progress."""
        editor = BranchEditor(batch, self.thread, stamp=self.stamp)
        self._place(editor, messages, "whole")
        editor.save()

    def extend(self, batch: Batch, messages: Sequence[Message], mode: HistoryMode) -> TurnState:
        """Adds messages to the turn in progress."""
        return self._extend(batch, messages, mode)[0]

    def finish(self, batch: Batch, messages: Sequence[Message], error: BaseException | str | None) -> TurnState:
        """Adds those of the messages that are new, and closes the trace."""
        turn, editor, recorder = self._extend(batch, messages, "turn")
        if recorder:
            recorder.end(error, outcome_of(editor.messages_from(editor.tree.position(turn.request) or 0)))
        return turn

    def note_call(self, batch: Batch, call: ToolCall) -> TurnState:
        """Adds how a call ended to the trace. It is looked for first in the thread's latest step."""
        turn, editor, recorder = self._resume_traced(batch)
        step = _last_exchange(editor, len(editor))
        asked = editor.node_at(step).message.tool_calls if len(editor) else ()
        index = next((index for index, each in enumerate(asked) if each.id == call.id), None)
        if recorder and index is not None:
            step += _step_shift(editor, recorder)
            recorder.call(step, index, self._admitted(batch, recorder, call), in_thread=True)
        elif recorder:
            recorder.merge([self._admitted(batch, recorder, call)])
        return turn

    def merge_calls(self, batch: Batch, calls: Sequence[ToolCall]) -> TurnState:
        """Adds how any of the turn's calls ended to the trace."""
        turn, _, recorder = self._resume_traced(batch)
        if recorder:
            recorder.merge([self._admitted(batch, recorder, call) for call in calls])
        return turn

    def observes(self, batch: Batch, text: str) -> bool:
        """Tells whether a user's message with this text would be the result of the thread's last action."""
        editor = BranchEditor(batch, self.thread, stamp=self.stamp)
        return bool(len(editor)) and is_observation(editor.node_at(len(editor) - 1).message, Message("user", text))

    def is_answering(self, batch: Batch, request: str) -> bool:
        """Tells whether the turn in progress is for this very request."""
        turn, editor, recorder = self._resume(batch)
        asked = editor.tree.message(turn.request).text if turn.request in editor.tree.nodes else None
        return bool(recorder and recorder.trace.status == "running") and asked == batch.sanitizer.text(request)

    def _admitted(self, batch: Batch, recorder: Recorder, call: ToolCall) -> ToolCall:
        return Arrivals(batch, self.thread, self.stamp.at).call(call, recorder.trace.at)

    def _place(
        self, editor: BranchEditor, messages: Sequence[Message], mode: HistoryMode, request: str = ""
    ) -> list[Placed]:
        # A write can take effect and still raise, as when the connection drops before the answer.
        done = editor.tree.head and editor.tree.head.last_write == self.stamp.seed
        return [] if done else place(editor, messages, mode, request)

    def _open_trace(self, batch: Batch, node: str, request: Message, abandoning: Recorder | None) -> Recorder:
        if abandoning:
            abandoning.abandon()
        trace = Trace(
            id=derived_id(self.stamp.seed),
            task=task_of(request),
            at=self.stamp.at,
            thread=self.thread,
            status="running",
        )
        recorder = Recorder(batch, trace, self.is_error, project=self.project)
        recorder.request = node
        if abandoning:
            recorder.follow(abandoning)
        recorder.save()
        return recorder

    def _resume(self, batch: Batch) -> tuple[TurnState, BranchEditor, Recorder | None]:
        editor, turn = BranchEditor(batch, self.thread, stamp=self.stamp), self.turn
        head = editor.tree.head
        if head and (not turn.trace or (turn.trace == head.trace and turn.request not in editor.tree.nodes)):
            turn = replace(turn, request=head.prompt, trace=head.trace)
        return turn, editor, Recorder.resume(batch, turn.trace, self.is_error)

    def _resume_traced(self, batch: Batch) -> tuple[TurnState, BranchEditor, Recorder | None]:
        turn, editor, recorder = self._resume(batch)
        self._catch_up(editor, recorder)
        return turn, editor, recorder

    def _catch_up(self, editor: BranchEditor, recorder: Recorder | None) -> None:
        """Traces the thread's untraced steps ahead of what `recorder` adds, since the order tells what fixed what."""
        head = editor.tree.head
        if head and _untraced(editor):
            is_own = _is_latest(editor, recorder)
            latest = recorder if is_own else Recorder.resume(editor.batch, head.trace, self.is_error)
            put_untraced(editor.batch, head, latest)
            editor.head_changes["untraced"] = ()  # or saving the editor would bring them back
            if recorder and latest:
                recorder.follow(latest)

    def _extend(
        self, batch: Batch, messages: Sequence[Message], mode: HistoryMode
    ) -> tuple[TurnState, BranchEditor, Recorder | None]:
        turn, editor, recorder = self._resume(batch)
        # A run in progress must not bring its thread back, even if a new one has taken the name.
        is_gone = bool(turn.request) and recorder is None and turn.request not in editor.tree.nodes
        erased = turn.stored and (editor.tree.head is None or is_gone)
        editor.turn = turn.request
        placed = [] if erased else self._place(editor, messages, mode, turn.request)
        if recorder and editor.added:
            self._derive_steps(editor, recorder, editor.kept, is_latest=_is_latest(editor, recorder))
        editor.save()
        return replace(turn, unmasked=turn.unmasked | _masked(editor, placed)), editor, recorder

    def _derive_steps(self, editor: BranchEditor, recorder: Recorder, changed_from: int, *, is_latest: bool) -> None:
        """Traces the changed messages, or leaves that for later. Only the thread's latest trace can be left so."""
        if changed_from >= len(editor):
            return
        start = _last_exchange(editor, changed_from + 1)
        nodes = [editor.node_at(at) for at in range(start, len(editor))]
        shift = _step_shift(editor, recorder)
        messages, ids = [node.message for node in nodes], tuple(node.id for node in nodes)
        if self.defers and is_latest:
            if not (statuses := recorder.statuses_in(messages, start + shift, ids)):
                return
            if statuses <= {"pending", "success"}:
                editor.head_changes["untraced"] = (*_untraced(editor), Untraced(nodes=ids, step=start + shift))
                return
        self._catch_up(editor, recorder)
        statuses = recorder.derive(messages, start + shift, ids)
        if self.advises and "error" in statuses:
            put_all_untraced(editor.batch, self.is_error, except_for=self.thread)  # the fix may be among their steps
            step = _last_exchange(editor, len(editor))  # the model has answered the earlier results already
            recorder.advise(step + shift, len(editor.node_at(step).message.tool_calls) or 1)


def turn_of(partition: Partition, trace_id: str) -> tuple[str, TurnState] | None:
    """Returns the thread and the turn of the run that has this trace, or None."""
    row = partition.get(trace_id)
    head = TraceHead.of(row) if row and row.type == TraceHead.TYPE else None
    if head is None or not head.request or head.trace.thread is None:
        return None
    thread = MessageTree.of(partition, head.trace.thread).head
    # A framework that rewrites the history moves the latest request.
    request = thread.prompt if thread and thread.trace == trace_id else head.request
    return head.trace.thread, TurnState(request=request, trace=trace_id, stored=True)


def _is_latest(editor: BranchEditor, recorder: Recorder | None) -> bool:
    """Tells whether a trace is that of the thread's latest run."""
    return bool(recorder and editor.tree.head and editor.tree.head.trace == recorder.trace.id)


def _untraced(editor: BranchEditor) -> tuple[Untraced, ...]:
    """Returns what the thread's latest trace still lacks."""
    return tuple(editor.head_changes.get("untraced", editor.tree.head.untraced if editor.tree.head else ()))


def _repeated(editor: BranchEditor, recorder: Recorder, messages: Sequence[Message]) -> Advanced:
    """Returns the turn that the same write began before. Its process may have been killed before it could recall."""
    turn = TurnState(request=recorder.request, trace=recorder.trace.id, stored=True)
    at = editor.tree.position(turn.request)
    if at is None or at != len(editor) - 1:
        return Advanced(turn, "repeated", None)
    turn = replace(turn, unmasked=_masked(editor, [Placed(at, each) for each in messages[-1:]]))
    return Advanced(turn, "repeated", None if turn.request in editor.tree.recalled else editor.node_at(at).message.text)


class _Move(NamedTuple):
    to: int
    """The new position of the message that was the last."""
    by: int
    """How many places earlier that is."""


def _moved_turn(editor: BranchEditor, asked: int | None) -> _Move | None:
    """Detects a rewrite of the history that keeps the turn's latest message, as a framework's summariser makes."""
    stored = editor.tree.branch
    if editor.kept == len(stored):
        return None
    at = editor.locate((latest := editor.tree.message(stored[-1])).id)
    if at is None or at < (asked or 0) or (at == asked and not editor.holds(editor.node_at(at), latest)):
        return None  # it has gone, or a new request follows it, or it is the request and has been edited
    return _Move(at, len(stored) - 1 - at)


def _step_shift(editor: BranchEditor, recorder: Recorder | None) -> int:
    """Returns what is added to a message's position to give its step in the recorder's trace."""
    head = editor.tree.head
    stored = head.step_shift if head and _is_latest(editor, recorder) else 0
    return int(editor.head_changes.get("step_shift", stored))


def _how_it_continues(
    editor: BranchEditor, recorder: Recorder | None, asked: int | None
) -> Literal["new", "resumed", "retried", "no request"]:
    """Tells how messages continue the thread. `recorder` is the trace that the same request already has, if any."""
    if recorder is None:
        return "no request" if asked is None else "new"
    if asked == len(editor) - 1:
        # Once it has had an answer, the same request is being answered afresh.
        answered = recorder.trace.status == "completed" or editor.tree.branch[-1:] != [editor.id_at(asked)]
        if answered:
            return "new"
    return "resumed" if recorder.trace.status == "running" else "retried"


def _masked(editor: BranchEditor, placed: Sequence[Placed]) -> dict[str, Message]:
    """Returns, by node, the given messages of which the store masked some part."""
    found = {}
    for position, given in placed:
        stored = editor.node_at(position).message
        changed = any(getattr(stored, name) != getattr(given, name) for name in _WRITTEN)
        changed = changed or bool(given.media and stored.native != given.native)  # an attached text file
        was_retracted = editor.node_at(position).earlier or isinstance(editor.node_at(position), ForgottenNode)
        if changed and given.role != "system" and not was_retracted:
            found[editor.id_at(position)] = replace(given, id=stored.id, at=stored.at)
    return found


def _last_exchange(editor: BranchEditor, before: int) -> int:
    """Returns the position of the last message before `before` that is not a tool's result."""
    start = max(before - 1, 0)
    while start > 0 and _is_result(editor, start):
        start -= 1
    return start


def _is_result(editor: BranchEditor, at: int) -> bool:
    """Tells whether a message is a tool's result, or the observation that follows an action written as text."""
    message = editor.node_at(at).message
    return message.role == "tool" or (at > 0 and is_observation(editor.node_at(at - 1).message, message))
