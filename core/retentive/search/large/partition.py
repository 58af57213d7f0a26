"""Searching a partition that is too large to hold in memory.

Its search table names candidates, its latest changes are searched in memory, and a sample stands in for the
statistics of the whole. The ranker then scores them all as it would any rows.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from retentive.search.index import Index
from retentive.search.large.snapshots import Snapshot
from retentive.search.query import Query
from retentive.search.ranking.candidates import Candidates
from retentive.search.ranking.matching import Sample, match
from retentive.storage.backends.protocol import Found
from retentive.storage.filters import Bound, Filter
from retentive.storage.partition import Partition
from retentive.storage.rows import Row, Where
from retentive.storage.store import Store

_SAMPLE_ROWS = 2000
_LEAST_CANDIDATES, _WITH_NEIGHBOURS = 40, 20
_FILTER_AFTERWARDS_FROM = 0.8
"""A filter that admits this share of the rows is cheaper to apply to the candidates than inside the index."""
_MOST_PERIODS = 2


class LargePartition:
    """The search state of a large partition. It is a `DerivedView`, so it is told of every change."""

    def __init__(self, partition: Partition, store: Store, new_index: Callable[[], Index]) -> None:
        self._partition, self._store, self._new_index = partition, store, new_index
        self.snapshot: Snapshot | None = None
        self._tail = new_index()
        self._changed: set[str] = set()
        """The rows of which the table's copy may be stale."""

    def apply(self, row: Row) -> None:
        if self.snapshot and row.seq > self.snapshot.seq:
            self._tail.apply(row)
            self._changed.add(row.id)

    def use(self, snapshot: Snapshot) -> None:
        """Switches to a snapshot's search table, and indexes the changes since in memory."""
        self._table = self._store.search_tables.search_table(snapshot.table)
        self._sample = self._indexed(self._rows(self._table.sample(_SAMPLE_ROWS)))
        self._frequencies = self._table.frequencies()
        changes = self._store.backend.select(snapshot.changes)
        self._tail, self._changed = self._indexed(changes), {row.id for row in changes}
        self.snapshot = snapshot

    def sample(self, wanted: Filter) -> Sample:
        """Returns the sample that stands in for the statistics of the whole partition."""
        assert self.snapshot
        allowed = self._sample.allowed(wanted, time.time())
        share, weight = allowed.mean(), self.snapshot.size / len(self._sample.length)
        return Sample(self._sample, allowed, weight, lambda term: share * self._frequencies.get(term, 0))

    def index_for(self, queries: Sequence[Query], wanted: Filter, k: int, seeds: Sequence[Row] = ()) -> Index:
        """Builds an index of the `seeds`, and of the rows that may be among the best `k` for any of the queries."""
        count = max(_LEAST_CANDIDATES, k) + min(len(wanted.hidden), _LEAST_CANDIDATES // 2)
        searches = [search for query in queries for search in self._searches(query, wanted, count)]
        with ThreadPoolExecutor(2) as pool:
            pending = [pool.submit(search) for search in searches]
            recent = [row for query in queries for row in self._recent(query, wanted, count)]
            found = {id: row for each in pending for id, row in each.result().items() if id not in self._changed}
        leading = {id for each in pending for id in islice(each.result(), _WITH_NEIGHBOURS)}
        self._partition.hold(filter(None, found.values()))
        rows = {row.id: row for row in (*self._rows(found), *recent, *seeds)}
        self._partition.fetch([row.parent for row in rows.values() if row.is_message and row.parent])
        rows.update((row.id, row) for row in self._neighbours([*filter(None, map(rows.get, leading)), *recent, *seeds]))
        self._partition.hold(rows.values())
        return self._indexed(sorted(rows.values(), key=lambda row: row.seq))

    def _searches(self, query: Query, wanted: Filter, count: int) -> Iterator[Callable[[], Found]]:
        assert self.snapshot
        periods = [
            replace(wanted, bounds=(*wanted.bounds, Bound("at", ">=", start), Bound("at", "<=", end)))
            for start, end, _ in query.periods[:_MOST_PERIODS]
        ]
        if query.only_time:
            yield from (partial(self._table.first, count, period) for period in periods)
            return
        for narrowed in (wanted, *periods):
            share = (np.count_nonzero(self.sample(narrowed).allowed) + 1) / len(self._sample.rows)
            where = None if share >= _FILTER_AFTERWARDS_FROM else narrowed
            if query.vector is not None and self.snapshot.model == self._tail.model:
                yield partial(self._table.nearest, query.vector, count, where, share if where else 1.0)
            if query.keywords:
                yield partial(self._table.matching, query.keywords, count, where)
            if query.exact:  # a row that holds an identifier comes first, however little else it shares
                yield partial(self._table.matching, sorted(query.exact), count, where)

    def _recent(self, query: Query, wanted: Filter, count: int) -> list[Row]:
        self._tail.settle()
        if not (allowed := self._tail.allowed(wanted, time.time())).any():
            return []
        [matched] = match([(self._tail, allowed)], query)
        return [self._tail.rows[slot] for slot in Candidates(matched, query, count // 2).slots]

    def _neighbours(self, rows: Sequence[Row]) -> list[Row]:
        if not (messages := [row for row in rows if row.is_message]):
            return []
        with ThreadPoolExecutor(1) as pool:
            after = Where(owner=self._partition.owner, parents=[row.id for row in messages])
            replies = pool.submit(self._store.backend.select, after)
            return [*self._partition.get_many([row.parent for row in messages if row.parent]), *replies.result()]

    def _rows(self, found: Found) -> list[Row]:
        return [*filter(None, found.values()), *self._partition.get_many([id for id in found if not found[id]])]

    def _indexed(self, rows: Sequence[Row]) -> Index:
        index = self._new_index()
        for row in rows:
            index.apply(row)
        index.settle()
        return index
