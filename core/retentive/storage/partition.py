"""One owner's rows, kept in memory and brought up to date from the back end's changes."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import Protocol

from retentive.locks import Level, Lock
from retentive.storage.backends.protocol import Backend
from retentive.storage.labels import Label
from retentive.storage.owners import lock_level
from retentive.storage.rows import PENDING, TOMBSTONE_SECONDS, Row, Where, pages
from retentive.storage.views import V, Views

_EMPTY_BYTES, _BYTES_PER_ROW = 3000, 1150
"""What Python's objects take around the data."""
_MOST_THREADS, _FEW_THREADS = 64, 4
"""How many threads keep their views, and how many when memory is short."""
_MOST_LOOSE = 4000
"""How many rows and answers a partition that is not resident holds, besides the groups that it has fetched whole."""
_SHED_AGAIN_AFTER = 4 << 20


class Shortcut(Protocol):
    """A quicker way than the back end to the rows of a partition that is not resident."""

    def rows_with_ids(self, ids: Sequence[str]) -> dict[str, Row]:
        """Returns those of the rows that it has a current copy of, with a tombstone for any that was deleted."""
        ...

    def ids_with_lookups(self, lookups: Sequence[str]) -> list[str] | None:
        """Returns the ids of all rows that have these lookups and perhaps of others, or None if it cannot tell."""
        ...


class Partition:
    """One owner's rows, cached in memory. Hold `lock` and call `refresh` before reading.

    A partition of more than `max_rows` or `max_bytes` is not `resident`: it fetches what is asked for.
    """

    cursor: int
    resident: bool
    _refreshed: float
    _deletions: int
    _views: Views
    _shed_at: int
    _fetched: set[tuple[str, str]]
    _loose: set[str]
    _generation: object = None

    def __init__(
        self, backend: Backend, owner: str, max_rows: int | None, lock: Lock | None = None, max_bytes: float = math.inf
    ) -> None:
        self.owner = owner
        self.lock = lock or Lock(lock_level(owner))
        self.deriving = Lock(Level.STATEMENTS)
        """Held while rows are worked out from other rows, so that two threads do not both do it."""
        self.indexing = Lock(Level.INDEXING)
        """Held while pending rows are indexed. It is not `deriving`, which a search must not have to wait for."""
        self.backend, self.max_rows, self._max_bytes = backend, max_rows, max_bytes
        self.clear()

    def refresh(self) -> None:
        """Brings the partition up to date with the back end."""
        self._make_room()
        most = self.max_rows
        # One that has outgrown the limit stays as it is for a good while, so that its search table is ready by then.
        if most and self.resident and len(self._rows) > most + most // 2:
            self._end_residence()
        if time.time() - self._refreshed > TOMBSTONE_SECONDS / 2:
            self.clear()
        if most and not self.resident and self._deletions > most // 2:  # the partition may be small now
            self.clear()
        if (
            most is not None
            and not self.cursor
            and (not most or self.backend.count(Where(owner=self.owner, latest=most + 1)) > most)
        ):
            self.resident, self.cursor = False, self.backend.head(self.owner)
            self._arrived_since = self.cursor
        rows, cursor = self.backend.changes(self.owner, self.cursor)
        known, self._generation = self._generation, self.backend.generation
        if self.cursor and (cursor < self.cursor or known != self._generation):  # as after a restore or a failover
            self.clear()
            self.refresh()
            return
        self.apply(rows, cursor)
        self._refreshed = time.time()

    @property
    def is_empty(self) -> bool:
        return self.resident and not self._rows

    @property
    def large(self) -> bool:
        return not self.resident or len(self._rows) > (self.max_rows or len(self._rows))

    @property
    def size(self) -> int:
        """Estimates the bytes that it holds, its views included."""
        return _EMPTY_BYTES + self._row_bytes + self._views.size

    def apply(self, rows: Iterable[Row], cursor: int) -> None:
        """Takes in committed rows, and passes them to the derived views."""
        try:
            for row in rows:
                thread = (row if row.type else self._rows.get(row.id, row)).thread
                self._keep(row)
                if not self.resident:
                    self._arrived.pop(row.id, None)
                    self._arrived[row.id] = row
                self._views.apply(row, thread)
                self._deletions += not row.type
            self.cursor = cursor
        except BaseException:
            self.clear()
            raise

    def get(self, id: str, thread: str = "", lookup: str = "") -> Row | None:
        """Returns a row, or None. Naming the thread or the lookup that it would have can spare a request."""
        if id not in self._rows and self._fetched.isdisjoint((("thread", thread), ("lookup", lookup))):
            self.fetch([id])
        return self._rows.get(id)

    def get_many(self, ids: Sequence[str]) -> list[Row]:
        """Returns the rows with these ids, skipping any that do not exist."""
        self.fetch(ids)
        return [self._rows[id] for id in ids if id in self._rows]

    def peek(self, id: str) -> Row | None:
        """Returns the row if it is in memory, without fetching it."""
        return self._rows.get(id)

    def fetch(self, ids: Sequence[str]) -> None:
        """Brings rows into memory with one request, ahead of many calls to `get`."""
        if not self.resident and (missing := [id for id in ids if self._is_unknown(id)]):
            known = self.shortcut.rows_with_ids(missing) if self.shortcut else {}
            self.hold(known.values())
            for page in pages([id for id in missing if id not in known]):
                self._load(Where(owner=self.owner, ids=page))
            # A row that is written later arrives with the changes.
            self._fetched.update(("id", id) for id in missing if id not in self._rows)

    def fetch_threads(self, threads: Iterable[str]) -> None:
        """Brings whole threads into memory with one request, ahead of many calls to `in_thread`."""
        if not self.resident:
            for page in pages([thread for thread in set(threads) if ("thread", thread) not in self._fetched]):
                self._load(Where(owner=self.owner, threads=page))
                self._fetched.update(("thread", thread) for thread in page)

    def newest(self, type: str, count: int | None, keep: Callable[[list[Row]], Iterable[Row]]) -> list[Row]:
        """Returns the latest rows of a type that `keep` lets through, reading further back only as it must."""
        reach = count and 2 * count
        while True:
            kept = list(keep(rows := self.latest(type, reach)))
            if not reach or len(rows) < reach or len(kept) >= (count or 0):
                return kept[:count]
            reach *= 8

    def note_new(self, id: str, thread: str = "") -> None:
        """Notes that an id, and perhaps a thread, has just been made up, so that no request need ask for its rows."""
        if not self.resident:
            self._fetched.update((("id", id), ("lookup", id), *[("thread", thread)] * bool(thread)))

    def hold(self, rows: Iterable[Row]) -> None:
        """Keeps current rows that were read elsewhere, so that `get` need not fetch them."""
        for row in rows:
            if row.id not in self._rows:
                self._keep(row)

    def latest(self, type: str, count: int | None, label: str | None = None) -> list[Row]:
        """Returns the rows of a type with the latest times, the latest first."""
        where = Where(owner=self.owner, types=[type], label=label, latest=count)
        if self.resident or ("type", type) in self._fetched:
            held = self._groups.get(("type", type), {}).values()
            rows = where.last_of([row for row in held if label is None or row.has(label)])
        else:
            rows = self.backend.select(where)
        return sorted(rows, key=lambda row: (row.at, row.seq), reverse=True)

    def of_type(self, type: str) -> list[Row]:
        return self._group("type", type, Where(owner=self.owner, types=[type]))

    def in_thread(self, thread: str) -> list[Row]:
        return self._group("thread", thread, Where(owner=self.owner, thread=thread))

    def always(self) -> list[Row]:
        """Returns the rows that every context shows."""
        return self._group("label", Label.ALWAYS, Where(owner=self.owner, label=Label.ALWAYS))

    def pending(self) -> list[Row]:
        """Returns the rows that have yet to be indexed, in the order of writing."""
        return self._group("model", PENDING, Where(owner=self.owner, model=PENDING))

    def written_after(self, seq: int, types: Sequence[str], label: str | None = None) -> list[Row]:
        """Returns the rows of these types that were written after a change, in the order of writing."""
        if not self.resident and seq < self._arrived_since:
            return self.backend.select(Where(owner=self.owner, types=types, after_seq=seq, label=label))
        later = takewhile(
            lambda row: row.seq > seq, reversed((self._rows if self.resident else self._arrived).values())
        )
        return [row for row in later if row.type in types and (label is None or row.has(label))][::-1]

    def few_written_after(self, seq: int, types: Sequence[str], label: str, most: float) -> list[Row] | None:
        """Returns what `written_after` does, or None, without fetching them, if that is more than `most` rows."""
        if not self.resident and seq < self._arrived_since and most < math.inf:
            where = Where(owner=self.owner, types=types, after_seq=seq, label=label)
            return None if self.backend.count(where) > most else self.backend.select(where)
        rows = self.written_after(seq, types, label)
        return None if len(rows) > most else rows

    def labelled(self, label: str) -> list[Row]:
        if not self.resident:
            return self.backend.select(Where(owner=self.owner, label=label))
        return [row for row in self._rows.values() if row.has(label)]

    def find(self, *lookups: str) -> list[Row]:
        """Returns the rows that have any of these lookup keys."""
        if not self.resident and (missing := [key for key in lookups if ("lookup", key) not in self._fetched]):
            if self.shortcut and (ids := self.shortcut.ids_with_lookups(missing)) is not None:
                self.fetch(ids)
            else:
                for page in pages(missing):
                    self._load(Where(owner=self.owner, lookups=page))
            self._fetched.update(("lookup", key) for key in missing)
        return [row for key in lookups for row in self._members("lookup", key)]

    def rows(self) -> list[Row]:
        """Returns the rows in memory, in the order of writing. A resident partition has all of its rows there."""
        return list(self._rows.values())

    def ids(self) -> list[str]:
        return list(self._rows) if self.resident else self.backend.keys(Where(owner=self.owner)).get(self.owner, [])

    def count(self, type: str, label: str | None = None) -> int:
        """Counts the rows of a type. With a label, rows that have expired are left out."""
        if not self.resident:
            return self.backend.count(Where(owner=self.owner, types=[type], label=label))
        rows, now = self._groups.get(("type", type), {}).values(), time.time()
        return len(rows) if label is None else sum(row.has(label) and row.due > now for row in rows)

    def count_not_embedded_by(self, model: str) -> int:
        """Counts the indexed rows that have no vectors from this model."""
        if not self.resident:
            return max(self.backend.count(Where(owner=self.owner, not_embedded_by=model)) - len(self.pending()), 0)
        return sum(bool(row.cuts) and row.model not in (model, PENDING) for row in self._rows.values())

    def view(
        self, name: str, make: Callable[[], V], thread: str = "", seed: Callable[[], Iterable[Row]] | None = None
    ) -> V:
        """Returns the view called `name`, of one thread's rows or of all. It is built on first use."""
        return self._views.get(
            name, thread, make, seed or (lambda: self.in_thread(thread) if thread else self._rows.values())
        )

    def drop_view(self, name: str) -> None:
        """Has a view of all rows built afresh when it is next used."""
        self._views.drop(name)

    def _group(self, column: str, value: str, where: Where) -> list[Row]:
        if not self.resident and (column, value) not in self._fetched:
            self._load(where)
            self._fetched.add((column, value))
        return self._members(column, value)

    def _members(self, column: str, value: str) -> list[Row]:
        rows = list(self._groups.get((column, value), {}).values())
        return rows if self.resident else sorted(rows, key=lambda row: row.seq)

    def _is_unknown(self, id: str) -> bool:
        return id not in self._rows and id.isalnum() and ("id", id) not in self._fetched

    def _load(self, where: Where) -> None:
        for row in self.backend.select(where):
            self._keep(row)

    def _keep(self, row: Row) -> None:
        if row.id in self._rows:
            self._drop(row.id)
        if row.type:
            self._rows[row.id] = row
            self._row_bytes += bytes_of(row)
            for group in _groups_of(row):
                self._groups.setdefault(group, {})[row.id] = row
            if not self.resident:
                self._loose.add(row.id)

    def _drop(self, id: str) -> None:
        self._row_bytes -= bytes_of(row := self._rows.pop(id))
        for group in _groups_of(row):
            del self._groups[group][id]
            if not self._groups[group]:
                del self._groups[group]

    def _make_room(self) -> None:
        """Lets go of what has gone unused the longest, and of all that it can if it takes more than it may."""
        if not self.max_rows:
            return
        is_over = self.size > max(self._max_bytes, self._shed_at + _SHED_AGAIN_AFTER)
        self._views.close_threads(_FEW_THREADS if is_over else _MOST_THREADS)
        if not self.resident and (is_over or len(self._loose) + len(self._fetched) > _MOST_LOOSE):
            self._drop_loose()
        if is_over:
            self._views.shed()
            self._shed_at = self.size
            if self.resident and self.size > self._max_bytes:
                self.max_rows = max(len(self._rows) // 2, 1)
                self._end_residence()

    def _end_residence(self) -> None:
        """Goes over to fetching rows. The open threads stay, since a long one would take seconds to read again."""
        self._views.keep_only_threads()
        self._fetched = {("thread", thread) for thread in self._views.open_threads()}
        self._loose = set(self._rows)
        self._arrived_since, self._deletions, self._shed_at = self.cursor, 0, 0
        self.resident = False
        self._drop_loose()

    def _drop_loose(self) -> None:
        """Drops every row but those of the open threads, and of the types and labels that were fetched whole."""
        closed = {each for each in self._fetched if each[0] == "thread" and not self._views.is_open(each[1])}
        self._fetched = {each for each in self._fetched - closed if each[0] not in ("id", "lookup")}
        for id in self._loose.union(*(self._groups.get(group, ()) for group in closed)):
            if (row := self._rows.get(id)) and self._fetched.isdisjoint(_groups_of(row)):
                self._drop(id)
        self._loose = set()
        for id in list(self._arrived)[: -_MOST_LOOSE // 4]:
            self._arrived_since = self._arrived.pop(id).seq

    def clear(self) -> None:
        """Forgets all that is held. Rows and views that were left half changed, as by Ctrl-C, are then read afresh."""
        self.cursor = 0
        self.resident = True
        self.shortcut: Shortcut | None = None
        self._deletions = self._arrived_since = self._row_bytes = self._shed_at = 0
        self._arrived: dict[str, Row] = {}
        """In a partition that is not resident, the latest changes."""
        self._loose = set()
        self._refreshed = time.time()
        self._rows: dict[str, Row] = {}
        self._groups: dict[tuple[str, str], dict[str, Row]] = {}
        self._fetched = set()
        self._views = Views()


def _groups_of(row: Row) -> list[tuple[str, str]]:
    groups = [("type", row.type)]
    if row.thread:
        groups.append(("thread", row.thread))
    if row.lookup:
        groups.append(("lookup", row.lookup))
    if row.model == PENDING:
        groups.append(("model", PENDING))
    if Label.ALWAYS in row.labels and row.has(Label.ALWAYS):
        groups.append(("label", Label.ALWAYS))
    return groups


def bytes_of(row: Row) -> int:
    """Estimates the memory that a row takes."""
    # One character beyond Latin-1 makes Python store a whole text in wider ones.
    return _BYTES_PER_ROW + sys.getsizeof(row.body) + len(row.blob) + len(row.terms) + len(row.vectors)
