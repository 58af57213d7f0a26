"""Finding past runs that were given a like task."""

from collections.abc import Collection
from dataclasses import replace

from retentive.data.space import Space
from retentive.data.traces.entries import load_trace
from retentive.search.query import Query
from retentive.search.ranking.ranker import Ranked
from retentive.search.ranking.weights import STANDALONE
from retentive.storage.filters import Filter
from retentive.storage.labels import Label
from retentive.types import Trace


def similar_traces(
    space: Space, query: Query, k: int, labels: tuple[str, ...] = (), hidden: Collection[str] = ()
) -> list[tuple[Ranked, Trace]]:
    """Finds traces with a similar task, best first. A trace must have one of `labels`, if any are given."""
    wanted = Filter(
        required_labels=tuple(filter(None, ((Label.TRACE,), labels, space.visible_labels()))),
        excluded_labels=(),
        hidden=hidden,
    )
    found: dict[str, tuple[Ranked, Trace]] = {}
    # A trace that the user has shared is found twice.
    best = space.engine.searcher.ranked(space.readable, query, wanted, 2 * k, STANDALONE)
    with space.read() as partition:
        partition.find(*(ranked.row.id for ranked in best[:k]))  # one request for all their steps
    for ranked in best:
        if len(found) < k and ranked.row.id not in found:
            with space.read(ranked.row.owner) as partition:
                found[ranked.row.id] = (ranked, replace(load_trace(partition, ranked.row), score=ranked.score))
    return list(found.values())
