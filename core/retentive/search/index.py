"""One partition's searchable rows as arrays: exact vector search, and BM25 with this user's own statistics."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, count, pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from retentive.search.columns import Column
from retentive.search.indexing.embedders import Vectors
from retentive.storage.filters import RETELLING, Filter
from retentive.storage.labels import Label
from retentive.storage.rows import PENDING, Row, dimension_of

Slots = NDArray[np.intp]
Mask = NDArray[np.bool_]

NOBODY = 0
"""The slot of a row that never matches. It stands in for a missing neighbour, so that no signal needs a branch."""

_NO_VECTOR = 0
"""The place of a vector of zeros, which all passages that have none share."""
_MOST_SPEAKERS, _MOST_MASKS = 4, 32
_BYTES_PER_SLOT, _BYTES_PER_TERM, _BYTES_PER_POSTING = 200, 250, 10


class Index:
    """An in-memory search index of one partition.

    A row has a slot, and one or more passages. A changed row gets a new slot and its old one dies.
    """

    alive: Mask
    embedded: Mask
    lacks_vectors: Mask
    """Not the same as not being embedded, since some rows need no vector."""
    at: NDArray[np.float64]
    due: NDArray[np.float64]
    discovered: NDArray[np.int32]
    thread: Slots
    previous: Slots
    next: Slots
    request: Slots
    """The user's message that this one is, or responds to."""
    speaker: Slots
    traits: NDArray[np.int32]
    novelty: NDArray[np.int32]
    """How many of its terms no earlier message had."""
    first_passage: Slots
    owner: Slots
    length: Vectors
    _vector_of: Slots
    """These three have a value for each passage, and the others for each slot."""

    def __init__(self, model: str, unrelated_cosine: float = 0.0, only_terms: Sequence[str] | None = None) -> None:
        """Starts an empty index.

        Only vectors marked with `model` are used. Cosines are rescaled so that unrelated texts score about 0.
        An index of one query's candidates needs `only_terms`. It cannot tell which words are new, and counts none.
        """
        self._only_terms = None if only_terms is None else set(only_terms)
        self.model, self._unrelated = model, unrelated_cosine
        self._dimension = dimension_of(model)
        self._arrivals: dict[str, Row] = {}
        self._last_query: tuple[Vectors, Vectors] | None = None
        self._clear()

    def apply(self, row: Row) -> None:
        """Queues a changed row for the next `settle`."""
        self._arrivals.pop(row.id, None)
        if is_indexed(row) or row.id in self._slots:
            self._arrivals[row.id] = row

    def settle(self) -> None:
        """Indexes the rows that arrived since the last search."""
        if not self._arrivals:
            return
        arrivals, self._arrivals = self._arrivals, {}
        orphaned: list[str] = []
        for slot in filter(None, (self._slots.pop(id, NOBODY) for id in arrivals)):
            orphaned += (term for term in set(self.rows[slot].terms.split()) if self._first_use.get(term) == slot)
            self.alive[slot] = False
            self.rows[slot] = self.rows[NOBODY]
        self._pass_on(orphaned)
        rows = [row for row in arrivals.values() if is_indexed(row)]
        if len(self.rows) > 2 * len(self._slots) + 256:
            rows = [self.rows[slot] for slot in self._slots.values()] + rows
            self._clear()
        if rows:
            self._add(rows)

    def slot(self, id: str) -> int:
        """Returns a row's slot, or `NOBODY` if it is not indexed."""
        return self._slots.get(id, NOBODY)

    def having(self, *labels: str) -> Mask:
        """Returns a mask of the slots that have any of these labels."""
        if (mask := self._masks.get(labels)) is None:
            mask = np.zeros(len(self.rows), bool)
            for label in labels:
                if label in self.labels:
                    mask[np.frombuffer(self.labels[label], np.int64)] = True
            mask.flags.writeable = False
            if len(self._masks) < _MOST_MASKS:
                self._masks[labels] = mask
        return mask

    def allowed(self, wanted: Filter, now: float) -> Mask:
        """Returns a mask of the live, unexpired slots that pass a filter."""
        mask: Mask = self.alive & (self.due > now)
        for group in wanted.required_labels:
            mask &= self.having(*group)
        mask &= ~self.having(*wanted.excluded_labels)
        if wanted.thread is not None:
            mask &= self.thread == self._threads.get(wanted.thread, -1)
        if wanted.thread_in_view in self._threads:
            mask &= ~(self.having(*RETELLING) & (self.thread == self._threads[wanted.thread_in_view]))
        for bound in wanted.bounds:
            mask &= bound.holds_for(self)
        if wanted.hidden:
            mask[[self._slots.get(id, NOBODY) for id in wanted.hidden]] = False
        return mask

    def cosines(self, vector: Vectors | None) -> Vectors:
        """Returns each passage's rescaled cosine with a vector, or 0 where either has none."""
        if vector is None:
            return np.zeros(len(self.length), np.float32)
        # Cached, because a context searches twice with one vector: for traces, then for the rest.
        if self._last_query is None or self._last_query[0] is not vector:
            self._last_query = vector, self.likeness(vector)
        return self._last_query[1]

    def likeness(self, vector: Vectors) -> Vectors:
        """Returns each passage's rescaled cosine with a vector."""
        # Not `@`: BLAS would share the work among threads, which on a busy machine takes twenty times as long.
        return self.rescaled(np.vecdot(self._vectors.values, vector))[self._vector_of]

    def rescaled(self, cosines: Vectors) -> Vectors:
        """Rescales cosines so that unrelated texts score about 0."""
        return np.maximum(cosines - self._unrelated, 0) / (1 - self._unrelated) if self._unrelated else cosines

    def vectors(self, passages: Slots) -> Vectors:
        """Returns these passages' vectors, with zeros for any that has none."""
        return self._vectors.values[self._vector_of[passages]]

    def postings(self, terms: Sequence[str]) -> tuple[Slots, Slots, Slots]:
        """Returns, for every passage that holds one of the terms, which term, which passage, and how often."""
        lists = [self._postings.get(term, ()) for term in terms]
        pairs = np.frombuffer(b"".join(filter(None, lists)), np.int32).astype(np.intp)  # type: ignore[arg-type]
        return np.repeat(np.arange(len(terms)), [len(each) // 2 for each in lists]), pairs[::2], pairs[1::2]

    def speakers_named(self, terms: Sequence[str]) -> list[Mask]:
        """Returns the rows of each speaker whose name is among the terms, in the order of the terms."""
        numbers = dict.fromkeys(number for term in terms for number in self._speakers_by_word.get(term, ()))
        return [self.speaker == number for number in list(numbers)[:_MOST_SPEAKERS]]

    @property
    def thread_count(self) -> int:
        return len(self._threads)

    def best_of_each(self, by_passage: Vectors) -> Vectors:
        """Returns each slot's highest value among its passages."""
        if len(by_passage) == len(self.rows):
            return by_passage
        best: Vectors = np.maximum.reduceat(by_passage, self.first_passage)
        return best

    def _clear(self) -> None:
        self.rows: list[Row] = []
        self.labels: dict[str, array[int]] = defaultdict(lambda: array("q"))
        self._slots: dict[str, int] = {}
        self._children: dict[str, str] = {}
        self._threads = {"": 0}
        self._first_use: dict[str, int] = {}
        self._speakers: dict[str, int] = {}
        self._speakers_by_word: dict[str, list[int]] = {}
        self._postings: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._terms_held = 0
        self._vectors = Column(np.float32, self._dimension)
        self._vectors.extend(np.zeros((1, self._dimension)))  # at `_NO_VECTOR`
        self._columns: dict[str, Column] = {}
        self._extend(np.float32, length=[])
        self._add([Row("", "")])
        self.alive[NOBODY] = False
        self._slots.clear()

    def _add(self, rows: Sequence[Row]) -> None:
        self._last_query = None
        self._masks: dict[tuple[str, ...], Mask] = {}
        first_slot, start = len(self.rows), len(self.length)
        counts = [row.terms.count("\n") + 1 for row in rows]
        lengths = self._add_postings([line for row in rows for line in row.terms.split("\n")], start)
        firsts = list(accumulate(counts, initial=start))[:-1]
        owners = np.repeat(np.arange(first_slot, first_slot + len(rows)), counts)
        by_labels: dict[str, list[int]] = defaultdict(list)
        for slot, row in enumerate(rows, first_slot):
            self._slots[row.id] = slot
            by_labels[row.labels].append(slot)
        alone = np.arange(first_slot, first_slot + len(rows))
        speakers = np.zeros(len(rows), np.intp)
        for slots in by_labels.values():  # most rows have one of a few sets
            row, places = rows[slots[0] - first_slot], np.subtract(slots, first_slot)
            for label in row.labels.split():
                self.labels[label].extend(slots)
            speakers[places] = self._speaker(row.label_after(Label.SPEAKER))
            if row.is_message:  # it starts with no neighbours, where any other row is its own
                alone[places] = NOBODY
        self.rows += rows
        self._extend(
            bool,
            alive=[True] * len(rows),
            embedded=[bool(row.vectors) and row.model == self.model for row in rows],
            lacks_vectors=[row.model != self.model for row in rows],
        )
        self._extend(float, at=[row.at for row in rows], due=[row.due for row in rows])
        self._extend(
            np.int32,
            discovered=[row.discovered for row in rows],
            traits=[row.traits for row in rows],
            novelty=[0] * len(rows),
        )
        self._extend(
            np.intp,
            thread=[self._threads.setdefault(row.thread, len(self._threads)) for row in rows],
            previous=alone,
            next=alone,
            request=[NOBODY] * len(rows),
            speaker=speakers,
            first_passage=firsts,
            owner=owners,
        )
        self._extend(np.float32, length=lengths)
        self._link(rows)
        if self._only_terms is None:
            self._count_new_terms(first_slot)
        self._add_vectors(first_slot)
        self._terms_held += sum(lengths)
        self.size = (
            sum(column.size for column in (self._vectors, *self._columns.values()))
            + _BYTES_PER_SLOT * len(self.rows)
            + _BYTES_PER_TERM * (len(self._postings) + len(self.labels))
            + _BYTES_PER_POSTING * self._terms_held
        )
        """An estimate of the bytes that it holds, besides the rows."""

    def _add_postings(self, lines: list[str], first: int) -> list[int]:
        """Takes in each passage's line of terms, and returns how many each has."""
        numbers: dict[str, int] = {}
        lengths, kept, numbered, serial = [], [], array("q"), count()
        for terms in map(str.split, lines):
            wanted = terms if self._only_terms is None else list(filter(self._only_terms.__contains__, terms))
            numbered.extend(map(numbers.setdefault, wanted, serial))
            lengths.append(len(terms))
            kept.append(len(wanted))
        words, holders = np.frombuffer(numbered, np.int64), np.repeat(np.arange(first, first + len(lines)), kept)
        pairs, times = np.unique(words << 32 | holders, return_counts=True)
        packed = np.column_stack((pairs & 0xFFFFFFFF, times)).astype(np.int32).tobytes()
        starts = np.searchsorted(pairs >> 32, list(numbers.values())) * 8
        for term, (start, end) in zip(numbers, pairwise([*starts.tolist(), len(packed)]), strict=True):
            self._postings[term].frombytes(packed[start:end])
        return lengths

    def _extend(self, dtype: DTypeLike, **columns: Sequence[Any] | NDArray[Any]) -> None:
        """Appends to the columns of these names."""
        for name, values in columns.items():
            column = self._columns.get(name) or self._columns.setdefault(name, Column(dtype))
            column.extend(values)
            setattr(self, name, column.values)

    def _link(self, rows: Sequence[Row]) -> None:
        previous, following, request = self.previous, self.next, self.request
        self._children.update((row.parent, row.id) for row in rows if row.parent)
        for row in rows:
            slot = self._slots[row.id]
            if row.parent and (parent := self.slot(row.parent)):
                previous[slot], following[parent] = parent, slot
            if row.id in self._children and (child := self.slot(self._children[row.id])):
                previous[child], following[slot] = slot, child
            request[slot] = slot if row.has(Label.USER) else request[previous[slot]]

    def _count_new_terms(self, first_slot: int) -> None:
        """Credits each term to the earliest message that has it, in whatever order they were stored."""
        at, novelty, first_use = self.at, self.novelty, self._first_use
        latest = at[:first_slot].max(initial=-np.inf)
        for slot in (first_slot + np.argsort(at[first_slot:], kind="stable")).tolist():
            if self.rows[slot].is_message:
                terms = set(self.rows[slot].terms.split())
                new = list(terms.difference(first_use))
                if at[slot] < latest:
                    taken = [term for term in terms if term in first_use and at[first_use[term]] > at[slot]]
                    np.subtract.at(novelty, [first_use[term] for term in taken], 1)
                    new += taken
                first_use.update(dict.fromkeys(new, slot))
                novelty[slot] = len(new)

    def _pass_on(self, terms: Sequence[str]) -> None:
        """Credits terms whose first message has gone to the next that has them."""
        for term in terms:
            del self._first_use[term]
            holders = self.owner[self.postings([term])[1]]
            holders = holders[self.alive[holders]]
            in_order = holders[np.argsort(self.at[holders], kind="stable")].tolist()
            if first := next((slot for slot in in_order if self.rows[slot].is_message), NOBODY):
                self._first_use[term] = first
                self.novelty[first] += 1

    def _speaker(self, name: str) -> int:
        if name and name not in self._speakers:
            self._speakers[name] = len(self._speakers) + 1
            for word in name.split("+"):
                self._speakers_by_word.setdefault(word, []).append(self._speakers[name])
        return self._speakers.get(name, 0)

    def _add_vectors(self, first_slot: int) -> None:
        """Takes in the vectors of the new rows. Only a row's first passages have one, and some rows have none."""
        packed = [row.vectors if row.model == self.model else b"" for row in self.rows[first_slot:]]
        counts = np.array([len(each) // (2 * self._dimension) if each else 0 for each in packed])
        first_vectors = len(self._vectors.values) + counts.cumsum() - counts
        passages = np.arange(self.first_passage[first_slot], len(self.owner))
        slots = self.owner[passages]
        rows, places = slots - first_slot, passages - self.first_passage[slots]
        self._extend(np.intp, _vector_of=np.where(places < counts[rows], first_vectors[rows] + places, _NO_VECTOR))
        self._vectors.extend(np.frombuffer(b"".join(packed), np.float16).reshape(counts.sum(), self._dimension))


def is_indexed(row: Row) -> bool:
    """Tells whether a row is searchable, and has been given its keywords."""
    return bool(row.cuts) and row.model != PENDING
