"""Finding past runs that were given a like task."""

from collections.abc import Sequence
from dataclasses import replace

from retentive.data.space import Space
from retentive.data.traces.entries import load_trace
from retentive.data.traces.recording.untraced import complete_traces
from retentive.search.query import Query
from retentive.search.ranking.ranker import Ranked
from retentive.search.ranking.weights import STANDALONE
from retentive.storage.filters import Filter
from retentive.storage.labels import Label
from retentive.types import Trace


def ranked_traces(
    space: Space, query: Query, k: int, labels: tuple[str, ...] = (), thread_in_view: str | None = None
) -> list[Ranked]:
    """Finds the rows of traces with a similar task, best first. A trace must have one of `labels`, if any are given."""
    wanted = Filter(
        required_labels=tuple(filter(None, ((Label.TRACE,), labels, space.visible_labels()))),
        excluded_labels=(),
        thread_in_view=thread_in_view,
    )
    found: dict[str, Ranked] = {}
    # A trace that the user has shared is found twice.
    for ranked in space.engine.searcher.ranked(space.readable, query, wanted, 2 * k, STANDALONE):
        found.setdefault(ranked.row.id, ranked)
    return list(found.values())[:k]


def with_traces(space: Space, found: Sequence[Ranked]) -> list[tuple[Ranked, Trace]]:
    """Loads the trace of each row."""
    with space.read() as partition:
        partition.find(*(ranked.row.id for ranked in found))  # one request for all their steps
    loaded = []
    for ranked in found:
        with space.read(ranked.row.owner) as partition:
            loaded.append((ranked, replace(load_trace(partition, ranked.row), score=ranked.score)))
    return loaded


def similar_traces(space: Space, query: Query, k: int, labels: tuple[str, ...] = ()) -> list[tuple[Ranked, Trace]]:
    """Finds and loads traces with a similar task, best first."""
    complete_traces(space.engine, space.owner)
    return with_traces(space, ranked_traces(space, query, k, labels))
