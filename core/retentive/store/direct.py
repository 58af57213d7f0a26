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
_KNOWN_HEADS = 1000


class DirectBackend:
    """Every commit also rewrites its partition's head row, so Lance refuses the later of two racing writers."""

    def __init__(self, uri: str, options: Mapping[str, str]) -> None:
        self._uri = uri
        self._latest = {name: LanceTable(uri, name, options) for name in TABLES}
        self._pinned = {name: LanceTable(uri, name, options, pinned=True) for name in TABLES}
        self._pin = threading.Lock()
        self._heads: dict[str, tuple[int, int]] = {}
        """For each partition: a table version, and the partition's head at that version."""
        self._commits = 0
        for table in self._latest.values():
            table.open(create=True)

    def select(self, where: Where, limit: int | None = None) -> list[Row]:
        return [row for row in self._latest[where.source].select(where, limit) if row.id != HEAD]

    def keys(self, where: Where) -> dict[str, list[str]]:
        return by_owner(self._latest[where.source].keys(where))

    def count(self, where: Where) -> int:
        return self._latest[where.source].count(where)

    def head(self, owner: str) -> int:
        with self._pin:
            return self._pin_head(owner)

    def changes(self, owner: str, since: int) -> tuple[list[Row], int]:
        if since == self.head(owner):
            return [], since
        rows = self._latest[table_of(owner)].select(Where(owner=owner, after_seq=since, tombstones=True))
        return [row for row in rows if row.id != HEAD], rows[-1].seq if rows else START

    def commit(self, owner: str, rows: Sequence[Row], after: int) -> list[Row]:
        with self._pin:
            if self._pin_head(owner) != after:
                raise Conflict
            rows = sequenced(rows, after)
            table = self._pinned[table_of(owner)]
            before = self._heads[owner][0]
            version = table.upsert([*rows, Row(owner, HEAD, seq=rows[-1].seq)])
            if version == before + 1:
                # Nobody else committed, so every head known at the last version still stands.
                self._heads = {
                    other: (version, seq) if at == before and table_of(other) == table_of(owner) else (at, seq)
                    for other, (at, seq) in self._heads.items()
                }
            self._heads[owner] = (version, rows[-1].seq)
            self._commits += 1
            return rows

    def exclusive(self) -> AbstractContextManager[object]:
        return nullcontext()

    def maintain(self, *, wait: bool) -> bool:
        if self._commits >= COMMITS_PER_COMPACTION // 2 or wait:
            self._commits = 0
            for table in self._latest.values():
                with suppress(Conflict):  # another machine is writing or compacting; a later round does it
                    if table.needs_compaction():
                        table.compact(_KEEP_VERSIONS)
        return True

    def scrub(self) -> None:
        for table in self._latest.values():
            self._persist(partial(table.scrub, sole_writer=False))

    def disk_bytes(self) -> int:
        return sum(table.disk_bytes() for table in self._latest.values())

    @contextmanager
    def suspended(self) -> Iterator[None]:
        with self._pin:
            for table in (*self._latest.values(), *self._pinned.values()):
                table.release()
            yield

    def _pin_head(self, owner: str) -> int:
        table = self._pinned[table_of(owner)]
        version = table.advance()
        known_at, seq = self._heads.get(owner, (None, START))
        if known_at != version:
            rows = table.select(Where(owner=owner, ids=[HEAD], tombstones=True))
            seq = rows[0].seq if rows else START
            if len(self._heads) >= _KNOWN_HEADS:
                self._heads.clear()
            self._heads[owner] = (version, seq)
        return seq

    def _persist(self, action: Callable[[], None]) -> None:
        for _ in range(_SCRUB_ATTEMPTS):
            with suppress(Conflict):
                return action()
        raise StoreError(
            f"Writers kept changing {self._uri}, so deleted text is still in its files. "
            "The erasure finishes when the store is next opened; pause the writers if it fails again."
        )
