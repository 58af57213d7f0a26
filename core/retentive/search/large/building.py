"""Turning a partition's rows into the blobs of its search table, a segment at a time so that memory stays bounded."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentive.search.index import is_indexed
from retentive.search.large import layout
from retentive.search.large.layout import Kind
from retentive.search.ranking.matching import K1, bm25_gains
from retentive.storage.backends.protocol import Blobs
from retentive.storage.rows import Row, dimension_of

_WORDS_PER_SEGMENT, _ROWS_PER_SEGMENT = 1_000_000, 50_000
_ROWS_PER_PART, _SIZE_PER_PART = 2000, 8_000_000
_LARGEST_COPY = 250_000
"""In characters, as `Row.size`. A long text is often a candidate, and a row with no copy costs a read of the store."""


class TableBuilder:
    """Makes the blobs of one table."""

    def __init__(self, model: str, *, with_copies: bool) -> None:
        self.rows = self.passages = self.seq = 0
        """How many searchable rows and passages it has read, and the latest change among all rows."""
        self._model, self._dimension, self._with_copies = model, dimension_of(model), with_copies
        self._centre: NDArray[Any] | None = None
        self._ids: list[NDArray[Any]] = []
        self._parents: list[NDArray[Any]] = []
        self._segment = _Segment(0, 0)

    def parts(self, pages: Iterable[Sequence[Row]]) -> Iterator[Blobs]:
        """Yields the blobs, in parts that are small enough for one request."""
        for page in pages:
            self.seq = max([self.seq, *(row.seq for row in page)])
            for rows in _in_parts(row for row in page if row.type):
                if self._with_copies:
                    yield _copies(rows)
                self._add(list(filter(is_indexed, rows)))
                if len(self._segment.words) > _WORDS_PER_SEGMENT or len(self._segment.ids) > _ROWS_PER_SEGMENT:
                    yield self._close_segment()
        yield self._close_segment()
        yield [(layout.SUMMARY, layout.packed_arrays(self._summary()))]

    def _add(self, rows: Sequence[Row]) -> None:
        segment, vectors = self._segment, []
        for number, row in enumerate(rows, self.rows):
            segment.add(number, row)
            if row.vectors and row.model == self._model:
                vectors.append(row.vectors)
                segment.coded.extend([number] * (len(row.vectors) // (2 * self._dimension)))
        self.rows, self.passages = self.rows + len(rows), segment.first_passage + len(segment.lengths)
        if vectors:
            matrix = np.frombuffer(b"".join(vectors), np.float16).astype(np.float32).reshape(-1, self._dimension)
            if self._centre is None:  # any point well inside the data serves
                self._centre = matrix.sum(axis=0) / (len(matrix) + 20)
            segment.codes.append(layout.codes_of(matrix, self._centre))

    def _close_segment(self) -> Blobs:
        segment, self._segment = self._segment, _Segment(self.rows, self.passages)
        columns = segment.columns(-(-self._dimension // 64))
        self._ids.append(columns["id"])
        self._parents.append(np.array(segment.parents, np.bytes_))
        return [(layout.SEGMENT, layout.packed_arrays(columns)), *segment.postings(), *segment.labelled()]

    def _summary(self) -> layout.Arrays:
        ids, parents = np.concatenate(self._ids), np.concatenate(self._parents)
        order = np.argsort(ids)
        found = order[np.minimum(np.searchsorted(ids, parents, sorter=order), len(ids) - 1)]
        return {
            "previous": np.where(ids[found] == parents, found, -1).astype(np.int32),
            "order of ids": order.astype(np.int32),
            "centre": np.zeros(self._dimension, np.float32) if self._centre is None else self._centre,
        }


class _Segment:
    """The rows that have been read since the last segment was written."""

    def __init__(self, first_row: int, first_passage: int) -> None:
        self.first_row, self.first_passage = first_row, first_passage
        self.ids: list[bytes] = []
        self.parents: list[bytes] = []
        self.words, self.lengths, self.coded = array("I"), array("I"), array("i")
        """The checksum of each word of each passage, each passage's length, and the row of each code."""
        self.codes: list[NDArray[np.uint64]] = []
        self._at, self._discovered, self._threads, self._owners = array("d"), array("i"), array("I"), array("i")
        self._due = array("d")
        self._labels: dict[str, array[int]] = defaultdict(lambda: array("i"))

    def add(self, number: int, row: Row) -> None:
        self.ids.append(row.id.encode())
        self.parents.append(row.parent.encode())
        self._at.append(row.at)
        self._due.append(row.due)
        self._discovered.append(row.discovered)
        self._threads.append(layout.checksum(row.thread))
        for label in row.labels.split():
            self._labels[label].append(number)
        for line in row.terms.split("\n"):
            self.words.extend(map(layout.checksum, terms := line.split()))
            self.lengths.append(len(terms))
            self._owners.append(number)

    def columns(self, words_per_code: int) -> layout.Arrays:
        return {
            "first": np.array([self.first_row]),
            "id": np.array(self.ids, np.bytes_),
            "at": np.array(self._at),
            "due": np.array(self._due),
            "discovered": np.array(self._discovered),
            "thread": np.array(self._threads),
            "owner": np.array(self._owners),
            "coded": np.array(self.coded),
            "code": np.concatenate([np.zeros((0, words_per_code), np.uint64), *self.codes]),
        }

    def postings(self) -> Blobs:
        if not self.words:
            return []
        lengths = np.array(self.lengths)
        holders = np.repeat(np.arange(len(lengths), dtype=np.uint64), lengths)
        pairs, counts = np.unique(np.array(self.words, np.uint64) << 32 | holders, return_counts=True)
        passages = pairs & 0xFFFFFFFF
        postings = np.empty(len(pairs), layout.POSTING)
        postings["passage"] = passages + self.first_passage
        gains = bm25_gains(counts, lengths[passages], max(lengths.mean(), 1))
        postings["gain"] = np.ceil(gains * (layout.MOST_GAIN / (K1 + 1)))
        words, starts = np.unique(pairs >> 32, return_index=True)
        bounds, data = (np.append(starts, len(pairs)) * layout.POSTING.itemsize).tolist(), postings.tobytes()
        return [(Kind.TERM << 32 | word, data[bounds[at] : bounds[at + 1]]) for at, word in enumerate(words.tolist())]

    def labelled(self) -> Blobs:
        return [(layout.key(Kind.LABEL, name), np.array(rows, "<i4").tobytes()) for name, rows in self._labels.items()]


def _in_parts(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Groups rows into parts of a limited number and size."""
    part, size = [], 0
    for row in rows:
        part.append(row)
        size += row.size
        if len(part) == _ROWS_PER_PART or size >= _SIZE_PER_PART:
            yield part
            part, size = [], 0
    if part:
        yield part


def _copies(rows: Sequence[Row]) -> Blobs:
    by_lookup = defaultdict(list)
    for row in filter(lambda row: row.lookup, rows):
        by_lookup[row.lookup].append(row.id)
    return [
        *((layout.key(Kind.ID, row.id), layout.packed_row(row)) for row in rows if row.size <= _LARGEST_COPY),
        *((layout.key(Kind.LOOKUP, lookup), " ".join(ids).encode()) for lookup, ids in by_lookup.items()),
    ]
