"""The narrow interface between the store and where its rows live."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from retentive.errors import FormatVersionError
from retentive.store.rows import Row, Where

FORMAT_VERSION = 1
START = 1
"""The cursor of a partition that was read and had never been written."""


class Conflict(Exception):
    """Someone else wrote to the partition since it was read. Nothing was written."""


class Backend(Protocol):
    def select(self, where: Where, limit: int | None = None) -> list[Row]:
        """Rows in the order of writing. With `limit`, at least the newest that many."""

    def keys(self, where: Where) -> dict[str, list[str]]:
        """The ids of the rows that match, by owner."""

    def count(self, where: Where) -> int: ...

    def head(self, owner: str) -> int:
        """A cursor for the partition as it is now."""

    def changes(self, owner: str, since: int) -> tuple[list[Row], int]:
        """Whole batches written after the cursor `since`, tombstones included, and the next cursor."""

    def commit(self, owner: str, rows: Sequence[Row], after: int) -> list[Row]:
        """Writes all of `rows` or none, and raises `Conflict` unless the partition is still at `after`."""

    def exclusive(self) -> AbstractContextManager[object]:
        """Keeps other writers out until the next commit, where the backend is able to."""

    def maintain(self, *, wait: bool) -> bool:
        """Does the routine work that is due, and says whether none is left."""

    def scrub(self) -> None:
        """Removes every trace of deleted and overwritten rows from storage."""

    def disk_bytes(self) -> int: ...

    def suspended(self) -> AbstractContextManager[object]:
        """Closes every connection, and opens none while the block runs."""


def check_format(version: int, location: str) -> None:
    if version > FORMAT_VERSION:
        raise FormatVersionError(
            f"{location} has store format {version}, and this Retentive reads up to {FORMAT_VERSION}. "
            "Upgrade Retentive to open it. The store was not changed."
        )
