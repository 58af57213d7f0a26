"""Copying a live store into a new folder, which then opens as a store of its own."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from retentive.errors import InvalidInputError, StoreError
from retentive.storage.locations import locate, scheme_of
from retentive.storage.store import Store
from retentive.storage.urls import without_password

_SCRATCH = ".retentive-backup-"


def back_up(store: Store, destination: str) -> str:
    """Copies the store to a new folder, and returns its path. The folder appears whole or not at all."""
    if scheme_of(location := locate(destination)):
        raise InvalidInputError(
            f"A backup goes to a folder, not {without_password(location)}. Copy the folder there afterwards."
        )
    folder = Path(location)
    if not scheme_of(store.location) and folder.resolve().is_relative_to(Path(store.location).resolve()):
        raise InvalidInputError(f"{folder} is inside the store. Back up to a folder outside it.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InvalidInputError(f"{folder} already exists, and a backup overwrites nothing. Name a new folder.")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(folder.parent)
        with (
            tempfile.TemporaryDirectory(dir=folder.parent, prefix=_SCRATCH) as scratch,
            FileLock(Path(scratch, "lock")),
        ):
            draft = Path(scratch, "draft")
            draft.mkdir(0o700)
            store.housekeeping.copy_to(draft)
            if folder.exists():
                folder.rmdir()
            draft.rename(folder)
    except OSError as error:
        raise StoreError(f"Could not write {folder}: {error}. Name a writable place with free space.") from error
    return location


def _remove_abandoned(parent: Path) -> None:
    """Removes the drafts that killed backups left. A running one takes its lock before it makes its draft."""
    for scratch in parent.glob(f"{_SCRATCH}*"):
        with suppress(OSError):  # it is still running, or is another account's
            if (scratch / "draft").exists():
                with FileLock(scratch / "lock", timeout=0):
                    shutil.rmtree(scratch / "draft")
                shutil.rmtree(scratch)
