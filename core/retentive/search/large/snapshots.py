"""Building and replacing the search tables of partitions that are too large to hold in memory."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

from retentive.search.indexing.indexer import Indexer
from retentive.search.large.building import TableBuilder
from retentive.search.large.layout import LAYOUT
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.ids import new_id
from retentive.storage.lifecycle import BOOKKEEPING
from retentive.storage.owners import SETTINGS
from retentive.storage.rows import Where
from retentive.storage.store import Store

_STALE_SHARE, _STALE_FROM, _STALE_BY = 0.05, 2000, 50_000
"""Changes are searched in memory until they are this share of the table, within these bounds."""
_TOO_STALE_TO_USE = 2 * _STALE_BY


@dataclass(frozen=True, kw_only=True)
class Snapshot(Entry, type="coverage", lifecycle=BOOKKEEPING):
    """A record of which search table serves a partition, and up to which change."""

    owner: str
    table: str
    model: str
    size: int
    seq: int
    layout: int = 1

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.owner}

    @property
    def changes(self) -> Where:
        """Returns the condition that selects the changes that the table lacks."""
        return Where(owner=self.owner, after_seq=self.seq, tombstones=True)


class SnapshotManager:
    """The builder and keeper of the search tables of large partitions."""

    def __init__(self, store: Store, indexer: Indexer) -> None:
        self._store, self._backend, self._indexer = store, store.backend, indexer
        self._tables = store.search_tables
        self._last_seen: dict[str, int] = {}

    def of(self, owner: str) -> Snapshot | None:
        """Returns a partition's current snapshot, or None."""
        with self._store.read(SETTINGS) as settings:
            settings.refresh()  # a table may have been replaced since this call began
            row = settings.get(owner)
        return Snapshot.of(row) if row else None

    def usable(self, owner: str) -> Snapshot:
        """Returns a snapshot to search, waiting for a build only if there is no table or it is far behind."""
        return self._within(owner, _TOO_STALE_TO_USE) or self._build_unless(owner, _TOO_STALE_TO_USE)

    def refresh(self, *, patient: bool) -> bool:
        """Rebuilds stale tables, and tells whether all are fresh.

        A `patient` call waits for a bulk import to end, which would outdate its work.
        """
        fresh = True
        for owner in self._store.large_partitions():
            size = self._backend.count(Where(owner=owner))
            stale = min(max(int(size * _STALE_SHARE), _STALE_FROM), _STALE_BY)
            growing, self._last_seen[owner] = size - self._last_seen.get(owner, 0) > _STALE_FROM, size
            if self._within(owner, stale) is None and self._store.is_large(owner):
                if patient and growing:
                    fresh = False
                else:
                    self._build_unless(owner, stale)
        return fresh

    def purge(self, owners: Collection[str]) -> None:
        """Replaces or drops these partitions' tables, which may hold deleted text, and a killed builder's."""
        with self._tables.locked():
            for snapshot in filter(None, map(self.of, owners)):
                if not self._store.is_large(snapshot.owner):
                    self._store.write(SETTINGS, partial(Batch.delete_ids, ids=[snapshot.owner]))
                elif self._backend.count(snapshot.changes):
                    self._build(snapshot.owner)
            for name in self._tables.search_table_names():
                owner = name.rpartition("-")[0]
                if owner in owners and self._is_abandoned(owner, name):
                    self._tables.search_table(name).drop()

    def _is_abandoned(self, owner: str, name: str) -> bool:
        """Tells whether a table can be dropped.

        With no lock between machines, an unpublished table of a large partition may be a build in progress.
        """
        building = not self._tables.lock_reaches_all and self._store.is_large(owner)
        return not building and name != getattr(self.of(owner), "table", None)

    def _within(self, owner: str, changes: int) -> Snapshot | None:
        snapshot = self.of(owner)
        if snapshot is None or (snapshot.model, snapshot.layout) != (self._model(), LAYOUT):
            return None
        if not self._tables.search_table(snapshot.table).open():
            return None
        return snapshot if self._backend.count(snapshot.changes) < changes else None

    def _model(self) -> str:
        recorded = self._indexer.recorded()
        return recorded.mark if recorded else ""

    def _build_unless(self, owner: str, changes: int) -> Snapshot:
        with self._tables.locked():
            return self._within(owner, changes) or self._build(owner)  # whoever held the lock may have built it

    def _build(self, owner: str) -> Snapshot:
        """Builds a new table beside the old one, which serves until the new one is whole."""
        table, model = self._tables.search_table(f"{owner}-{new_id()}"), self._model()
        builder = TableBuilder(model, with_copies=table.keeps_copies)
        try:
            table.build(builder.parts(self._tables.stream(Where(owner=owner, tombstones=True))))
        except BaseException:
            table.drop()
            raise
        built = Snapshot(
            owner=owner, table=table.name, model=model, size=builder.passages, seq=builder.seq, layout=LAYOUT
        )

        def publish(batch: Batch) -> tuple[Snapshot, Snapshot | None]:
            """Returns the table to keep and the one to drop. Another machine may have built a later one."""
            held = Snapshot.of(row) if (row := batch.get(owner)) else None
            return (held, built) if held and (held.layout, held.seq) > (LAYOUT, built.seq) else (batch.put(built), held)

        kept, spare = self._store.write(SETTINGS, publish)
        if spare:
            self._tables.search_table(spare.table).drop()
        return kept
