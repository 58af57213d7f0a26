"""Noticing that a store's folder was replaced, or copied, while it was open."""

import warnings
from contextlib import suppress
from pathlib import Path

from retentive.errors import RetentiveWarning, StoreError


class FolderIdentity:
    """Tells a folder from its copies by the inode of its journal."""

    def __init__(self, journal: Path) -> None:
        """Call it before connecting to the journal, and `settle` once that exists."""
        self._journal, self._inode = journal, 0
        self._was_in_use = Path(f"{journal}-wal").exists()  # SQLite removes it when the last connection closes

    def settle(self) -> None:
        """Takes the folder as it is now for the store, with a warning if it is a copy of one that was in use."""
        self._inode, record, recorded = self._journal.stat().st_ino, self._journal.with_suffix(".inode"), ""
        with suppress(OSError):
            recorded = record.read_text()
        if recorded != str(self._inode):
            with suppress(OSError):  # the folder may be read-only
                record.write_text(str(self._inode))
            if recorded and self._was_in_use:
                warnings.warn(
                    f"{self._journal.parent} is a copy of a store that was open, or had not been closed. If it was "
                    "open, writes may be missing: run `retentive doctor`, and copy with `retentive backup` instead.",
                    RetentiveWarning,
                    stacklevel=2,
                )

    def require_same(self) -> None:
        """Raises `StoreError` if the path has come to lead elsewhere. SQLite would go on writing to the old file."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if not self._inode or self._journal.stat().st_ino == self._inode:
                return
        raise self.replaced()

    def replaced(self) -> StoreError:
        return StoreError(
            f"{self._journal.parent} was moved, deleted or replaced while it was open. Put it back, or open a new "
            "Memory; and stop every process before you restore a backup."
        )
