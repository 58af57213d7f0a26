"""A search from start to finish: filter, match, rank, and turn the best rows into hits."""

import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from retentive.errors import RetentiveWarning
from retentive.recall.cues import Query
from retentive.recall.filters import Filter
from retentive.recall.index import Index
from retentive.recall.indexer import Indexer
from retentive.recall.matching import match
from retentive.recall.ranker import Ranked, rank
from retentive.records import Hit
from retentive.store.entries import Entry
from retentive.store.partition import Partition
from retentive.store.rows import Row
from retentive.store.store import SHARED, Store


class Searcher:
    def __init__(self, store: Store, indexer: Indexer) -> None:
        self._store, self._indexer = store, indexer
        self._warned = False

    def search(self, owners: Sequence[str], query: Query, wanted: Filter, k: int) -> list[Hit]:
        return [to_hit(ranked) for ranked in self.ranked(owners, query, wanted, k)]

    def ranked(self, owners: Sequence[str], query: Query, wanted: Filter, k: int) -> list[Ranked]:
        if query.empty:
            return []
        model = "" if query.vector is None else self._indexer.mark(len(query.vector))
        with ExitStack() as stack:
            indexes = [self._index(stack.enter_context(self._store.read(owner)), model) for owner in owners]
            pools = [(index, allowed) for index in indexes if (allowed := index.allowed(wanted, time.time())).any()]
            ranked = rank(match(pools, query.keywords, query.vector), query, k) if pools else []
            lacking = sum(np.count_nonzero(allowed & ~index.embedded) for index, allowed in pools)
        if lacking and query.vector is not None:
            self._indexer.verify(len(query.vector))
            self._warn_of_missing_vectors(int(lacking))
        return ranked

    def _index(self, partition: Partition, model: str) -> Index:
        index = partition.view(f"index {model}", lambda: Index(model))
        index.settle()
        return index

    def _warn_of_missing_vectors(self, count: int) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(
                f"{count} stored items have no vector and are found by keyword alone. "
                "Run `retentive reindex` or Memory.reindex() to fill them in.",
                RetentiveWarning,
                stacklevel=2,
            )


def whole_hit(row: Row) -> Hit:
    return replace(Entry.of(row).hit(), shared=row.owner == SHARED, order=row.seq)


def to_hit(ranked: Ranked) -> Hit:
    row = ranked.row
    hit = Entry.of(row).hit()
    cuts = memoryview(row.cuts).cast("i")
    partial = len(cuts) > 2
    text = hit.text[cuts[2 * ranked.passage] : cuts[2 * ranked.passage + 1]].strip() if partial else hit.text
    return replace(
        hit, text=text, partial=partial, score=ranked.score, why=ranked.why, shared=row.owner == SHARED, order=row.seq
    )
