"""Failures grouped by cause, and what got past them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from retentive.data.space import Space
from retentive.data.traces.entries import Failure, TraceCall, TraceHead, calls_in
from retentive.data.traces.lessons.descriptions import fix_in_words
from retentive.data.traces.lessons.fixes import assessed, with_fixes
from retentive.pickles import reads_old_pickles
from retentive.storage.labels import Label
from retentive.storage.partition import Partition
from retentive.types import ToolCall
from retentive.types.plain import as_text
from retentive.types.text import clip
from retentive.workspace.commands import main_part

_MOST_FAILURES = 5000
_CANDIDATES, _COMMAND_CHARS = 3, 80
_UNDATED = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True, slots=True)
class _Case:
    entry: TraceCall
    failure: Failure


@reads_old_pickles
@dataclass(frozen=True, slots=True, kw_only=True)
class Lesson:
    """One cause of a tool's failures, and what got past it."""

    tool: str
    pattern: str
    """The error, with its values masked."""
    count: int
    example: str
    recovered: int
    """How often a later try worked."""
    changed: tuple[str, ...]
    """The arguments that were most often changed in that try."""
    worked_next: str | None
    """One such fix, in words. It may be a step of another tool's."""
    command: str | None = None
    """A command that failed in this way, if the tool runs commands."""

    def __str__(self) -> str:
        times = f" {self.count} times" if self.count > 1 else ""
        what, unfixed = (
            (f"`{self.command}`", "no fix was seen") if self.command else (self.tool, "no later call of it worked")
        )
        return f'{what} failed{times} with "{self.pattern}"; {self.worked_next or unfixed}'


def lessons(runs: Iterable[Sequence[ToolCall]]) -> list[Lesson]:
    """Groups failures into lessons, the most frequent first. Each of `runs` is one conversation's calls, in order."""
    calls = [entry for number, run in enumerate(runs) for entry in reviewed(run, str(number))]
    return lessons_in(calls)


def reviewed(calls: Iterable[ToolCall], name: str = "") -> list[TraceCall]:
    """Returns calls that are not stored as they would be: assessed, and each failure with its fix."""
    return with_fixes(
        assessed(TraceCall(trace=name, thread=None, step=step, index=0, at=_UNDATED, call=call), as_text(call.result))
        for step, call in enumerate(calls)
    )


def lessons_in(calls: Sequence[TraceCall]) -> list[Lesson]:
    """Returns the lessons of calls that are assessed already."""
    by_id = {entry.id: entry for entry in calls}
    return [_lesson(cases, by_id) for cases in _by_cause(calls)]


def stored_lessons(space: Space, tool: str | None, min_count: int) -> list[Lesson]:
    """Returns a user's lessons. It reads the latest calls that failed and a few that fixed them, and no others."""
    with space.read() as partition:
        rows = space.in_sight(partition.latest(TraceCall.TYPE, _MOST_FAILURES, Label.status("error"))[::-1])
    failed = [entry for entry in calls_in(rows) if tool in (None, entry.call.name)]
    with space.read() as partition:
        replayed = _replayed(partition, [entry for entry in failed if entry.failure is None])
        failed = [entry if entry.failure else replayed.get(entry.id, entry) for entry in failed]
        groups = [cases for cases in _by_cause(failed) if len(cases) >= min_count]
        fixes = [fix for cases in groups for case in _typical(cases) if (fix := case.failure.fix)]
        named = partition.get_many([id for fix in fixes for id in (fix.retry, *fix.steps)])
    by_id = {entry.id: entry for entry in calls_in(named)}
    return [_lesson(cases, by_id) for cases in groups]


def _replayed(partition: Partition, failed: Sequence[TraceCall]) -> dict[str, TraceCall]:
    """Assesses failures that were stored in format 1, from the calls of their threads."""
    if not failed:
        return {}
    traces, threads = {entry.trace for entry in failed}, {entry.index_columns()["thread"] for entry in failed} - {""}
    traces |= {row.id for row in partition.of_type(TraceHead.TYPE) if row.thread in threads} if threads else set()
    partition.fetch([entry.result_node for entry in failed if entry.result_node])
    conversations: dict[object, list[TraceCall]] = {}
    for entry in calls_in(partition.find(*traces)):
        if entry.call.status == "error" and entry.failure is None:
            entry = assessed(entry, as_text(entry.resolved(partition).result))
        conversations.setdefault(entry.thread or (entry.trace,), []).append(entry)
    return {entry.id: entry for calls in conversations.values() for entry in with_fixes(calls)}


def _by_cause(calls: Iterable[TraceCall]) -> list[list[_Case]]:
    groups: dict[tuple[str, str], list[_Case]] = {}
    for entry in calls:
        if entry.failure and entry.failure.pattern:
            groups.setdefault((entry.call.name, entry.failure.pattern), []).append(_Case(entry, entry.failure))
    return sorted(groups.values(), key=lambda cases: (-len(cases), not any(case.failure.fix for case in cases)))


def _typical(cases: Sequence[_Case]) -> list[_Case]:
    """Returns the latest few cases that were fixed in the usual way."""
    fixed = [(case, (fix.changed, bool(fix.steps))) for case in reversed(cases) if (fix := case.failure.fix)]
    ways = Counter(way for _, way in fixed)
    return [case for case, way in sorted(fixed, key=lambda each: -ways[each[1]])[:_CANDIDATES]]


def _lesson(cases: Sequence[_Case], calls: Mapping[str, TraceCall]) -> Lesson:
    told = ((case, words) for case in _typical(cases) if (words := fix_in_words(case.entry, calls)))
    case, words = next(told, (cases[-1], None))
    return Lesson(
        tool=case.entry.call.name,
        pattern=case.failure.pattern,
        count=len(cases),
        example=case.failure.example,
        recovered=sum(each.failure.fix is not None for each in cases),
        changed=case.failure.fix.changed if words and case.failure.fix else (),
        worked_next=words,
        command=clip(" ".join(main_part(case.entry.call)), _COMMAND_CHARS) or None,
    )
