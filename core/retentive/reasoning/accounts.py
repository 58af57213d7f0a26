"""Short accounts of similar runs, for a model that is about to start on a task."""

from collections.abc import Collection
from dataclasses import replace

from retentive.reasoning.entries import load_trace
from retentive.recall.cues import Query
from retentive.recall.filters import TRACE, Filter
from retentive.recall.search import to_hit
from retentive.recall.weights import CATALOGUE
from retentive.records import Hit
from retentive.records.text import clip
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
