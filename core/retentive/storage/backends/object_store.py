"""The back end for object storage: Lance's own commits, with no journal, lock or local state."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlparse

from retentive.errors import StoreError
from retentive.locks import Level, Lock
from retentive.storage.backends.local import LocalBackend
from retentive.storage.backends.protocol import START, Conflict
from retentive.storage.backends.row_table import RowTable
from retentive.storage.backends.search_table import LanceSearchTable
from retentive.storage.outages import ServerMonitor
from retentive.storage.rows import HEAD, MEMORIES, TABLES, Row, Where, by_owner, sequenced, table_of
from retentive.storage.versions import check_format, current_format

_KEEP_VERSIONS = timedelta(minutes=10)
"""Long enough for any writer on another machine to finish with the version that it read."""
_GRACE_SECONDS = 2.0
"""How long another machine may take between looking at a table and committing to it."""
_ATTEMPTS = 20
_SPARE_FRAGMENTS = 10
"""Each costs every write a request."""
_HOT_SECONDS = 1.5


class ObjectStoreBackend:
    """The back end for object storage.

    Every commit also rewrites its partition's head row, so that the later of two racing writers is refused.
    """

    lock_reaches_all = commits_quickly = False
    generation: object = None

    def __init__(self, uri: str, /, *, options: Mapping[str, str], sync_each_write: bool) -> None:
        self._uri, self._options = uri, options
        self._maintaining = Lock(Level.UPKEEP)
        self._committing = Lock(Level.COMMIT)
        """A rewrite that loses a race leaves copies of rows behind, so this process's own writes wait for a purge."""
        self._server = _monitor_of(uri, options)
        self._tables = {name: RowTable(uri, name, options, self._server) for name in TABLES}
        self._lock = Lock(Level.LAST)
        self._versions: dict[str, int] = {}
        self._heads: dict[str, dict[str, int]] = {}
        """For each table, the heads known at its version. They save a query whenever nothing has changed."""
        self._commits = 0
        self._grace = _GRACE_SECONDS
        if uri.startswith("file:"):
            self._grace /= 10
            with suppress(OSError):  # opening the tables says what is wrong
                Path(unquote(urlparse(uri).path)).mkdir(0o700, parents=True)
        self.format = self._prepare()
        check_format(self.format, uri)

    @staticmethod
    def exists(uri: str, /) -> bool:
        return RowTable(uri, MEMORIES, {}).open()

    def set_format(self, version: int) -> None:
        for table in self._tables.values():
            self._persist(partial(table.set_format, version))
        self.format = version

    def select(self, where: Where) -> list[Row]:
        return [row for row in self._tables[where.source].select(where) if row.id != HEAD]

    def stream(self, where: Where) -> Iterator[list[Row]]:
        return self._tables[where.source].stream(where)

    def keys(self, where: Where) -> dict[str, list[str]]:
        return by_owner((owner, id) for owner, id in self._tables[where.source].keys(where) if id != HEAD)

    def count(self, where: Where) -> int:
        return self._tables[where.source].count(where)

    def head(self, owner: str) -> int:
        table = table_of(owner)
        version = self._tables[table].version()
        with self._lock:
            if self._versions.get(table) != version:
                self._versions[table], self._heads[table] = version, {}
            heads = self._heads[table]
        if owner not in heads:
            rows = self._tables[table].select(Where(owner=owner, ids=[HEAD], tombstones=True))
            heads.setdefault(owner, rows[0].seq if rows else START)
        return heads[owner]

    def changes(self, owner: str, since: int) -> tuple[list[Row], int]:
        if (head := self.head(owner)) <= since:
            return [], head
        rows = self._tables[table_of(owner)].select(Where(owner=owner, after_seq=since, tombstones=True))
        return [row for row in rows if row.id != HEAD], rows[-1].seq if rows else max(since, START)

    def commit(self, owner: str, rows: Sequence[Row], after: int) -> list[Row]:
        table, rows = table_of(owner), sequenced(rows, after)
        with self._committing:
            version = self._tables[table].upsert([*rows, Row(owner, HEAD, seq=rows[-1].seq)], expected_head=after)
        with self._lock:
            self._commits += 1
            if self._versions.get(table) == version - 1:  # nobody else has committed, so the other heads still stand
                self._versions[table], self._heads[table] = version, {**self._heads[table], owner: rows[-1].seq}
        return rows

    def exclusive(self, owner: str) -> AbstractContextManager[object]:
        return nullcontext()

    def locked(self) -> AbstractContextManager[object]:
        return self._maintaining

    def search_table(self, name: str) -> LanceSearchTable:
        return LanceSearchTable(f"{self._uri.rstrip('/')}/search", name, self._options, self._server)

    def search_table_names(self) -> list[str]:
        return self.search_table("").siblings()

    def maintain(self, *, wait: bool) -> bool:
        if self._commits >= _SPARE_FRAGMENTS // 2 or wait:
            self._commits = 0
            for table in self._tables.values():
                with suppress(Conflict):  # another machine is writing or merging files; a later round does it
                    if table.needs_merging(_SPARE_FRAGMENTS):
                        with self._committing if wait else nullcontext():
                            table.merge_files(_KEEP_VERSIONS, 0 if wait else _HOT_SECONDS)
        return True

    def purge_files(self, *, urgent: bool) -> None:
        for table in self._tables.values():
            self._persist(partial(table.purge_files, _KEEP_VERSIONS, sole_writer=False))
        if urgent:
            rewritten = {table: table.version() for table in self._tables.values()}
            time.sleep(self._grace)
            for table, version in rewritten.items():
                self._persist(partial(table.purge_files, timedelta(seconds=self._grace), sole_writer=False))
                if min(table.versions()) < version:  # Lance removes versions by their age
                    raise StoreError(
                        f"Old versions in {self._uri} are dated ahead of this machine's clock, so they could not be "
                        "removed yet. Set the clocks right; the erasure is tried again until it finishes."
                    )

    def copy_to(self, folder: Path) -> None:
        LocalBackend(str(folder), options={}, sync_each_write=False).fill(
            {name: table.stream(Where()) for name, table in self._tables.items()}
        )

    def problems(self) -> list[str]:
        return []

    def disk_bytes(self) -> int:
        return sum(table.disk_bytes() for table in self._tables.values())

    @contextmanager
    def suspended(self) -> Iterator[None]:
        with self._maintaining, self._lock:
            for table in self._tables.values():
                table.release()
            yield

    def _prepare(self) -> int:
        """Creates any missing tables, and returns their format.

        Nobody writes to a new table until every creator that raced for it has had time to overwrite it.
        """
        for table in self._tables.values():
            if not table.open():
                table.create()
        for _ in range(_ATTEMPTS):
            formats = {table: table.format() for table in self._tables.values()}
            if all(formats.values()):
                return min(filter(None, formats.values()))
            time.sleep(self._grace)
            for table in formats:
                with suppress(Conflict):
                    if table.format() is None:
                        table.set_format(current_format())
        raise StoreError(f"Could not set up a store at {self._uri}. Open it once from a single process first.")

    def _persist(self, action: Callable[[], None]) -> None:
        for _ in range(_ATTEMPTS):
            with suppress(Conflict), self._committing:
                return action()
        raise StoreError(
            f"Writers kept changing {self._uri}, so its files could not be rewritten. "
            "That is tried again when the store is next opened; pause the writers if it fails again."
        )


def _monitor_of(uri: str, options: Mapping[str, str]) -> ServerMonitor:
    def probe() -> None:
        RowTable(uri, MEMORIES, {**options, "client_max_retries": "0"}).open()

    def explain(error: BaseException) -> StoreError:
        cause = str(error.__cause__ or error)[:300]
        return StoreError(f"Could not reach {uri}: {cause}. Check that the server is up. Nothing was half written.")

    return ServerMonitor(probe, explain).shared_as((uri, *sorted(options.items())))
