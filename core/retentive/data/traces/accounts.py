"""Traces in words, for a model."""

from collections.abc import Collection
from dataclasses import replace
from itertools import groupby

from retentive.data.space import Space
from retentive.data.traces.lessons import lessons
from retentive.data.traces.similar import similar_traces
from retentive.search.query import Query
from retentive.search.ranking.ranker import RELEVANT
from retentive.search.searcher import whole_hit
from retentive.storage.labels import Label
from retentive.types import Hit, Trace
from retentive.types.plain import as_text
from retentive.types.text import clip

_CONSIDERED, _SHOWN, _MOST_STEPS, _MOST_LESSONS, _MOST_ARGUMENTS = 6, 3, 12, 2, 4


def accounts(space: Space, query: Query, hidden: Collection[str]) -> list[Hit]:
    """Returns the similar runs that have something to teach, those that succeeded first, and no two alike."""
    found = similar_traces(space, query, _CONSIDERED, (Label.INSTRUCTIVE,), hidden)
    hits: dict[str, Hit] = {}
    for ranked, trace in sorted(found, key=lambda each: each[1].success is not True):
        if ranked.relevance >= RELEVANT and (text := account(trace)):
            hit = replace(
                whole_hit(ranked.row), text=f'"{clip(trace.task, 140)}" {text}', score=ranked.score, why=ranked.why
            )
            hits.setdefault(text, hit)
    return list(hits.values())[:_SHOWN]


def account(trace: Trace) -> str:
    """Describes what worked in a trace and what to avoid. Returns "" if it shows neither."""
    learned = lessons([trace.tool_calls])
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
