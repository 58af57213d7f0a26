"""What a window does for an agent that takes step after step: it keeps the task, and shrinks old output first."""

from collections.abc import Iterator
from itertools import takewhile

from retentive.context.window.view import BranchView, Span, is_output, total
from retentive.data.threads.entries import Shrinking
from retentive.formats.native import is_bound_to_prefix
from retentive.types import ToolCall
from retentive.types.pairing import exchanges
from retentive.workspace.arguments import command_of, plan_in
from retentive.workspace.calls import files_changed, files_read
from retentive.workspace.text_actions import as_calls

READINGS_SHARE = 0.25
"""Of the budget, for the text of the files that are being worked on."""
_RECENT_SHARE = 0.12
_MOST_STEPS = 2000
_GREETING, _SUBSTANTIAL = 12, 300
"""In tokens."""


def plan_shrinking(view: BranchView) -> Shrinking | None:
    """Decides which steps to show in brief. Returns None if that would not help, or would break signed reasoning."""
    spans = list(takewhile(lambda span: not span.fold, view.spans_backwards()))[:_MOST_STEPS]
    asked = view.tree.position(view.request_before(len(view.branch))) or 0
    if any(span.start > asked and is_bound_to_prefix(view.message(span.start)) for span in spans):
        return None
    recent, room = 0, view.budget * _RECENT_SHARE
    while recent < len(spans) and ((room := room - total(view.show(spans[recent]))) >= 0 or not recent):
        recent += 1
    old = spans[recent:]
    if not any(is_output(view.message(at)) for span in old for at in range(span.start + 1, span.end)):
        return None
    tip, last = view.branch[-1], view.branch[old[0].end - 1]
    spared = tuple(_still_needed(view, spans, recent))
    return Shrinking(thread=view.tree.source(tip).thread, budget=view.budget, made_at=tip, last=last, spared=spared)


def task_in(view: BranchView, spans: list[Span]) -> str:
    """Finds the user's message that set the work: the first with substance, unless a later one sets new work."""
    task = ""
    for span in spans:
        node = view.branch[span.start]
        if span.fold:
            task = (
                span.fold.task or task or next((view.branch[at] for at in range(span.end) if view.is_request(at)), "")
            )
        elif view.is_request(span.start) and (not task or _sets_new_work(view, span.start, task)):
            task = node
    return task


def _calls_in(view: BranchView, span: Span) -> Iterator[tuple[ToolCall, str | None]]:
    """Yields a step's calls, each with the node of its result."""
    messages = as_calls([view.message(at) for at in range(span.start, span.end)])
    for call, found in zip(messages[0].tool_calls, next(exchanges(messages)).results, strict=True):
        yield call, None if found is None else view.branch[span.start + found]


def _sets_new_work(view: BranchView, position: int, task: str) -> bool:
    size, old = view.size(view.branch[position]), view.size(task)
    if old <= _GREETING:  # "Fix the build" is as short as "Hi there", so what followed it decides
        after = (view.tree.position(task) or 0) + 2
        return size > old and not view.tree.is_result(view.branch[min(after, position)])
    finished = not view.tree.is_result(view.branch[position - 1])
    return finished and size >= max(_SUBSTANTIAL, old // 2)


def _still_needed(view: BranchView, spans: list[Span], recent: int) -> Iterator[str]:
    """Yields the latest plan, and as many of the latest readings and edits as there is room for."""
    room, has_plan = view.budget * READINGS_SHARE, False
    repeated: set[str] = set()
    for age, span in enumerate(spans):
        step = view.branch[span.start]
        for call, result in reversed(list(_calls_in(view, span))):
            if not has_plan and plan_in(call):
                has_plan = True
                yield step
            wrote = files_changed(call) and not command_of(call)
            node = step if wrote else result if files_read(call) and call.arguments not in repeated else None
            repeated.add(call.arguments)
            if node and (size := view.size(node)) <= room:
                room -= size if age >= recent else size // 2
                yield node
