"""Values under a namespace and a key, for frameworks with a key-value store. They stay out of the user's own recall."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from retentive.data.searching import query_for
from retentive.data.space import Space
from retentive.storage.batch import Batch
from retentive.storage.entry import Document, Entry
from retentive.storage.filters import Filter
from retentive.storage.ids import hashed
from retentive.storage.labels import Label, labelled
from retentive.storage.lifecycle import Lifecycle, Retention, TableLayout
from retentive.storage.rows import NEVER, Row
from retentive.types import Hit
from retentive.types.times import now

Namespace = tuple[str, ...]
Value = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class KeyValueItem(
    Entry,
    type="item",
    lifecycle=Lifecycle(
        retention=Retention.BY_AGE,
        expires=True,
        erased_as="items",
        table=TableLayout("items", ("namespace", "key", "value", "created", "updated"), lambda entry, _: [entry]),
    ),
):
    """A value stored under a namespace and a key."""

    namespace: Namespace
    key: str
    value: Value
    text: str
    """What a query is matched against."""
    created: datetime
    updated: datetime
    lifetime: float | None = None
    """In seconds, from `renewed`."""
    renewed: float = 0.0

    def index_columns(self) -> dict[str, Any]:
        starts = (_label(self.namespace[:length]) for length in range(1, len(self.namespace) + 1))
        return {
            "id": _id_of(self.namespace, self.key),
            "labels": labelled(Label.ITEM, *starts),
            "at": self.updated.timestamp(),
            "due": NEVER if self.lifetime is None else self.renewed + self.lifetime,
        }

    def document(self) -> Document | None:
        return Document(self.text) if self.text.strip() else None

    def hit(self) -> Hit:
        id = _id_of(self.namespace, self.key)
        return Hit(id=id, ref=id, text=self.text, kind="knowledge_base", at=self.updated, title=self.key)


@dataclass(frozen=True, slots=True)
class Change:
    """One put or delete in a key-value store."""

    namespace: Namespace
    key: str
    value: Value | None
    """None deletes."""
    text_of: Callable[[Value], str]
    """It is given the value with its secrets masked."""
    lifetime: float | None


class KeyValueStore:
    """One user's values, by namespace and key."""

    def __init__(self, space: Space) -> None:
        self._space = space

    def change(self, changes: Sequence[Change]) -> None:
        """Applies the changes in one commit: all or none."""

        def plan(batch: Batch) -> None:
            for change in changes:
                for name in (*change.namespace, change.key):
                    self._space.name(name, "A namespace label or key")
                old, moment = batch.get(_id_of(change.namespace, change.key)), now()
                if change.value is None:
                    batch.delete(*filter(None, [old]))
                    continue
                value = json.loads(batch.sanitizer.serialize(change.value))
                item = KeyValueItem(
                    namespace=change.namespace,
                    key=change.key,
                    value=value,
                    text=change.text_of(value),
                    created=KeyValueItem.of(old).created if old and _live(old) else moment,
                    updated=moment,
                    lifetime=change.lifetime,
                    renewed=moment.timestamp(),
                )
                batch.put(item)

        only_deletes = all(change.value is None for change in changes)
        if changes:
            with self._space.operation("forget" if only_deletes else "remember") as changing:
                changing.acted_on([_id_of(change.namespace, change.key) for change in changes])
                self._space.write(plan)

    def get(self, namespace: Namespace, key: str) -> KeyValueItem | None:
        """Returns the item, or None if it is missing or has expired."""
        with self._space.operation("read") as reading, self._space.read() as partition:
            rows = list(filter(_live, partition.get_many([_id_of(namespace, key)])))
            reading.acted_on([row.id for row in rows])
        return KeyValueItem.of(rows[0]) if rows else None

    def search(
        self, prefix: Namespace, admits: Callable[[Value], bool] | None, query: str | None, count: int
    ) -> list[tuple[KeyValueItem, float | None]]:
        """Returns items under a prefix with their scores: best first, then those with no score, the latest first."""
        with self._space.operation("search") as searching:
            found = self._search(prefix, admits, query, count)
            searching.records(len(found))
            if query:
                searching.query(lambda: self._space.store.sanitizer.text(query))
        return found

    def _search(
        self, prefix: Namespace, admits: Callable[[Value], bool] | None, query: str | None, count: int
    ) -> list[tuple[KeyValueItem, float | None]]:
        rows = [row for row in self._rows() if row.has(_label(prefix))]
        refused = {row.id for row in rows if not admits(KeyValueItem.of(row).value)} if admits else set()
        found: dict[str, tuple[Row, float | None]] = {}
        if query:
            space, wanted = (
                self._space,
                Filter(required_labels=((_label(prefix),),), excluded_labels=(), hidden=refused),
            )
            for ranked in space.engine.searcher.ranked([space.owner], query_for(space, query), wanted, count):
                found[ranked.row.id] = ranked.row, ranked.score
        for row in sorted(rows, key=lambda row: (row.at, row.seq), reverse=True):
            if row.id not in refused:
                found.setdefault(row.id, (row, None))
        return [(KeyValueItem.of(row), score) for row, score in [*found.values()][:count]]

    def namespaces(self) -> set[Namespace]:
        """Returns the namespaces that hold an item."""
        return {KeyValueItem.of(row).namespace for row in {row.labels: row for row in self._rows()}.values()}

    def renew(self, items: Iterable[KeyValueItem]) -> None:
        """Restarts the lifetimes of these items."""
        ids = [_id_of(item.namespace, item.key) for item in items if item.lifetime is not None]

        def plan(batch: Batch) -> None:
            for row in filter(None, map(batch.get, ids)):
                batch.put(replace(KeyValueItem.of(row), renewed=time.time()))

        if ids:
            self._space.write(plan)

    def _rows(self) -> list[Row]:
        with self._space.read() as partition:
            return list(filter(_live, partition.of_type(KeyValueItem.TYPE)))


def _id_of(namespace: Namespace, key: str) -> str:
    return hashed("item", namespace, key)


def _label(prefix: Namespace) -> str:
    return f"under:{hashed(prefix)}" if prefix else Label.ITEM


def _live(row: Row) -> bool:
    return row.due > time.time()
