"""Telling a model, with a result that failed, what got past the same failure before."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from retentive.data.threads.entries import Advice
from retentive.data.traces.entries import TraceCall, calls_in
from retentive.data.traces.lessons.bookmarks import bookmarks, cause_key
from retentive.data.traces.lessons.descriptions import fix_in_words, quoted
from retentive.storage.batch import Batch
from retentive.workspace.calls import files_changed
from retentive.workspace.commands import main_part, parts_of, sets_up


class KnownFix(NamedTuple):
    """A fix in words, and the traces that it was learnt from."""

    text: str
    source_ids: tuple[str, ...]


def advise(batch: Batch, failed: TraceCall) -> None:
    """Puts the known fix for a call's failure, if there is one, beside the message that holds its result."""
    if failed.thread is not None and failed.result_node and (fix := known_fix(batch, failed)):
        batch.put(Advice(thread=failed.thread, node=failed.result_node, text=fix.text, source_ids=fix.source_ids))


def known_fix(batch: Batch, failed: TraceCall, unstored: Sequence[TraceCall] = ()) -> KnownFix | None:
    """Finds the latest fix for a call's cause, one from its own project first. `unstored` are calls of this run."""
    if not (failed.failure and failed.failure.pattern):
        return None
    key, calls = cause_key(failed), {entry.id: entry for entry in unstored}
    cases = [entry for entry in reversed(unstored) if entry.failure and cause_key(entry) == key]
    cases += _stored(batch, [each.call for each in bookmarks(batch, key) if each.call != failed.id])[::-1]
    cases = [case for case in cases if case.project == failed.project or not _is_kept_apart(case, failed)]
    for case in sorted(cases, key=lambda each: each.project != failed.project):
        if case.failure and (fix := case.failure.fix):
            named = [fix.retry, *fix.steps]
            calls |= {entry.id: entry for entry in _stored(batch, [id for id in named if id not in calls])}
            if (text := advice_from(case, calls)) and _carries_over(case, [calls[id] for id in fix.steps], failed):
                sources = dict.fromkeys((case.trace, *(calls[id].trace for id in named)))
                return KnownFix(text, tuple(sources))
    return None


def advice_from(case: TraceCall, calls: Mapping[str, TraceCall]) -> str | None:
    """Puts a past failure's fix as advice, or returns None if `calls` lacks one that the fix names."""
    what = quoted(command) if (command := main_part(case.call)) else case.call.name
    return (words := fix_in_words(case, calls)) and f"{what} failed like this before, and {words}."


def _is_kept_apart(case: TraceCall, failed: TraceCall) -> bool:
    return case.isolated or (case.logged and failed.isolated)


def _carries_over(case: TraceCall, steps: Sequence[TraceCall], failed: TraceCall) -> bool:
    """Tells whether a fix may hold here. An install does anywhere, but an edit only for the same code."""
    if not steps or not all(files_changed(each.call) and not any(map(sets_up, parts_of(each.call))) for each in steps):
        return True
    if case.thread == failed.thread or (case.project is not None and case.project == failed.project):
        return True
    same_words = case.failure and failed.failure and case.failure.example == failed.failure.example
    return case.project == failed.project and bool(same_words) and main_part(case.call) == main_part(failed.call)


def _stored(batch: Batch, ids: Sequence[str]) -> list[TraceCall]:
    batch.partition.fetch(ids)
    return calls_in(filter(None, map(batch.get, ids)))
