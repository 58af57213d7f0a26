"""The backend for object storage: Lance's own commits, with no journal, lock or local state."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import timedelta
from functools import partial

from retentive.errors import StoreError
from retentive.store.backend import START, Conflict
from retentive.store.lance import COMMITS_PER_COMPACTION, LanceTable
from retentive.store.rows import HEAD, TABLES, Row, Where, by_owner, sequenced, table_of

_KEEP_VERSIONS = timedelta(minutes=10)
"""Long enough for any writer on another machine to finish with the version that it read."""
_SCRUB_ATTEMPTS = 20


class DirectBackend:
    """Every commit also rewrites its partition's head row, so that the later of two racing writers is refused."""

    def __init__(self, uri: str, options: Mapping[str, str]) -> None:
        self._uri = uri
        self._tables = {name: LanceTable(uri, name, options) for name in TABLES}
        self._lock = threading.Lock()
        self._versions: dict[str, int] = {}
        self._heads: dict[str, dict[str, int]] = {}
        """For each table, the heads known at its version. They save a query whenever nothing has changed."""
        self._commits = 0
        for table in self._tables.values():
            table.open(create=True)

    def select(self, where: Where, limit: int | None = None) -> list[Row]:
        return [row for row in self._tables[where.source].select(where, limit) if row.id != HEAD]

    def keys(self, where: Where) -> dict[str, list[str]]:
        return by_owner(self._tables[where.source].keys(where))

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
        if since == self.head(owner):
            return [], since
        rows = self._tables[table_of(owner)].select(Where(owner=owner, after_seq=since, tombstones=True))
        return [row for row in rows if row.id != HEAD], rows[-1].seq if rows else max(since, START)

    def commit(self, owner: str, rows: Sequence[Row], after: int) -> list[Row]:
        table, rows = table_of(owner), sequenced(rows, after)
        version = self._tables[table].upsert([*rows, Row(owner, HEAD, seq=rows[-1].seq)], expected_head=after)
        with self._lock:
            self._commits += 1
            if self._versions.get(table) == version - 1:  # nobody else has committed, so the other heads still stand
                self._versions[table], self._heads[table] = version, {**self._heads[table], owner: rows[-1].seq}
        return rows

    def exclusive(self) -> AbstractContextManager[object]:
        return nullcontext()

    def maintain(self, *, wait: bool) -> bool:
        if self._commits >= COMMITS_PER_COMPACTION // 2 or wait:
            self._commits = 0
            for table in self._tables.values():
                with suppress(Conflict):  # another machine is writing or compacting; a later round does it
                    if table.needs_compaction():
                        table.compact(_KEEP_VERSIONS)
        return True

    def scrub(self) -> None:
        for table in self._tables.values():
            self._persist(partial(table.scrub, sole_writer=False))

    def disk_bytes(self) -> int:
        return sum(table.disk_bytes() for table in self._tables.values())

    @contextmanager
    def suspended(self) -> Iterator[None]:
        with self._lock:
            for table in self._tables.values():
                table.release()
            yield

    def _persist(self, action: Callable[[], None]) -> None:
        for _ in range(_SCRUB_ATTEMPTS):
            with suppress(Conflict):
                return action()
        raise StoreError(
            f"Writers kept changing {self._uri}, so deleted text is still in its files. "
            "The erasure finishes when the store is next opened; pause the writers if it fails again."
        )
