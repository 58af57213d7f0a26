"""The changes of one write, which are committed together or not at all."""

from array import array
from collections.abc import Iterable
from typing import Any, TypeVar

from retentive.storage.entry import Document, Entry
from retentive.storage.partition import Partition
from retentive.storage.rows import PENDING, Row
from retentive.storage.sanitizer import Sanitizer

E = TypeVar("E", bound=Entry)


class Batch:
    """The changes of one write to one partition, which are committed together or not at all."""

    def __init__(self, partition: Partition, sanitizer: Sanitizer) -> None:
        self.partition = partition
        """As it was before this batch."""
        self.rows: dict[str, Row] = {}
        self.documents: dict[str, Document] = {}
        """The text of rows that have yet to be indexed."""
        self.sanitizer = sanitizer.for_one_write()
        self.project: str | None = None
        """The isolated project that the write is made in, to which its new threads and traces belong."""
        self.only_derives = False
        """Whether it stores only what follows from other rows, as a process that only reads may."""

    def stored_form(self, entry: E) -> E:
        """Returns `entry` as it would be read back, with its secrets masked."""
        return entry.parse(entry.TYPE, self.sanitizer.serialize(entry))

    def put(self, entry: E, **columns: Any) -> E:
        """Adds or replaces the entry, and returns its stored form."""
        return self._put(entry, self.sanitizer.serialize(entry), columns)

    def update(self, entry: Entry) -> None:
        """Puts the entry, unless it is already stored as it is."""
        columns = entry.index_columns()
        old = self.get(columns["id"], columns.get("thread", ""), columns.get("lookup", ""))
        body = self.sanitizer.serialize(entry)
        if old is None or old.body != body:
            self._put(entry, body, {})

    def index_again(self, rows: Iterable[Row]) -> None:
        """Adds stored rows as they are, to be given new keywords and vectors."""
        for row in rows:
            if document := Entry.of(row).document():
                self.rows[row.id], self.documents[row.id] = row, document

    def leave_pending(self) -> None:
        """Marks the rows that have yet to be indexed, so that they can be committed as they are."""
        for id, document in self.documents.items():
            self.rows[id] = self.rows[id]._replace(cuts=array("i", (0, len(document.text))).tobytes(), model=PENDING)
        self.documents = {}

    def get(self, id: str, thread: str = "", lookup: str = "") -> Row | None:
        """Returns the row as it will be once this batch is committed."""
        row = self.rows.get(id) or self.partition.get(id, thread, lookup)
        return row if row and row.type else None

    def find(self, lookup: str) -> list[Row]:
        """Returns the rows that will have a lookup key once this batch is committed."""
        rows = {row.id: row for row in self.partition.find(lookup)} | self.rows
        return [row for row in rows.values() if row.lookup == lookup]

    def put_verbatim(self, row: Row) -> None:
        """Adds a row unmasked: a checkpoint's, whose bytes must come back exactly, or one that is already sanitised."""
        self.rows[row.id] = row

    def delete(self, *rows: Row) -> None:
        """Deletes rows, and those that have one of them as their `lookup`, such as versions and steps."""
        self.delete_ids(row.id for row in (*rows, *self.partition.find(*(row.id for row in rows))))

    def delete_ids(self, ids: Iterable[str]) -> None:
        """Deletes exactly the rows with these ids."""
        for id in ids:
            self.documents.pop(id, None)
            self.rows[id] = Row(self.partition.owner, id)

    def _put(self, entry: E, body: str, columns: dict[str, Any]) -> E:
        stored = entry.parse(entry.TYPE, body)
        row = Row(self.partition.owner, type=entry.TYPE, body=body, **stored.index_columns() | columns)
        self.documents.pop(row.id, None)
        if document := stored.document():
            old = self.partition.peek(row.id)
            if old and old.vectors and Entry.of(old).document() == document:
                row = row._replace(
                    terms=old.terms, traits=old.traits, cuts=old.cuts, vectors=old.vectors, model=old.model
                )
            else:
                self.documents[row.id] = document
        self.rows[row.id] = row
        return stored
