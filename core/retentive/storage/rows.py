"""The one shape that everything is stored in, and the one way to ask for it."""

import heapq
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from retentive.storage.labels import Label

NEVER = 1e18
TOMBSTONE_SECONDS = 24 * 3600
"""How long a deletion stays in the change feed. A cache that slept for half of this reloads."""

HEAD = "head"
"""The id of the typeless row that holds a partition's latest `seq` where there is no journal."""

PENDING = "pending"
"""The `model` of a searchable row that is stored, and has yet to be given its keywords and vectors."""

MEMORIES, CHECKPOINTS = TABLES = ("memories", "checkpoints")
_PAGE = 1000


class Row(NamedTuple):
    """The form in which everything is stored.

    Owners, ids, threads and lookups are hashes, because Lance writes predicates to disk.
    """

    owner: str
    """The partition. Its first letter names the table."""
    id: str
    type: str = ""
    """Empty for a tombstone."""
    thread: str = ""
    lookup: str = ""
    """A second way to find the row, such as the hash of a key, or the id of the row that it is part of."""
    parent: str = ""
    labels: str = ""
    """What a search can filter on, separated by spaces."""
    at: float = 0.0
    due: float = NEVER
    """When upkeep should look at the row: a record expires, or a thread has gone idle."""
    discovered: int = 0
    body: str = ""
    blob: bytes = b""
    terms: str = ""
    """Keywords, a line for each passage."""
    traits: int = 0
    cuts: bytes = b""
    """Where each passage starts and ends, as int32 pairs. Empty when the row is not searchable."""
    vectors: bytes = b""
    """A float16 vector for each of the first passages."""
    model: str = ""
    """The embedder that made the vectors, and their length: "hash/384". Or else `PENDING`."""
    seq: int = 0
    """Rises with every change to the partition, and stays close to the clock in microseconds."""

    @property
    def size(self) -> int:
        return len(self.body) + len(self.blob) + len(self.terms) + len(self.vectors)

    @property
    def is_message(self) -> bool:
        return bool(self.label_after(Label.ROLE))

    @property
    def has_several_passages(self) -> bool:
        """Tells whether the text is so long that it is searched in parts."""
        return len(self.cuts) > 8

    def passage_span(self, passage: int) -> tuple[int, int]:
        """Returns where a passage starts and ends in the row's text."""
        cuts = memoryview(self.cuts).cast("i")
        return cuts[2 * passage], cuts[2 * passage + 1]

    def has(self, label: str) -> bool:
        """Tells whether the row carries exactly this label."""
        return f" {label} " in f" {self.labels} "

    def label_after(self, prefix: str) -> str:
        """Returns the rest of the label that starts with `prefix`, or "" if there is none."""
        return f" {self.labels}".partition(f" {prefix}")[2].partition(" ")[0]


@dataclass(frozen=True, slots=True, kw_only=True)
class Where:
    """A selection of the rows that meet every condition given."""

    table: str = MEMORIES
    owner: str | None = None
    ids: Sequence[str] | None = None
    types: Sequence[str] | None = None
    thread: str | None = None
    threads: Sequence[str] | None = None
    lookups: Sequence[str] | None = None
    parents: Sequence[str] | None = None
    label: str | None = None
    after_seq: int | None = None
    model: str | None = None
    not_embedded_by: str | None = None
    due_by: float | None = None
    older_than: float | None = None
    not_before: float | None = None
    tombstones: bool = False
    latest: int | None = None
    """For `select`: only this many, of those with the latest `at`. A `count` may stop there."""

    @property
    def source(self) -> str:
        """Returns the name of the table to read."""
        return table_of(self.owner) if self.owner else self.table

    @property
    def choices(self) -> dict[str, Sequence[str] | None]:
        """Gives, by column, the values of which a row must have one."""
        return {
            "id": self.ids,
            "type": self.types,
            "thread": self.threads,
            "lookup": self.lookups,
            "parent": self.parents,
        }

    def last_of(self, rows: list[Row]) -> list[Row]:
        """Applies `latest` to rows that match, and returns them in the order of writing."""
        if self.latest is not None:
            rows = heapq.nlargest(self.latest, rows, key=lambda row: (row.at, row.seq))
        return sorted(rows, key=lambda row: row.seq)

    def sql(self) -> str:
        """Returns a predicate that SQLite and Lance read alike."""
        clauses = [] if self.tombstones else ["type != ''"]
        for column, value in (("owner", self.owner), ("thread", self.thread), ("model", self.model)):
            if value is not None:
                clauses.append(f"{column} = {quoted(value)}")
        for column, values in self.choices.items():
            if values is not None:
                clauses.append(f"{column} IN ({', '.join(map(quoted, values))})" if values else "seq < 0")
        if self.label is not None:
            clauses.append(has_label(self.label))
        if self.not_embedded_by is not None:
            clauses.append(f"cuts != X'' AND model != {quoted(self.not_embedded_by)}")
        bounds = {"seq >": self.after_seq, "due <=": self.due_by, "at <": self.older_than, "at >=": self.not_before}
        clauses += [f"{test} {bound!r}" for test, bound in bounds.items() if bound is not None]
        return " AND ".join(clauses) or "seq >= 0"


def quoted(text: str) -> str:
    """Quotes a text as an SQL string."""
    return "'" + text.replace("'", "''") + "'"


def has_label(label: str) -> str:
    """Returns an SQL test for exactly this label."""
    return f"instr(' ' || labels || ' ', {quoted(f' {label} ')}) > 0"


def table_of(owner: str) -> str:
    """Returns the name of the table that holds a partition."""
    return CHECKPOINTS if owner[0] == CHECKPOINTS[0] else MEMORIES


def by_owner(keys: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Groups ids by their owner."""
    grouped: dict[str, list[str]] = {}
    for owner, id in keys:
        grouped.setdefault(owner, []).append(id)
    return grouped


def dimension_of(model: str) -> int:
    """Returns the length of the vectors that a row's `model` stands for: 0 if there are none."""
    return int(model.partition("/")[2] or 0)


def pages(ids: Sequence[str], size: int = _PAGE) -> Iterator[list[str]]:
    """Splits ids into lists that are short enough for one request."""
    return (list(ids[start : start + size]) for start in range(0, len(ids), size))


def sequenced(rows: Iterable[Row], after: int) -> list[Row]:
    """Numbers rows in order, starting after `after` and no earlier than the clock in microseconds."""
    first = max(after + 1, time.time_ns() // 1000)
    return [Row(*row[:-1], seq) for seq, row in enumerate(rows, first)]
