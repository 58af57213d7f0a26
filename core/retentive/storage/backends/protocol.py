"""What a back end provides: rows, housekeeping, and tables for searching large partitions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from retentive.storage.rows import Row, Where

START = 1
"""The cursor of a partition that was read and had never been written."""

Blobs = list[tuple[int, bytes]]
"""Each with its key."""


class Conflict(Exception):
    """Raised when someone else wrote to the partition since it was read. Nothing was written."""


class Busy(Conflict):
    """Raised when another process holds the lock that a write needs. Nothing was written."""

    def __init__(self, what: object, seconds: float) -> None:
        super().__init__(f"Another process has held {what} for {seconds:.0f} seconds. Find it, then try again.")
        self.seconds = seconds


class Backend(Protocol):
    """The part of a back end that reads and writes rows. These methods alone serve every request of an application."""

    generation: object
    """Changes when the data may have gone back to an earlier state, so that no cursor from before can be trusted."""

    commits_quickly: bool
    """Whether a commit costs less than an embedding, so that it pays to store a row first and index it later."""

    def select(self, where: Where) -> list[Row]:
        """Returns the rows that match, in the order of writing."""

    def keys(self, where: Where) -> dict[str, list[str]]:
        """Returns the ids of the rows that match, by owner and in the order of writing."""

    def count(self, where: Where) -> int:
        """Counts the rows that match."""

    def head(self, owner: str) -> int:
        """Returns a cursor for the partition as it is now."""

    def changes(self, owner: str, since: int) -> tuple[list[Row], int]:
        """Returns the whole batches written after the cursor `since`, tombstones included, and the next cursor."""

    def commit(self, owner: str, rows: Sequence[Row], after: int) -> list[Row]:
        """Writes all of `rows` or none, and raises `Conflict` unless the partition is still at `after`."""

    def exclusive(self, owner: str) -> AbstractContextManager[object]:
        """Keeps other writers out of the partition while the block runs, where the back end is able to."""


class Housekeeping(Protocol):
    """The part of a back end that looks after the files or the database behind a `Backend`."""

    format: int

    def set_format(self, version: int) -> None:
        """Records that every row has this format."""

    def maintain(self, *, wait: bool) -> bool:
        """Does the routine work that is due, and tells whether none is left."""

    def purge_files(self, *, urgent: bool) -> None:
        """Purges deleted and overwritten rows from the files. Unless `urgent`, the last files may go a bit later."""

    def copy_to(self, folder: Path) -> None:
        """Makes the empty folder a local store that holds every acknowledged write, and no part of a batch."""

    def problems(self) -> list[str]:
        """Says what is wrong with the files, each with its remedy."""

    def disk_bytes(self) -> int:
        """Returns the space that the whole store takes."""

    def suspended(self) -> AbstractContextManager[object]:
        """Closes every connection, and opens none while the block runs."""


class SearchTable(Protocol):
    """Blobs by key, from which one large partition is searched. It is built once and never changed."""

    name: str
    keeps_copies: bool
    """Whether scattered rows are so slow to read from the back end that the table should hold copies of them."""

    def open(self) -> bool:
        """Tells whether the table exists."""

    def build(self, parts: Iterable[Blobs]) -> None:
        """Stores the blobs. Several may have one key."""

    def read(self, keys: Sequence[int]) -> Blobs:
        """Returns every blob that has one of these keys, in any order."""

    def drop(self) -> None:
        """Deletes the table, if it exists."""


class SearchTables(Protocol):
    """The part of a back end that keeps a store's search tables."""

    lock_reaches_all: bool
    """Whether `locked` holds back every other process that uses the store."""

    def search_table(self, name: str) -> SearchTable:
        """Returns the table of this name, which need not exist yet."""

    def search_table_names(self) -> list[str]:
        """Lists the tables that exist, finished or not."""

    def stream(self, where: Where) -> Iterator[list[Row]]:
        """Yields pages of rows as of one moment, in any order, to build a table from. Call it while `locked`."""

    def locked(self) -> AbstractContextManager[object]:
        """Keeps others' upkeep out. Reads and writes go on."""


class FullBackend(Backend, Housekeeping, SearchTables, Protocol):
    """A whole back end, as opening a location returns it. The store hands each part to the code that needs it."""
