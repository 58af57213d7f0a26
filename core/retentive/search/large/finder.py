"""Naming the rows of a search table that a query may want. It is rough and quick, and the ranker then reads them."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retentive.errors import StoreError
from retentive.search.columns import highest
from retentive.search.index import Mask, Slots
from retentive.search.indexing.embedders import Vectors
from retentive.search.large import layout
from retentive.search.large.layout import Kind
from retentive.storage.backends.protocol import SearchTable
from retentive.storage.filters import RETELLING, Filter

_RESCORED_PER_ROW = 8
"""Comparing bits with bits picks this many passages for each row wanted. The query's own vector then orders them."""
_FAR = np.iinfo(np.uint16).max
_SAMPLED, _SAMPLE_MARGIN = 10_000, 5
_CODES_AT_ONCE = 8192
"""So few stay in the processor's cache."""
_MOST_MASKS = 24


class Finder:
    """Holds about a hundred bytes for each of a table's rows, and reads only the postings of a query's keywords.

    Rows are known by their numbers.
    """

    def __init__(self, table: SearchTable) -> None:
        self._table = table
        found = table.read([layout.SEGMENT, layout.SUMMARY])
        if not (summaries := [layout.unpacked_arrays(blob) for key, blob in found if key == layout.SUMMARY]):
            raise StoreError(f"The search table {table.name} is not whole. Delete it, and it is built again.")
        segments = [layout.unpacked_arrays(blob) for key, blob in found if key == layout.SEGMENT]
        segments.sort(key=lambda segment: (segment["first"][0], len(segment["id"])))
        self._columns = columns = {name: np.concatenate([each[name] for each in segments]) for name in segments[0]}
        columns["code"] = np.ascontiguousarray(columns["code"].T)  # a word of every code is compared at a time
        columns |= summaries[0]
        columns["sorted id"] = columns["id"][columns["order of ids"]]
        columns["next"] = np.full_like(previous := columns["previous"], -1)
        columns["next"][previous[previous >= 0]] = np.flatnonzero(previous >= 0)
        self.at, self.discovered = columns["at"], columns["discovered"]
        self.passages = len(columns["owner"])
        self._current = np.ones(len(self.at), bool)
        self._first_due = float(columns["due"].min(initial=np.inf))
        self._masks: dict[tuple[str, ...], Mask] = {}
        self._postings: dict[str, NDArray[Any]] = {}
        self._distances: tuple[Vectors, NDArray[np.uint16]] | None = None

    @property
    def size(self) -> int:
        """Gives the bytes that it holds."""
        held = (*self._columns.values(), *self._masks.values(), *self._postings.values(), *(self._distances or ()))
        return sum(each.nbytes for each in held)

    def ids(self, rows: Slots) -> list[str]:
        return [id.decode() for id in self._columns["id"][rows].tolist()]

    def neighbours(self, rows: Slots) -> Slots:
        """Returns the messages just before and after these."""
        beside: Slots = np.concatenate([self._columns["previous"][rows], self._columns["next"][rows]])
        return beside[beside >= 0]

    def sample(self, count: int) -> Slots:
        """Returns rows spread evenly over the table."""
        return np.unique(np.linspace(0, len(self.at) - 1, min(count, len(self.at))).astype(np.intp))

    def retire(self, ids: Collection[str]) -> None:
        """Notes that rows have changed or gone, so that they take no place among the candidates."""
        self._current[self._numbers(ids)] = False

    def allowed(self, wanted: Filter, now: float) -> Mask:
        """Returns a mask of the current, unexpired rows that pass a filter."""
        mask = self._current & ~self._having(wanted.excluded_labels)
        mask[self._numbers(wanted.hidden)] = False
        if self._first_due <= now:
            mask &= self._columns["due"] > now
        for group in wanted.required_labels:
            mask &= self._having(group)
        if wanted.thread is not None:
            mask &= self._in_thread(wanted.thread)
        if wanted.thread_in_view is not None:
            mask &= ~(self._having(RETELLING) & self._in_thread(wanted.thread_in_view))
        for bound in wanted.bounds:
            mask &= bound.holds_for(self)
        return mask

    def nearest(self, vector: Vectors, count: int, allowed: Mask) -> Slots:
        """Finds the rows closest to a vector, the closest first."""
        coded, codes = self._columns["coded"], self._columns["code"]
        distances, rescored = self._distances_to(vector), count * _RESCORED_PER_ROW
        # A sample tells how far away that many passages are, sooner than sorting all of them would.
        step = len(distances) // _SAMPLED + 1
        sampled, place = distances[::step][allowed[coded[::step]]], rescored // step + _SAMPLE_MARGIN
        near = np.flatnonzero(distances <= (np.partition(sampled, place)[place] if len(sampled) > place else _FAR))
        near = near[allowed[coded[near]]]
        near = near[highest(-distances[near].astype(np.int32), rescored)]
        bits = np.unpackbits(np.ascontiguousarray(codes[:, near].T).view(np.uint8), axis=1, count=len(vector))
        closeness = np.vecdot(bits.astype(np.float32), vector - self._columns["centre"])
        return _first_of_each(coded[near[highest(closeness, 2 * count)]], count)

    def matching(self, terms: Sequence[str], count: int, allowed: Mask) -> Slots:
        """Finds the rows that best match the keywords by BM25, the best first."""
        self.read_postings(terms)
        scores, owners = np.zeros(self.passages, np.float32), self._columns["owner"]
        for postings in map(self._postings.__getitem__, terms):
            rarity = np.float32(np.log((self.passages + 1) / (len(postings) + 0.5)))
            scores[postings["passage"]] += rarity * postings["gain"]
        found = np.flatnonzero(scores > 0)
        found = found[allowed[owners[found]]]
        return _first_of_each(owners[found[highest(scores[found], 2 * count)]], count)

    def holders(self, term: str) -> int:
        """Counts the passages that hold a term."""
        self.read_postings([term])
        return len(self._postings[term])

    def read_postings(self, terms: Sequence[str]) -> None:
        """Reads the postings of a query's keywords with one request, in place of the last query's."""
        if not self._postings.keys() >= set(terms):
            blobs = self._read(Kind.TERM, terms)
            self._postings = {term: np.frombuffer(blobs[term], layout.POSTING) for term in terms}

    def _numbers(self, ids: Collection[str]) -> Slots:
        """Returns the numbers of those of the rows that the table has."""
        held, order = self._columns["id"], self._columns["order of ids"]
        wanted = np.array([each for id in ids if len(each := id.encode()) <= held.itemsize], held.dtype)
        places = np.searchsorted(self._columns["sorted id"], wanted)
        nearest = order[places[within := places < len(held)]]
        found: Slots = nearest[held[nearest] == wanted[within]]
        return found

    def _distances_to(self, vector: Vectors) -> NDArray[np.uint16]:
        """Counts the bits in which each code differs from the vector's. A recall searches twice with one vector."""
        if self._distances is None or self._distances[0] is not vector:
            codes = self._columns["code"]
            own, distances = (
                layout.codes_of(vector[None], self._columns["centre"]).T,
                np.empty(codes.shape[1], np.uint16),
            )
            for start in range(0, len(distances), _CODES_AT_ONCE):
                part = slice(start, start + _CODES_AT_ONCE)
                np.bitwise_count(codes[:, part] ^ own).sum(axis=0, dtype=np.uint16, out=distances[part])
            self._distances = vector, distances
        return self._distances[1]

    def _having(self, labels: tuple[str, ...]) -> Mask:
        if (mask := self._masks.pop(labels, None)) is None:
            mask = np.zeros(len(self.at), bool)
            mask[np.frombuffer(b"".join(self._read(Kind.LABEL, labels).values()), "<i4")] = True
        self._masks = dict([*self._masks.items(), (labels, mask)][-_MOST_MASKS:])
        return mask

    def _in_thread(self, thread: str) -> Mask:
        mask: Mask = self._columns["thread"] == layout.checksum(thread)
        return mask

    def _read(self, kind: Kind, names: Sequence[str]) -> dict[str, bytes]:
        """Returns, for each name, its blobs from all segments joined."""
        keys = {name: layout.key(kind, name) for name in names}
        parts: dict[int, list[bytes]] = {key: [] for key in keys.values()}
        for key, blob in self._table.read(list(parts)) if parts else ():
            parts[key].append(blob)
        return {name: b"".join(parts[key]) for name, key in keys.items()}


def _first_of_each(rows: Slots, count: int) -> Slots:
    return np.array(list(dict.fromkeys(rows.tolist()))[:count], np.intp)
