"""What a back end provides: rows, housekeeping, and tables for searching large partitions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from retentive.storage.filters import Filter
from retentive.storage.rows import Row, Where

START = 1
"""The cursor of a partition that was read and had never been written."""

Found = dict[str, Row | None]
"""Rows by id. The value is None where a search table has no copy of the row."""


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
    """Vector and keyword indexes over one large partition as of one moment. It is built once and never changed."""

    name: str

    def open(self) -> bool:
        """Tells whether the table exists."""

    def build(self, pages: Iterable[Sequence[Row]], model: str) -> None:
        """Indexes the rows, with those of their vectors that `model` made."""

    def drop(self) -> None:
        """Deletes the table, if it exists."""

    def size(self) -> int:
        """Counts the passages."""

    def frequencies(self) -> dict[str, int]:
        """Returns how many passages hold each of the commoner terms."""

    def sample(self, count: int) -> Found:
        """Returns rows spread evenly over the table."""

    def nearest(self, vector: NDArray[np.float32], count: int, wanted: Filter | None, share: float) -> Found:
        """Finds the rows closest to a vector. `share` is how much of the table the filter admits."""

    def matching(self, terms: Sequence[str], count: int, wanted: Filter | None) -> Found:
        """Finds the rows that best match the keywords."""

    def first(self, count: int, wanted: Filter) -> Found:
        """Returns the first rows that the filter admits."""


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
