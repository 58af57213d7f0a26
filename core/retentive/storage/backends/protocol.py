"""The narrow interface between the store and where its rows live."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from retentive.storage.rows import Row, Where

if TYPE_CHECKING:
    from retentive.storage.backends.search_table import SearchTable

START = 1
"""The cursor of a partition that was read and had never been written."""


class Conflict(Exception):
    """Someone else wrote to the partition since it was read. Nothing was written."""


class Backend(Protocol):
    format: int

    def set_format(self, version: int) -> None: ...

    def select(self, where: Where) -> list[Row]:
        """Rows in the order of writing."""

    def stream(self, where: Where) -> Iterator[list[Row]]:
        """Pages of rows as of one moment, in any order. Call it while `locked`."""

    def keys(self, where: Where) -> dict[str, list[str]]:
        """The ids of the rows that match, by owner and in the order of writing."""

    def count(self, where: Where) -> int: ...

    def head(self, owner: str) -> int:
        """A cursor for the partition as it is now."""

    def changes(self, owner: str, since: int) -> tuple[list[Row], int]:
        """Whole batches written after the cursor `since`, tombstones included, and the next cursor."""

    def commit(self, owner: str, rows: Sequence[Row], after: int) -> list[Row]:
        """Writes all of `rows` or none, and raises `Conflict` unless the partition is still at `after`."""

    def exclusive(self) -> AbstractContextManager[object]:
        """Keeps other writers out until the next commit, where the backend is able to."""

    def locked(self) -> AbstractContextManager[object]:
        """Keeps others' maintenance out, as far as the backend is able to. Reads and writes go on."""

    def search_table(self, name: str) -> "SearchTable": ...

    def search_tables(self) -> list[str]: ...

    def maintain(self, *, wait: bool) -> bool:
        """Does the routine work that is due, and says whether none is left."""

    def purge_files(self, *, urgent: bool) -> None:
        """Removes every trace of deleted and overwritten rows. Unless `urgent`, the last files may go a bit later."""

    def copy_to(self, folder: Path) -> None:
        """Makes the empty folder a local store that holds every acknowledged write, and no part of a batch."""

    def problems(self) -> list[str]:
        """What is wrong with the files, each with its remedy."""

    def disk_bytes(self) -> int: ...

    def suspended(self) -> AbstractContextManager[object]:
        """Closes every connection, and opens none while the block runs."""
