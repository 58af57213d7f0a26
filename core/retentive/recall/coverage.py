"""Building and refreshing the search tables of partitions that are too large to hold in memory."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from retentive.recall.indexer import Indexer
from retentive.store.backend import Conflict
from retentive.store.batch import Batch
from retentive.store.entries import Entry
from retentive.store.rows import HEAD, Row, Where, new_id
from retentive.store.store import SETTINGS, Store

REFRESH_ROWS = 2000
"""Until this many changes have gathered, they are searched in memory."""
_RETRAIN_GROWTH = 3


@dataclass(frozen=True, kw_only=True)
class Coverage(Entry, type="coverage"):
    """Which table serves a partition, and up to which change."""

    owner: str
    table: str
    model: str
    built_at: int
    built_size: int = 0
    seq: int = 0

    def filing(self) -> dict[str, Any]:
        return {"id": self.owner}

    @property
    def changes(self) -> Where:
        """Those that the table lacks."""
        return Where(owner=self.owner, after_seq=self.seq, tombstones=True)


class Coverer:
    def __init__(self, store: Store, indexer: Indexer) -> None:
        self._store, self._backend, self._indexer = store, store.backend, indexer

    def of(self, owner: str) -> Coverage | None:
        with self._store.read(SETTINGS) as settings:
            row = settings.get(owner)
        return Coverage.of(row) if row else None

    def refresh_all(self) -> None:
        for owner in self._store.large_partitions():
            with suppress(Conflict):  # another machine is refreshing it
                if self.of(owner) or self._store.is_large(owner):
                    self.refresh(owner)

    def refresh(self, owner: str, behind: int = REFRESH_ROWS) -> Coverage:
        """Brings the table up to date if it lacks at least `behind` changes."""
        if (current := self._usable(owner)) and self._lag(current) < behind:
            return current
        with self._backend.locked():
            if (current := self._usable(owner)) is None:
                return self._build(owner)
            if (lag := self._lag(current)) < behind:
                return current
            if self._backend.search_table(current.table).size() + lag > _RETRAIN_GROWTH * current.built_size:
                return self._build(owner)
            return self._publish(self._extend(current))

    def cleanse(self, owners: Collection[str]) -> None:
        """An index keeps the words of deleted rows, so a table that has had any is replaced."""
        with self._store.read(SETTINGS) as settings:
            covered = [Coverage.of(row) for row in settings.of_type(Coverage.TYPE) if row.id in owners]
        with self._backend.locked():
            for each in covered:
                gone = Where(owner=each.owner, types=[""], tombstones=True, after_seq=each.built_at)
                if not self._store.is_large(each.owner):
                    self._store.write(SETTINGS, partial(Batch.delete_ids, ids=[each.owner]))
                elif set(self._backend.keys(gone).get(each.owner, ())) - {HEAD}:
                    self._build(each.owner)
            self._drop_unused(owners)

    def _usable(self, owner: str) -> Coverage | None:
        current = self.of(owner)
        fits = current and current.model == self._model() and self._backend.search_table(current.table).open()
        return current if fits else None

    def _lag(self, coverage: Coverage) -> int:
        return self._backend.count(coverage.changes)

    def _model(self) -> str:
        recorded = self._indexer.recorded()
        return recorded.mark if recorded else ""

    def _build(self, owner: str) -> Coverage:
        """Aside, so that the old table serves until the new one is whole."""
        name, model = f"{owner}-{new_id()}", self._model()
        table = self._backend.search_table(name)
        table.create(int(model.partition("/")[2] or 0))
        built = self._extend(Coverage(owner=owner, table=name, model=model, built_at=self._backend.head(owner)))
        old, built = self.of(owner), self._publish(replace(built, built_size=table.size()))
        if old:
            self._backend.search_table(old.table).drop()
        return built

    def _extend(self, coverage: Coverage) -> Coverage:
        latest = coverage.seq

        def pages() -> Iterator[list[Row]]:
            nonlocal latest
            for page in self._backend.stream(coverage.changes):
                latest = max([latest, *(row.seq for row in page)])
                yield page

        table = self._backend.search_table(coverage.table)
        table.update(pages(), coverage.model)
        table.index()
        return replace(coverage, seq=latest)

    def _publish(self, coverage: Coverage) -> Coverage:
        return self._store.write(SETTINGS, lambda batch: batch.put(coverage))

    def _drop_unused(self, owners: Collection[str]) -> None:
        """Also those that a killed builder left."""
        for name in self._backend.search_tables():
            owner = name.rpartition("-")[0]
            if owner in owners and name != getattr(self.of(owner), "table", None):
                self._backend.search_table(name).drop()
