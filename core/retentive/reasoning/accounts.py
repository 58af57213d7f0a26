"""Short accounts of similar runs, for a model that is about to start on a task."""

from collections.abc import Collection
from dataclasses import replace

from retentive.reasoning.entries import load_trace
from retentive.recall.cues import Query
from retentive.recall.filters import TRACE, Filter
from retentive.recall.search import to_hit
from retentive.recall.weights import CATALOGUE
from retentive.records import Hit, Trace
from retentive.records.text import clip
from retentive.records.trace import as_text
from retentive.space import Space

_SIMILAR = 0.4


def accounts(space: Space, query: Query, hidden: Collection[str]) -> list[Hit]:
    wanted = Filter(needs=((TRACE,), ("status:completed",)), shuns=(), hidden=hidden)
    hits = []
    for ranked in space.engine.searcher.ranked([space.owner], query, wanted, 2, CATALOGUE):
        with space.read() as partition:
            trace = load_trace(partition, ranked.row)
        if ranked.score >= _SIMILAR and trace.tool_calls:
            tools = " -> ".join(call.name for call in trace.tool_calls)
            hits.append(replace(to_hit(ranked), text=f'"{clip(trace.task, 160)}" used {tools}', partial=False))
    return hits


def describe(trace: Trace) -> str:
    """The whole of a trace, for reading."""
    verdict = {True: "succeeded", False: "failed", None: f"{trace.status}, not graded"}[trace.success]
    lines = [f"Task ({verdict}): {trace.task}"]
    for number, step in enumerate(trace.steps, 1):
        lines.append(f"{number}. {step.thought or step.action or ''}")
        lines += (
            f"   {call.name}({call.arguments}) -> {call.status}: {as_text(call.result)}" for call in step.tool_calls
        )
        lines += [f"   Observed: {step.observation}"] if step.observation else []
    return "\n".join([*lines, f"Outcome: {trace.outcome}"] if trace.outcome else lines)
