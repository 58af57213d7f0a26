"""The few things that are never recalled, however well they match, because they are known to mislead."""

import sys
from functools import partial

from retentive.context.recall.block import Block
from retentive.context.recall.sources import Candidate
from retentive.data.space import Space, thread_key
from retentive.data.threads.entries import Node
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.entries import TraceCall, TraceHead
from retentive.data.traces.files_and_commands import shows_workspace
from retentive.data.traces.recording.recorder import task_of
from retentive.search.ranking.ranker import EVIDENCE
from retentive.storage.labels import Label
from retentive.storage.rows import Row
from retentive.types import Message
from retentive.types.hit import Reason
from retentive.types.memory_tools import is_memory_tool
from retentive.types.recalled import NOTICE
from retentive.workspace.text_actions import is_observation

_MUCH_ALIKE = 0.4


def exclusion(space: Space, row: Row, *, looks_back: bool) -> Reason | None:
    """Returns why a row must not be shown, or None. `looks_back` says that the request asks about the past."""
    if NOTICE in row.body or _is_from_a_memory_tool(space, row):
        return Reason.EARLIER_BLOCK
    if not looks_back and _is_work_elsewhere(space, row):
        return Reason.PASSING_STEP
    return Reason.FAILED_RUN if _is_assistants(row) and _was_graded_a_failure(space, row) else None


def is_old_task(block: Block, candidate: Candidate) -> bool:
    """Tells whether a candidate is a short request much like the present one, which a model might do in its place."""
    index, found = block.statements.index, candidate.ranked
    if found is None or not found.row.has(Label.USER) or found.row.has_several_passages:
        return False
    # A turn in a talk between people is no task.
    if "speaker_named" in found.why or found.evidence[EVIDENCE.index("cosine")] < _MUCH_ALIKE:
        return False
    if candidate.source == "statement":
        slots = [candidate.slot]
        # Doubt that a sentence tells anything is already in its score, and does not make it a task.
        tells = index.readings[slots].of("ask", "role")[0] <= 0.5
    else:
        slots = index.slots_from(found.row.id)
        tells = index.telling[[slot for slot in slots if not block.shows(slot)]].max(initial=0) >= 0.5
    # What came of it, such as the fix for an error, is worth the telling.
    return not tells and not block.statements.withdrawals(slots)


def _is_work_elsewhere(space: Space, row: Row) -> bool:
    """Tells whether a row is a command, an edit or their output in another thread. Its run's account says more."""
    if row.thread and row.thread == thread_key(space.thread):
        return False
    if row.type == TraceCall.TYPE:
        return shows_workspace(TraceCall.of(row).call)
    if row.type != Node.TYPE:
        return False
    node = Node.of(row)
    if node.message.role == "assistant" and node.message.tool_calls:
        return any(map(shows_workspace, node.message.tool_calls))
    if (asked := _step_before(space, row)) is None:
        return False
    answered = (call for call in asked.tool_calls if call.id == node.message.tool_call_id)
    return any(map(shows_workspace, answered)) or is_observation(asked, node.message)


def _is_from_a_memory_tool(space: Space, row: Row) -> bool:
    """Tells whether a row is only a call of such a tool, or its result, which copies what memory held at the time."""
    if row.has(Label.BARE_CALL):
        return all(is_memory_tool(call.name) for call in Node.of(row).message.tool_calls)
    if row.type != Node.TYPE or not row.has(Label.role("tool")) or (asked := _step_before(space, row)) is None:
        return False
    id = Node.of(row).message.tool_call_id
    return any(call.id == id and is_memory_tool(call.name) for call in asked.tool_calls)


def _step_before(space: Space, row: Row) -> Message | None:
    """Returns the assistant's message that a row follows, past any other results."""
    with space.read(row.owner) as partition:
        before = partition.get(row.parent) if row.parent else None
        while before and before.has(Label.role("tool")):
            before = partition.get(before.parent)
    return Node.of(before).message if before and before.type == Node.TYPE and _is_assistants(before) else None


def _is_assistants(row: Row) -> bool:
    return row.has(Label.role("assistant"))


def _was_graded_a_failure(space: Space, row: Row) -> bool:
    with space.read(row.owner) as partition:
        graded = partial(partition.latest, TraceHead.TYPE, None, Label.graded(False))
        failed = partition.view("failed runs", _FailedRuns, seed=graded).tasks_in(row.thread)
        if not failed:
            return False
        tree = MessageTree.of(partition, Node.of(row).thread)
        request = next((node.message for node in tree.ancestors(row.id) if node.message.role == "user"), None)
    return request is not None and task_of(request) in failed


class _FailedRuns:
    """The runs that were graded as failures."""

    def __init__(self) -> None:
        self._runs: dict[str, Row] = {}

    @property
    def size(self) -> int:
        return sys.getsizeof(self._runs)

    def tasks_in(self, thread: str) -> set[str]:
        return {TraceHead.of(row).trace.task for row in self._runs.values() if row.thread == thread}

    def apply(self, row: Row) -> None:
        self._runs.pop(row.id, None)
        if row.has(Label.graded(False)):
            self._runs[row.id] = row
