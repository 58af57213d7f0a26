"""Searching a partition that is too large to hold in memory.

Its search table names candidates, its latest changes are searched in memory, and a sample stands in for the
statistics of the whole. The ranker then scores them all as it would any rows.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from retentive.errors import StoreError
from retentive.search.index import Index, Mask, Slots
from retentive.search.large import layout
from retentive.search.large.finder import Finder
from retentive.search.large.layout import Kind
from retentive.search.large.snapshots import Snapshot
from retentive.search.query import Query
from retentive.search.ranking.candidates import Candidates
from retentive.search.ranking.matching import Sample, match
from retentive.storage.filters import Filter
from retentive.storage.labels import Label
from retentive.storage.partition import Partition, bytes_of
from retentive.storage.rows import Row
from retentive.storage.store import Store

_SAMPLE_ROWS = 1000
_LEAST_CANDIDATES, _LEAST_TRACES, _WITH_NEIGHBOURS = 48, 16, 10
"""Every turn looks for similar tasks, and needs some good ones rather than the very best."""
_MOST_PERIODS = 2


class LargePartition:
    """The search state of a large partition. It is a `DerivedView`, so it is told of every change.

    If its table has copies of the rows, it also serves the partition as a `Shortcut` to them.
    """

    def __init__(self, partition: Partition, store: Store, new_index: Callable[..., Index]) -> None:
        self._partition, self._store, self._new_index = partition, store, new_index
        self.snapshot: Snapshot | None = None
        self._start_tail()

    @property
    def size(self) -> int:
        return self._finder.size + self._sample_bytes + self._tail.size + self._changed_bytes if self.snapshot else 0

    def apply(self, row: Row) -> None:
        if self.snapshot and row.seq > self.snapshot.seq:
            self._tail.apply(row)
            self._changed_bytes += bytes_of(row) - (bytes_of(self._changed[row.id]) if row.id in self._changed else 0)
            self._changed[row.id] = row
            self._to_retire.add(row.id)
            if row.lookup:
                self._changed_by_lookup[row.lookup].append(row.id)

    def use(self, snapshot: Snapshot) -> None:
        """Switches to a snapshot's search table, and indexes the changes since in memory."""
        self.snapshot = self._partition.shortcut = None
        self._table = self._store.search_tables.search_table(snapshot.table)
        self._finder, changes = Finder(self._table), self._store.backend.select(snapshot.changes)
        self._start_tail()
        self.snapshot = snapshot
        try:
            for row in changes:
                self.apply(row)
            self._partition.shortcut = self if self._table.keeps_copies else None
            sample = self._partition.get_many(self._finder.ids(self._finder.sample(_SAMPLE_ROWS)))
        except BaseException:
            self.snapshot = self._partition.shortcut = None
            raise
        self._sample = self._indexed(sample)
        self._sample_bytes = self._sample.size + sum(map(bytes_of, sample))

    def rows_with_ids(self, ids: Sequence[str]) -> dict[str, Row]:
        """Returns those of the rows that it has a current copy of, or knows to be deleted."""
        known = {id: self._changed[id] for id in ids if id in self._changed}
        if wanted := set(ids) - known.keys():
            with suppress(StoreError):  # the table has been replaced, and the rows are in the store
                copies = self._table.read([layout.key(Kind.ID, id) for id in wanted])
                known.update((row.id, row) for _, blob in copies if (row := layout.unpacked_row(blob)).id in wanted)
        return known

    def ids_with_lookups(self, lookups: Sequence[str]) -> list[str] | None:
        """Returns the ids of all rows that have these lookups and perhaps of others, or None if it cannot tell."""
        try:
            found = self._table.read([layout.key(Kind.LOOKUP, lookup) for lookup in lookups])
        except StoreError:
            return None
        changed = (id for lookup in lookups for id in self._changed_by_lookup.get(lookup, ()))
        return [*(id for _, blob in found for id in blob.decode().split()), *changed]

    def sample(self, wanted: Filter) -> Sample:
        """Returns the sample that stands in for the statistics of the whole partition."""
        allowed = self._sample.allowed(wanted, time.time())
        share, weight = allowed.mean(), self._finder.passages / len(self._sample.length)
        return Sample(self._sample, allowed, weight, lambda term: share * self._finder.holders(term))

    def index_for(self, query: Query, wanted: Filter, k: int, seeds: Sequence[Row] = ()) -> Index:
        """Builds an index of the `seeds`, and of the rows that may be among the best `k` for the query."""
        finder = self._finder
        count = max(_LEAST_TRACES if (Label.TRACE,) in wanted.required_labels else _LEAST_CANDIDATES, k)
        finder.retire(self._to_retire)
        self._to_retire.clear()
        found = [np.zeros(0, np.intp), *self._searches(query, finder.allowed(wanted, time.time()), count)]
        beside = finder.neighbours(np.concatenate([rows[:_WITH_NEIGHBOURS] for rows in found]))
        recent = self._recent(query, wanted, count)
        ids = [*finder.ids(np.concatenate([*found, beside])), *(row.parent for row in recent if row.is_message)]
        rows = {row.id: row for row in (*self._partition.get_many(list(dict.fromkeys(filter(None, ids)))), *recent)}
        self._partition.hold(recent)
        rows |= {row.id: row for row in seeds if row.owner == self._partition.owner}
        return self._indexed(sorted(rows.values(), key=lambda row: row.seq), only_terms=query.keywords)

    def _searches(self, query: Query, allowed: Mask, count: int) -> Iterator[Slots]:
        assert self.snapshot
        finder = self._finder
        periods = [
            allowed & (finder.at >= start) & (finder.at <= end) for start, end, _ in query.periods[:_MOST_PERIODS]
        ]
        finder.read_postings(query.keywords)
        if query.only_time:
            for rows in map(np.flatnonzero, periods):
                yield rows[np.argsort(finder.at[rows], kind="stable")[:count]]
            return
        for narrowed in filter(np.any, (allowed, *periods)):
            if query.vector is not None and self.snapshot.model == self._tail.model:
                yield finder.nearest(query.vector, count, narrowed)
            if query.keywords:
                yield finder.matching(query.keywords, count, narrowed)
            # A row that holds an identifier comes first, however little else it shares.
            if exact := [keyword for keyword in query.keywords if keyword in query.exact]:
                yield finder.matching(exact, count, narrowed)

    def _recent(self, query: Query, wanted: Filter, count: int) -> list[Row]:
        """Returns the best of the rows that the table lacks, with their neighbours."""
        tail = self._tail
        tail.settle()
        if not (allowed := tail.allowed(wanted, time.time())).any():
            return []
        [matched] = match([(tail, allowed)], query)
        best = Candidates(matched, query, count // 2).slots
        slots = np.unique(np.concatenate([best, tail.previous[best], tail.next[best]]))
        return [tail.rows[slot] for slot in slots[tail.alive[slots]].tolist()]

    def _start_tail(self) -> None:
        self._tail = self._new_index()
        self._changed: dict[str, Row] = {}
        """The rows that were written or deleted after the table was built."""
        self._changed_by_lookup: dict[str, list[str]] = defaultdict(list)
        self._to_retire: set[str] = set()
        self._changed_bytes = 0

    def _indexed(self, rows: Sequence[Row], only_terms: Sequence[str] | None = None) -> Index:
        index = self._new_index(only_terms=only_terms)
        for row in rows:
            index.apply(row)
        index.settle()
        return index
