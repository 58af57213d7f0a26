"""A search from start to finish: filter, match, rank, and turn the best rows into hits."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np

from retentive.errors import InvalidInputError, RetentiveWarning, StoreError
from retentive.search.index import Index, Mask
from retentive.search.indexing.indexer import Indexer
from retentive.search.indexing.pending import index_pending
from retentive.search.large.partition import LargePartition
from retentive.search.large.snapshots import SnapshotManager
from retentive.search.query import Query
from retentive.search.ranking.matching import Sample, match
from retentive.search.ranking.ranker import Ranked, rank
from retentive.search.ranking.rerankers import RERANKED, Reranker, rerank
from retentive.search.ranking.weights import DEFAULT, Weights
from retentive.search.similar import close_memories
from retentive.storage.entry import Entry
from retentive.storage.filters import Filter
from retentive.storage.owners import is_shared
from retentive.storage.rows import PENDING, Row, dimension_of
from retentive.storage.store import Store
from retentive.types import Hit
from retentive.types.sections import has_sections, heading_of

Pool = tuple[Index, Mask]


class Searcher:
    """The search engine of one open store."""

    def __init__(self, store: Store, indexer: Indexer, weights: Weights, reranker: Reranker | None) -> None:
        if unknown := weights.keys() - DEFAULT.keys():
            raise InvalidInputError(f"Unknown signal {min(unknown)!r} in `weights`. Use: {', '.join(DEFAULT)}.")
        self._store, self._indexer, self._reranker = store, indexer, reranker
        self.changed_weights = dict(weights)
        """Those that the application has set."""
        self._warned = False
        self.snapshots = SnapshotManager(store, indexer)

    def search(self, owners: Sequence[str], query: Query, wanted: Filter, k: int) -> list[Hit]:
        """Returns the best `k` hits in these partitions."""
        return [to_hit(ranked) for ranked in self.ranked(owners, query, wanted, k)]

    def ranked(
        self, owners: Sequence[str], query: Query, wanted: Filter, k: int, weights: Weights | None = None
    ) -> list[Ranked]:
        """Returns the best `k` rows in these partitions, reranked if there is a reranker."""
        if query.empty:
            return []
        weights = weights or {**DEFAULT, **self.changed_weights}
        reranker = self._reranker if weights.get("reranker") and not query.only_time else None
        count = max(k, RERANKED) if reranker else k
        unsaved = [row for owner in owners for row in index_pending(self._store, self._indexer, owner)]
        with self._pools(owners, wanted, self._model(query), query, count, unsaved) as (pools, samples):
            ranked = rank(match(pools, query, samples), query, count, weights) if pools else []
            lacking = sum(np.count_nonzero(allowed & index.lacks_vectors) for index, allowed in pools)
        if lacking and query.vector is not None:
            self._indexer.verify(len(query.vector))
            self._indexer.vectors_missing = True
            self._warn_of_missing_vectors(int(lacking))
        if reranker and len(ranked) > 1:
            texts = [
                f"{hit.name or hit.title or ''}: {hit.text}".lstrip(": ") for hit in map(to_hit, ranked[:RERANKED])
            ]
            ranked = rerank(ranked, texts, query.text, reranker, weights["reranker"])
        return ranked[:k]

    def close_to(self, row: Row, wanted: Filter, limit: int) -> list[Row]:
        """Finds other rows of the same partition that say much the same."""
        if not row.model:
            return []
        like = Query("", [], np.frombuffer(row.vectors, np.float16)[: dimension_of(row.model)].astype(np.float32))
        with self._pools([row.owner], wanted, row.model, like, 1, [row]) as (pools, _):
            return [other for index, allowed in pools for other in close_memories(index, allowed, row, limit)]

    @contextmanager
    def _pools(
        self,
        owners: Sequence[str],
        wanted: Filter,
        model: str,
        query: Query,
        k: int,
        seeds: Sequence[Row] = (),
    ) -> Iterator[tuple[list[Pool], list[Sample]]]:
        """Yields the pools to search: the whole of a resident partition, and what the query finds in a large one.

        `seeds` are searched whether or not an index has them, as a pending row that was indexed and not stored.
        """
        new_index = partial(Index, model, self._indexer.unrelated_cosine(model))
        indexes, samples = [], []
        with ExitStack() as stack:
            for partition in (stack.enter_context(self._store.read(owner)) for owner in owners):
                if partition.is_empty:
                    continue
                if partition.resident:
                    indexes.append(partition.view(f"index {model}", new_index))
                    for row in seeds:
                        if (held := partition.peek(row.id)) and (held.seq, held.model) == (row.seq, PENDING):
                            indexes[-1].apply(row)
                    indexes[-1].settle()
                    continue
                large = partition.view(f"large {model}", partial(LargePartition, partition, self._store, new_index))
                indexes.append(
                    self._search_large(partition.owner, large, partial(large.index_for, query, wanted, k, seeds))
                )
                samples.append(large.sample(wanted))
            masks = ((index, index.allowed(wanted, time.time())) for index in indexes if len(index.rows) > 1)
            yield [(index, allowed) for index, allowed in masks if allowed.any()], samples

    def _search_large(self, owner: str, large: LargePartition, search: Callable[[], Index]) -> Index:
        while True:
            current = self.snapshots.of(owner)
            snapshot = current if current and current == large.snapshot else self.snapshots.usable(owner)
            try:
                if snapshot != large.snapshot:
                    large.use(snapshot)
                return search()
            except StoreError:
                if snapshot == self.snapshots.usable(owner):  # otherwise the table was lost, or replaced meanwhile
                    raise

    def _model(self, query: Query) -> str:
        return self._indexer.current_mark() if query.vector is None else self._indexer.mark(len(query.vector))

    def _warn_of_missing_vectors(self, count: int) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(
                f"{count} stored items have no vector and are found by keyword alone. "
                "Upkeep fills them in after the next write; `retentive reindex` or Memory.reindex() does it now.",
                RetentiveWarning,
                stacklevel=2,
            )


def whole_hit(row: Row) -> Hit:
    """Returns a row as a hit with its whole text."""
    return Entry.of(row).hit()._with(shared=is_shared(row.owner), order=row.seq)


def to_hit(ranked: Ranked) -> Hit:
    """Returns a ranked row as a hit with its best passage."""
    row = ranked.row
    hit = Entry.of(row).hit()
    (start, end), partial = row.passage_span(ranked.passage), row.has_several_passages
    text = hit.text[start:end].strip() if partial else hit.text
    if has_sections(hit.kind, hit.source):
        hit = hit._with(section=heading_of(hit.text, end if partial else len(text)))
    return hit._with(
        text=text, partial=partial, score=ranked.score, why=ranked.why, shared=is_shared(row.owner), order=row.seq
    )
