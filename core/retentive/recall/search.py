"""A search from start to finish: filter, match, rank, and turn the best rows into hits."""

import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from retentive.errors import InvalidInputError, RetentiveWarning
from retentive.recall.cues import Query
from retentive.recall.filters import Filter
from retentive.recall.index import Index, Mask
from retentive.recall.indexer import Indexer
from retentive.recall.matching import match
from retentive.recall.ranker import Ranked, rank
from retentive.recall.related import Corrections, close_memories
from retentive.recall.rerankers import RERANKED, Reranker, rerank
from retentive.recall.weights import DEFAULT, Weights
from retentive.records import Hit
from retentive.store.entries import Entry
from retentive.store.partition import Partition
from retentive.store.rows import Row
from retentive.store.store import SHARED, Store

_CORRECTION_CHAIN = 3


class Searcher:
    def __init__(self, store: Store, indexer: Indexer, weights: Weights, reranker: Reranker | None) -> None:
        if unknown := weights.keys() - DEFAULT.keys():
            raise InvalidInputError(f"Unknown signal {min(unknown)!r} in `weights`. Use: {', '.join(DEFAULT)}.")
        self._store, self._indexer, self._reranker = store, indexer, reranker
        self._weights = {**DEFAULT, **weights}
        self._warned = False

    def search(self, owners: Sequence[str], query: Query, wanted: Filter, k: int) -> list[Hit]:
        return [to_hit(ranked) for ranked in self.ranked(owners, query, wanted, k)]

    def ranked(
        self, owners: Sequence[str], query: Query, wanted: Filter, k: int, weights: Weights | None = None
    ) -> list[Ranked]:
        if query.empty:
            return []
        weights = weights or self._weights
        reranker = self._reranker if weights.get("reranker") and not query.only_time else None
        with self._pools(owners, wanted, self._model(query)) as pools:
            ranked = rank(match(pools, query), query, max(k, RERANKED) if reranker else k, weights) if pools else []
            lacking = sum(np.count_nonzero(allowed & ~index.embedded) for index, allowed in pools)
        if lacking and query.vector is not None:
            self._indexer.verify(len(query.vector))
            self._warn_of_missing_vectors(int(lacking))
        if reranker and len(ranked) > 1:
            texts = [
                f"{hit.name or hit.title or ''}: {hit.text}".lstrip(": ") for hit in map(to_hit, ranked[:RERANKED])
            ]
            ranked = rerank(ranked, texts, query.text, reranker, weights["reranker"])
        return ranked[:k]

    def close_to(self, row: Row, wanted: Filter, limit: int) -> list[Row]:
        """Other rows of the same partition that say much the same."""
        if not row.model:
            return []
        with self._pools([row.owner], wanted, row.model) as pools:
            return [other for index, allowed in pools for other in close_memories(index, allowed, row, limit)]

    def corrections(self, owner: str, found: Sequence[Ranked], wanted: Filter) -> dict[str, list[Row]]:
        """For each of the owner's rows among `found`, the later statements that may correct it, and theirs in turn."""
        found = [ranked for ranked in found if ranked.row.owner == owner and ranked.row.model]
        chains: dict[str, list[Row]] = {}
        with self._pools([owner] if found else [], wanted, found[0].row.model if found else "") as pools:
            for corrections in (Corrections(index, allowed) for index, allowed in pools):
                for ranked in found:
                    chain = corrections.of(ranked.row, ranked.passage)
                    if chain:
                        chain += [row for row in corrections.of(chain[0], 0) if row not in chain]
                    chains[ranked.row.id] = chain[:_CORRECTION_CHAIN]
        return chains

    @contextmanager
    def _pools(self, owners: Sequence[str], wanted: Filter, model: str) -> Iterator[list[tuple[Index, Mask]]]:
        with ExitStack() as stack:
            indexes = [self._index(stack.enter_context(self._store.read(owner)), model) for owner in owners]
            masks = ((index, index.allowed(wanted, time.time())) for index in indexes if len(index.rows) > 1)
            yield [(index, allowed) for index, allowed in masks if allowed.any()]

    def _index(self, partition: Partition, model: str) -> Index:
        index = partition.view(f"index {model}", lambda: Index(model, self._indexer.unrelated_cosine(model)))
        index.settle()
        return index

    def _model(self, query: Query) -> str:
        return self._indexer.current_mark() if query.vector is None else self._indexer.mark(len(query.vector))

    def _warn_of_missing_vectors(self, count: int) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(
                f"{count} stored items have no vector and are found by keyword alone. "
                "Run `retentive reindex` or Memory.reindex() to fill them in.",
                RetentiveWarning,
                stacklevel=2,
            )


def unranked(row: Row) -> Ranked:
    return Ranked(row, 0, 1.0, 1.0, {})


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
