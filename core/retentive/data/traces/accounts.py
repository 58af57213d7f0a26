"""Traces in words, for a model."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain, groupby

from retentive.data.space import Space, thread_key
from retentive.data.traces.entries import TraceHead, load_trace
from retentive.data.traces.files_and_commands import changed_files, is_in_workspace, working_commands
from retentive.data.traces.lessons.bookmarks import bookmarks, project_key
from retentive.data.traces.lessons.fixes import is_about_setup
from retentive.data.traces.lessons.grouping import lessons_in, reviewed
from retentive.data.traces.similar import with_traces
from retentive.search.language.sentences import without_sentences
from retentive.search.ranking.ranker import RELEVANT, Ranked
from retentive.search.searcher import whole_hit
from retentive.storage.batch import Batch
from retentive.storage.rows import Row
from retentive.types import Hit, Trace
from retentive.types.plain import as_text
from retentive.types.text import clip
from retentive.workspace.calls import files_changed, runs_program

_SHOWN, _MOST_STEPS, _MOST_LESSONS, _MOST_ARGUMENTS = 3, 12, 2, 4
_TASK_CHARS, _WORK_TASK_CHARS, _COMMANDS_CHARS, _FILES_CHARS, _LESSON_CHARS = 140, 80, 200, 160, 240


def accounts(space: Space, similar: Sequence[Ranked], thread_in_view: str | None, known: Collection[str]) -> list[Hit]:
    """Returns the runs that have something to teach, and no two alike.

    The `similar` runs come first, those that succeeded ahead of the rest, and then the current project's latest.
    Their tasks are quoted without the `known` sentences.
    """
    found = with_traces(space, similar)
    runs = [
        (ranked.row, ranked.why, trace)
        for ranked, trace in sorted(found, key=lambda each: each[1].success is not True)
        if not _worked_elsewhere(TraceHead.of(ranked.row), space.project)
    ]
    hits: dict[str, Hit] = {}
    told: set[str] = set()
    for row, why, trace in chain(runs, _latest_in_project(space, {row.id for row, _, _ in runs}, thread_in_view)):
        if (text := account(trace, told)) and text not in hits:
            hits[text] = whole_hit(row)._with(text=f'"{_title(trace, known)}" {text}', score=trace.score, why=why)
        if len(hits) == _SHOWN:
            break
    return list(hits.values())


def account(trace: Trace, told: set[str] | None = None) -> str:
    """Describes what worked in a trace and what to avoid. Returns "" if it shows neither.

    `told` holds the commands and lessons that other accounts have given, and this one's are added to it.
    """
    calls = trace.tool_calls
    if any(map(is_in_workspace, calls)):
        return _of_work(trace, set() if told is None else told)
    learned = lessons_in(reviewed(calls)) if any(call.status == "error" for call in calls) else []
    avoid = [f"Avoid: {lesson}." for lesson in learned[:_MOST_LESSONS]]
    sequence = _sequence(trace)
    if trace.success and (sequence or trace.outcome):
        opening = f"succeeded with: {sequence}." if sequence else f"succeeded: {clip(str(trace.outcome), 200)}"
    elif trace.success is False and (sequence or avoid):
        opening = f"failed after: {sequence}." if sequence else "failed."
    elif trace.success is None and sequence and all(lesson.recovered == lesson.count for lesson in learned):
        opening = f"completed but not graded, with: {sequence}."
    elif avoid:
        opening = "ran into errors."
    else:
        return ""
    return " ".join((opening, *avoid))


def describe(trace: Trace) -> str:
    """Renders the whole of a trace as text."""
    lines = [f"Task ({verdict(trace)}): {trace.task}"]
    for number, step in enumerate(trace.steps, 1):
        lines.append(f"{number}. {step.thought or step.action or ''}")
        lines += (
            f"   {call.name}({call.arguments}) -> {call.status}: {as_text(call.result)}" for call in step.tool_calls
        )
        lines += [f"   Observed: {step.observation}"] if step.observation else []
    return "\n".join([*lines, f"Outcome: {trace.outcome}"] if trace.outcome else lines)


def verdict(trace: Trace) -> str:
    """Says in words how a trace ended."""
    return {True: "succeeded", False: "failed", None: f"{trace.status}, not graded"}[trace.success]


def _sequence(trace: Trace) -> str:
    """Lists the successful calls with their argument names. The values belong to the old task and would mislead."""
    steps = []
    for name, group in groupby((call for call in trace.tool_calls if call.status == "success"), lambda call: call.name):
        calls = list(group)
        arguments = [*calls[0].args][:_MOST_ARGUMENTS] + ["…"] * (len(calls[0].args) > _MOST_ARGUMENTS)
        steps.append(f"{name}({', '.join(arguments)})" + (f" x{len(calls)}" if len(calls) > 1 else ""))
    return " -> ".join(steps if len(steps) <= _MOST_STEPS else [*steps[: _MOST_STEPS - 3], "…", *steps[-3:]])


def _of_work(trace: Trace, told: set[str]) -> str:
    """Describes a run in a workspace, where the names of its tools would say nothing."""
    calls = reviewed(trace.tool_calls)
    learned = lessons_in(calls)
    commands = _within([f"`{each}`" for each in working_commands(calls) if f"`{each}`" not in told], _COMMANDS_CHARS)
    files = _within(changed_files(calls), _FILES_CHARS)
    # A failure that an edit fixed was a fault in that day's code, and will not be met again.
    edits = {entry.id for entry in calls if files_changed(entry.call)}
    causes = {
        entry.failure.pattern
        for entry in calls
        if entry.failure
        and entry.failure.fix
        and edits.isdisjoint(entry.failure.fix.steps)
        and runs_program(entry.call)
    }
    lasting = (
        str(each) for each in learned if each.pattern in causes and (each.changed or is_about_setup(each.pattern))
    )
    avoid = [each for each in lasting if each not in told and len(each) <= _LESSON_CHARS][:1]
    told.update(commands, avoid)
    parts = [
        *([f"Commands that worked: {', '.join(commands)}."] if commands else ()),
        *([f"Files changed: {', '.join(files)}."] if files else ()),
        *(f"Avoid: {lesson}." for lesson in avoid),
    ]
    return " ".join((f"{verdict(trace)}.", *parts)) if parts else ""


def _within(texts: Sequence[str], chars: int) -> list[str]:
    """Returns the first texts, as many as fit."""
    return [text for text, used in zip(texts, accumulate(map(len, texts)), strict=True) if used <= chars]


def _title(trace: Trace, known: Collection[str]) -> str:
    task = without_sentences(trace.task, known)
    if any(map(is_in_workspace, trace.tool_calls)):  # a harness wraps the task in tags
        return clip(re.sub(r"</?\w+>", " ", task), _WORK_TASK_CHARS)
    return clip(task, _TASK_CHARS)


def _worked_elsewhere(head: TraceHead, project: str | None) -> bool:
    """Tells whether a run's commands and files are known to be those of another project."""
    return head.in_workspace and None not in (project, head.project) and head.project != project


def _latest_in_project(
    space: Space, hidden: Collection[str], thread_in_view: str | None
) -> Iterator[tuple[Row, dict[str, float], Trace]]:
    if space.project is None:
        return
    with space.read() as partition:
        marks = bookmarks(Batch(partition, space.store.sanitizer), project_key(space.project))
    for mark in marks:
        with space.read() as partition:
            row = None if mark.trace in hidden else partition.get(mark.trace)
            is_in_view = row and thread_in_view is not None and row.thread == thread_key(thread_in_view)
            trace = load_trace(partition, row) if row and not is_in_view else None
        # A run that is still going changes from step to step, and a block that quotes it would not stay as it is.
        if row and trace and trace.status != "running":
            yield row, {}, replace(trace, score=RELEVANT)
