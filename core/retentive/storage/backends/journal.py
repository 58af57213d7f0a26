"""A SQLite file that takes small writes at once, until they are flushed into Lance in batches."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from retentive.errors import StoreError
from retentive.locks import Level, Lock
from retentive.storage import outages
from retentive.storage.backends.protocol import START, Busy, Conflict
from retentive.storage.owners import lock_level
from retentive.storage.rows import Row, Where, sequenced

T = TypeVar("T")

_COLUMNS = ", ".join(Row._fields)
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL; VACUUM; PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS rows ({_COLUMNS}, UNIQUE (owner, id));
CREATE TABLE IF NOT EXISTS heads (owner PRIMARY KEY, seq, drained) WITHOUT ROWID;
"""
_BUSY_SECONDS = 60
_WRITE_WAIT_SECONDS = 0.25
"""A writer that is kept out longer lets go of this process's locks, and tries again."""
_PARTITION_LEVELS = (Level.USER, Level.TENANT, Level.SHARED, Level.SETTINGS)
_DAMAGED = (
    "The journal is damaged. Restore a backup, or stop every process and move the journal.sqlite* files aside: "
    "the store then opens with all but the writes that had not been flushed"
)


class Position(NamedTuple):
    """A partition's latest sequence number, and how far it has been flushed."""

    seq: int = START
    """The partition's latest change."""
    flushed: int = START
    """Its latest change that has left the journal."""


class _Connection:
    """One lazily opened connection that threads take in turn."""

    def __init__(self, path: Path, pragmas: str, level: Level = Level.CONNECTION) -> None:
        self._path, self._pragmas = path, pragmas
        self._open: sqlite3.Connection | None = None
        self.lock = Lock(level)

    @contextmanager
    def __call__(self, begin: str | None = None) -> Iterator[sqlite3.Connection]:
        """Lends the connection to a block. With `begin`, whatever the block leaves uncommitted is rolled back."""
        with self.lock:
            try:
                database = self._open = self._open or self._connect()
                if begin is None or database.in_transaction:
                    yield database
                    return
                try:
                    database.execute(begin)
                    yield database
                finally:
                    database.rollback()
            except sqlite3.Error as error:
                raise self._failure(error) from error

    def close(self) -> None:
        with self.lock:
            if self._open is not None:
                self._open.close()
                self._open = None

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        database.executescript(self._pragmas)
        return database

    def _failure(self, error: sqlite3.Error) -> Exception:
        return _explained(error, self._path)


class _WritingConnection(_Connection):
    """A connection that raises `Busy` soon if another process is writing, and at once if that has gone on for long."""

    _busy_since: float | None = None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Holds the database's write lock while the block runs."""
        with self("BEGIN IMMEDIATE") as database:
            if self._busy_since is not None:
                self._busy_since = None
                _wait_at_most(database, _WRITE_WAIT_SECONDS)
            yield database

    def _connect(self) -> sqlite3.Connection:
        _wait_at_most(database := super()._connect(), _WRITE_WAIT_SECONDS)
        return database

    def _failure(self, error: sqlite3.Error) -> Exception:
        if not getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            return super()._failure(error)
        self._busy_since = self._busy_since or time.monotonic() - _WRITE_WAIT_SECONDS
        if (seconds := time.monotonic() - self._busy_since) > outages.PATIENCE_SECONDS and self._open:
            _wait_at_most(self._open, 0)
        return Busy(self._path, seconds)


class Journal:
    """The SQLite file that holds recent writes until they are flushed into Lance."""

    def __init__(self, path: Path, *, sync_each_write: bool) -> None:
        self.path = path
        pragmas = f"PRAGMA synchronous = {'FULL' if sync_each_write else 'NORMAL'}; PRAGMA secure_delete = ON;"
        # Two connections, so that a read never queues behind a write that is waiting for another process.
        self._writer = _WritingConnection(path, pragmas, Level.WRITING_CONNECTION)
        self._reader = _Connection(path, pragmas)
        # Before 3.51.3, SQLite can lose a commit made while another connection checkpoints (sqlite.org/wal.html, "The
        # WAL-Reset Bug"), and its own write lock does not cover a checkpoint. So whoever writes or checkpoints first
        # locks this empty database. The checkpoint that SQLite itself runs after a commit is inside that lock too.
        self._gate = _lock_file(path.with_suffix(".lock"), Level.COMMIT)
        # A write that has lost a race plans again with others kept out. Its plan may read or write partitions of a
        # later level, so each level has a lock of its own.
        self._writers = {
            level: _lock_file(path.with_suffix(f".{level.name.lower()}.lock"), Level[f"{level.name}_WRITERS"])
            for level in _PARTITION_LEVELS
        }

    def ready(self) -> bool:
        """Tells whether the journal's tables exist."""
        with self._reader() as database:
            return database.execute("SELECT 1 FROM sqlite_master WHERE name = 'heads'").fetchone() is not None

    def create(self) -> None:
        """Creates the journal's tables."""

        def run() -> None:
            with self._writer() as database:
                database.executescript(_SCHEMA)

        _patiently(run)

    def head(self, owner: str) -> Position:
        with self._reader() as database:
            return _head(database, owner)

    def since(self, owner: str, seq: int) -> tuple[Position, list[Row]]:
        """Returns a partition's position, and its journal rows after `seq`."""
        with self._reader("BEGIN") as database:
            query = f"SELECT {_COLUMNS} FROM rows WHERE owner = ? AND seq > ? ORDER BY seq"
            return _head(database, owner), list(map(Row._make, database.execute(query, (owner, seq))))

    def select(self, where: Where) -> tuple[list[Row], set[tuple[str, str]]]:
        """Returns the rows that match, and the keys of all that hide a row in Lance, matching or not."""
        owners = f"owner = '{where.owner}'" if where.owner else f"owner LIKE '{where.table[0]}%'"
        with self._reader("BEGIN") as database:
            matches = database.execute(f"SELECT {_COLUMNS} FROM rows WHERE {owners} AND {where.sql()}")
            owners += f" AND {Where(ids=where.ids, tombstones=True).sql()}"
            return list(map(Row._make, matches)), set(database.execute(f"SELECT owner, id FROM rows WHERE {owners}"))

    def exclusive(self, owner: str) -> AbstractContextManager[object]:
        """Keeps out every other writer to the partition, and to others of its level."""
        return self._writers[lock_level(owner)].transaction()

    def commit(self, owner: str, rows: Sequence[Row], after: int) -> list[Row]:
        """Appends rows and returns them numbered. Raises `Conflict` unless the partition is still at `after`."""
        with self.exclusive(owner), self._gate.transaction(), self._writer.transaction() as database:
            head = _head(database, owner)
            if head.seq != after:
                raise Conflict
            rows = sequenced(rows, after)
            database.executemany(f"REPLACE INTO rows VALUES ({', '.join('?' * len(Row._fields))})", rows)
            database.execute("REPLACE INTO heads VALUES (?, ?, ?)", (owner, rows[-1].seq, head.flushed))
            database.commit()
            return rows

    def backlog(self) -> int:
        """Counts the rows that are waiting to be flushed."""
        with self._reader() as database:
            return int(database.execute("SELECT count(*) FROM rows").fetchone()[0])

    def oldest(self, max_rows: int, max_bytes: int) -> list[Row]:
        """Returns the oldest rows, up to a number and a size."""
        rows: list[Row] = []
        with self._long_read() as database:
            for values in database.execute(f"SELECT {_COLUMNS} FROM rows ORDER BY rowid LIMIT ?", (max_rows,)):
                rows.append(Row._make(values))
                if (max_bytes := max_bytes - rows[-1].size) < 0:
                    break
        return rows

    def flushed_owners(self) -> list[str]:
        """Lists the partitions that have had rows flushed into Lance."""
        with self._reader() as database:
            return [owner for (owner,) in database.execute("SELECT owner FROM heads WHERE drained > ?", (START,))]

    def check(self) -> None:
        """Raises `StoreError` if the file fails SQLite's integrity check."""
        with self._long_read() as database:
            if (verdict := database.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise StoreError(f"{self.path} fails SQLite's check: {verdict:.200}. {_DAMAGED}.")

    def copy_to(self, path: Path) -> None:
        with self._long_read() as database, closing(sqlite3.connect(path)) as copy:
            database.backup(copy)

    def trim(self, flushed: Sequence[Row]) -> None:
        """Drops rows that Lance now holds, unless they were written again meanwhile."""
        step = 1000  # short transactions let writers in between
        for start in range(0, len(flushed), step):
            _patiently(partial(self._drop, flushed[start : start + step]))

    def shrink(self) -> bool:
        """Frees pages and empties the write-ahead log, which holds old text.

        Returns False if a reader was in the way.
        """
        return _patiently(self._checkpoint)

    def _drop(self, rows: Sequence[Row]) -> None:
        keys = [(row.seq, row.owner, row.id) for row in rows]
        latest = {owner: seq for seq, owner, _ in sorted(keys)}
        with self._gate.transaction(), self._writer.transaction() as database:
            database.executemany("DELETE FROM rows WHERE seq = ? AND owner = ? AND id = ?", keys)
            database.executemany("UPDATE heads SET drained = max(drained, ?2) WHERE owner = ?1", latest.items())
            database.commit()

    def _checkpoint(self) -> bool:
        with self._gate.transaction(), self._writer() as database:
            database.executescript("PRAGMA incremental_vacuum; PRAGMA busy_timeout = 50;")
            try:
                return not database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                _wait_at_most(database, _WRITE_WAIT_SECONDS)

    @contextmanager
    def _long_read(self) -> Iterator[sqlite3.Connection]:
        """Yields a separate connection, so that no other read queues behind this one."""
        with closing(_Connection(self.path, "")) as reader, reader() as database:
            yield database

    @contextmanager
    def closed(self) -> Iterator[None]:
        """Closes the connections, and keeps them closed while the block runs."""
        writing = (*self._writers.values(), self._gate, self._writer)
        with ExitStack() as stack:
            for connection in (*writing, self._reader):
                stack.enter_context(connection.lock)
            for connection in (self._reader, *writing):  # the last to close checkpoints, which is the writer's job
                connection.close()
            yield


def _lock_file(path: Path, level: Level) -> _WritingConnection:
    """Returns an empty database, whose write lock holds between processes on every system and dies with its holder."""
    return _WritingConnection(path, "PRAGMA journal_mode = OFF;", level)


def _wait_at_most(database: sqlite3.Connection, seconds: float) -> None:
    database.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")


def _patiently(write: Callable[[], T]) -> T:
    """Tries a write of upkeep's again and again while another process is writing."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            return write()
        except Busy as busy:
            if time.monotonic() > deadline:
                raise StoreError(str(busy)) from None
            time.sleep(0.01)


def _head(database: sqlite3.Connection, owner: str) -> Position:
    return Position(*database.execute("SELECT seq, drained FROM heads WHERE owner = ?", (owner,)).fetchone() or ())


def _explained(error: sqlite3.Error, path: Path) -> StoreError:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        remedy = _DAMAGED
    elif code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
        remedy = "The folder is read-only or not yours. Make it writable, or copy the store to a folder that is"
    elif code.startswith("SQLITE_BUSY"):
        remedy = f"Another process has held the journal for {_BUSY_SECONDS} seconds. Find it, then try again"
    else:
        remedy = "The disk may be full. Free some space and try again; nothing was half written"
    return StoreError(f"Could not use {path}: {error}. {remedy}.")
