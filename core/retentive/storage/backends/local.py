"""The back end for a local disk: the journal laid over Lance."""

import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from retentive.errors import StoreError
from retentive.locks import Level, Lock
from retentive.storage.backends.allocator import release_freed_memory
from retentive.storage.backends.folder_identity import FolderIdentity
from retentive.storage.backends.journal import Journal
from retentive.storage.backends.lance import NO_VERSIONS
from retentive.storage.backends.protocol import START
from retentive.storage.backends.row_table import RowTable
from retentive.storage.backends.search_file import SearchFile
from retentive.storage.rows import TABLES, Row, Where, by_owner, table_of
from retentive.storage.versions import check_format, current_format

MARKER = "retentive.json"
_FLUSH_ROWS, _FLUSH_BYTES = 10_000, 4_000_000
"""Lance copies a write several times over, and the allocator keeps that memory."""
_APPENDED_FROM_ROWS = 500
"""For so many, it pays to ask whether all are new: an append takes far less memory than an upsert."""
_SHRINK_SECONDS = 60
_SPARE_FRAGMENTS = 24
_SYNCED = {"local_fsync": "true"}
"""The journal is trimmed after a flush, so Lance must have reached the disk by then."""


class LocalBackend:
    """The back end for a local folder.

    Reads take the journal first and Lance second, so a row that is flushed in between is never missed.
    Everything that writes to Lance holds one file lock. Reads and journal writes never take it.
    """

    lock_reaches_all = commits_quickly = True
    generation: object = None

    def __init__(self, location: str, /, *, options: Mapping[str, str], sync_each_write: bool) -> None:
        self.folder = folder = Path(location)
        self._upkeep = Lock(Level.UPKEEP)
        self.journal = Journal(folder / "journal.sqlite", sync_each_write=sync_each_write)
        self._tables = {name: RowTable(str(folder), name, _SYNCED) for name in TABLES}
        with self._file_errors():
            self._identity = FolderIdentity(self.journal.path)
            self._prepare()
            self._identity.settle()
            self.format = _read_format(folder / MARKER)

    @staticmethod
    def exists(location: str, /) -> bool:
        return Path(location, MARKER).exists()

    def set_format(self, version: int) -> None:
        with self.locked():
            self._flush()  # the journal may not be synced, and the marker must not reach the disk before the rows
            _write_format(self.folder / MARKER, version)
        self.format = version

    def select(self, where: Where) -> list[Row]:
        pending, hidden = self.journal.select(where)
        table = self._existing(where.source)
        wider = where if where.latest is None else replace(where, latest=where.latest + len(hidden))
        stored = table.select(wider) if table else []
        return where.last_of([row for row in stored if row[:2] not in hidden] + pending)

    def stream(self, where: Where) -> Iterator[list[Row]]:
        pending, hidden = self.journal.select(where)
        table = self._existing(where.source)
        for page in table.stream(where) if table else ():
            yield [row for row in page if row[:2] not in hidden]
        yield pending

    def keys(self, where: Where) -> dict[str, list[str]]:
        pending, hidden = self.journal.select(where)
        table = self._existing(where.source)
        stored = table.keys(where) if table else []
        pending.sort(key=lambda row: row.seq)
        return by_owner([key for key in stored if key not in hidden] + [row[:2] for row in pending])

    def count(self, where: Where) -> int:
        pending, hidden = self.journal.select(where)
        table = self._existing(where.source)
        if table is None:
            return len(pending)
        overlap = table.count(replace(where, ids=[id for _, id in hidden])) if hidden else 0
        return table.count(where) - overlap + len(pending)

    def head(self, owner: str) -> int:
        self._identity.require_same()
        return self.journal.head(owner).seq

    def changes(self, owner: str, since: int) -> tuple[list[Row], int]:
        if since == self.head(owner):
            return [], since
        head, pending = self.journal.since(owner, since)
        if head.seq < since:  # its files were overwritten with older ones
            raise self._identity.replaced()
        table = self._existing(table_of(owner)) if since < head.flushed else None
        if table is None:
            if since < head.flushed > START:
                raise StoreError(self._missing_table(owner))
            return pending, head.seq
        stored = table.select(Where(owner=owner, after_seq=since, tombstones=True))
        rows = sorted(stored + pending, key=lambda row: row.seq)
        if head.seq > START and stored and stored[-1].seq > head.seq:
            # A flush overtook this read and may have delivered part of a later batch.
            later, cursor = self.changes(owner, head.seq)
            return rows + later, cursor
        return rows, head.seq

    def commit(self, owner: str, rows: Sequence[Row], after: int) -> list[Row]:
        self._identity.require_same()
        return self.journal.commit(owner, rows, after)

    def exclusive(self, owner: str) -> AbstractContextManager[object]:
        self._identity.require_same()
        return self.journal.exclusive(owner)

    def search_table(self, name: str) -> SearchFile:
        return SearchFile(self.folder / "search", name)

    def search_table_names(self) -> list[str]:
        return sorted({path.stem for path in self.folder.glob("search/*")})

    def maintain(self, *, wait: bool) -> bool:
        if not self.journal.backlog():
            return True
        try:
            with self.locked(wait=wait):
                for table in (flushed := self._flush()):
                    if table.needs_merging(_SPARE_FRAGMENTS):
                        table.merge_files(keep=NO_VERSIONS)
                        table.release()  # its cache would keep the pages of the indexes that were replaced
                self.journal.shrink()
                if flushed:
                    release_freed_memory()
        except Timeout:
            return False
        return not self.journal.backlog()

    def purge_files(self, *, urgent: bool) -> None:
        with self.locked():
            self._flush()
            for table in filter(None, map(self._existing, TABLES)):
                table.purge_files(NO_VERSIONS, sole_writer=True)
                time.sleep(0.01)
                table.purge_files(NO_VERSIONS, sole_writer=True)  # the version before the rewrite was too young to go
                if len(table.versions()) > 1:
                    self._purge_future_versions(table)
            for pattern in ("*.lance/**/.tmp*", "*.lance/**/*#*"):
                for unfinished in filter(Path.is_file, self.folder.glob(pattern)):
                    unfinished.unlink()
            deadline = time.monotonic() + _SHRINK_SECONDS
            while not self.journal.shrink():
                if time.monotonic() > deadline:
                    raise StoreError(
                        f"Another program keeps reading {self.journal.path}, so deleted text is still in its log. "
                        "Close that program; the erasure finishes when the store is next opened."
                    )
                time.sleep(0.01)

    def copy_to(self, folder: Path) -> None:
        """Copies the store into a folder. The lock keeps Lance still, and the journal is copied as of one moment."""
        with self.locked():
            self.journal.copy_to(folder / self.journal.path.name)
            for name in filter(self._existing, TABLES):
                shutil.copytree(self.folder / f"{name}.lance", folder / f"{name}.lance")
            shutil.copy(self.folder / MARKER, folder)

    def fill(self, tables: Mapping[str, Iterable[Sequence[Row]]]) -> None:
        """Copies another back end's tables into this new store, and closes it."""
        with self.suspended():  # nobody else knows of it yet, so it needs no lock
            pass
        for name, pages in tables.items():
            self._create(name)
            for page in filter(None, pages):
                self._tables[name].append(page)

    def problems(self) -> list[str]:
        self.journal.check()
        problems = []
        if os.name == "posix" and self.folder.stat().st_mode & 0o007:
            problems.append(f"Every account on this machine can look into {self.folder}. Run chmod 700 on it.")
        if shutil.disk_usage(self.folder).free < self.disk_bytes():
            problems.append("The disk has less free space than the store takes, and erasure may need that much.")
        for owner in self.journal.flushed_owners():
            if self._existing(table_of(owner)) is None:
                return [*problems, self._missing_table(owner)]
        return problems

    def disk_bytes(self) -> int:
        total = 0
        for path in self.folder.rglob("*"):
            with suppress(FileNotFoundError):  # a file merge may be removing it
                total += path.stat().st_size if path.is_file() else 0
        return total

    @contextmanager
    def suspended(self) -> Iterator[None]:
        with self.journal.closed():
            for table in self._tables.values():
                table.release()
            yield

    @contextmanager
    def locked(self, *, wait: bool = True) -> Iterator[None]:
        self._identity.require_same()
        path = self.folder / "upkeep.lock"
        with self._upkeep if wait else self._upkeep.if_free() as taken:
            if taken is False:
                raise Timeout(str(path))
            with self._file_errors(), FileLock(path, timeout=-1 if wait else 0):
                yield

    def _purge_future_versions(self, table: RowTable) -> None:
        """Purges what Lance spares because it was written before the clock went back, and so looks too young."""
        root, latest = self.folder / f"{table.name}.lance", max(table.versions())
        # Lance has two schemes for naming a version's manifest.
        kept = {root / "_versions" / name for name in (f"{latest}.manifest", f"{2**64 - 1 - latest:020}.manifest")}
        if not any(path.exists() for path in kept):
            raise StoreError(f"Old versions of {root} could not be removed. Check the clock, and open the store again.")
        for manifest in set(root.glob("_versions/*.manifest")) - kept:
            manifest.unlink()
        for path in root.rglob("*"):
            os.utime(path, (0, 0))
        table.purge_files(NO_VERSIONS, sole_writer=True)

    def _flush(self) -> set[RowTable]:
        """Moves what the journal holds now into Lance, and returns the tables that changed."""
        changed = set()
        remaining = self.journal.backlog()
        while remaining > 0 and (rows := self.journal.oldest(_FLUSH_ROWS, _FLUSH_BYTES)):
            for name, table in self._tables.items():
                if batch := [row for row in rows if table_of(row.owner) == name]:
                    self._create(name)
                    if len(batch) >= _APPENDED_FROM_ROWS and not table.holds_any(batch):
                        table.append(batch)
                    else:
                        table.upsert(batch)
                    changed.add(table)
            self.journal.trim(rows)
            remaining -= len(rows)
        return changed

    def _create(self, name: str) -> None:
        """Builds the table aside and renames it, so that no reader or crash meets half of one."""
        if self._existing(name) is None:
            shutil.rmtree(self.folder / "new.lance", ignore_errors=True)
            table = RowTable(str(self.folder), "new", _SYNCED)
            table.create()
            table.set_format(self.format)
            (self.folder / "new.lance").rename(self.folder / f"{name}.lance")

    def _existing(self, name: str) -> RowTable | None:
        self._identity.require_same()
        return self._tables[name] if (self.folder / f"{name}.lance").exists() else None

    def _missing_table(self, owner: str) -> str:
        return f"{self.folder / table_of(owner)}.lance is missing. Restore it from a backup."

    def _prepare(self) -> None:
        marker = self.folder / MARKER
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if marker.exists():
            check_format(_read_format(marker), str(self.folder))
            if self.journal.ready():
                return
        with self.locked():
            if {path.name for path in self.folder.iterdir()} <= {"upkeep.lock"}:
                self.folder.chmod(0o700)
            if not self.journal.ready():
                self.journal.create()
            if not marker.exists():
                _write_format(marker, current_format())

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except Timeout:
            raise
        except OSError as error:
            raise StoreError(
                f"Could not use {self.folder} as a store: {error}. Give a writable folder with free space."
            ) from error


def _write_format(marker: Path, version: int) -> None:
    draft = marker.with_suffix(".new")
    with draft.open("w") as file:
        json.dump({"format": version}, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(marker)


def _read_format(marker: Path) -> int:
    try:
        return int(json.loads(marker.read_bytes())["format"])
    except (ValueError, KeyError, TypeError) as error:
        raise StoreError(
            f'{marker} is damaged: it should read like {{"format": {current_format()}}}. Restore it from a backup.'
        ) from error
