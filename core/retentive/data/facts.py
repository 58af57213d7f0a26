"""Remembered facts: writing, versioning, finding and forgetting them."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import islice
from typing import Any, TypedDict

from retentive.data.searching import filter_for
from retentive.data.space import Names, Space, names_in, thread_key
from retentive.errors import InvalidInputError, NotFoundError, RetentiveError
from retentive.storage.batch import Batch
from retentive.storage.entry import RESULT_PASSAGES, Document, Entry
from retentive.storage.ids import derived_id, hashed, new_id
from retentive.storage.labels import Label, labelled
from retentive.storage.lifecycle import Lifecycle, Retention, TableLayout
from retentive.storage.partition import Partition
from retentive.storage.rows import NEVER, Row
from retentive.types import CATEGORIES, KINDS, SCOPES, TIERS, Hit, Record
from retentive.types.limits import BATCH_ITEMS, NAME_CHARS, at_most, checked_name, checked_text, one_of
from retentive.types.sections import has_sections
from retentive.types.tables import columns_of
from retentive.types.times import When, as_day, as_moment, now

WORKING_LIFE = timedelta(days=1)
_SIMILAR = 3
RETIRED_BY = "retired_by"
"""In the metadata of an archived fact: the id of the one that replaced it."""


class Details(TypedDict, total=False):
    """The optional details of a memory, besides its text. `Record` explains each."""

    title: str | None
    key: str | None
    kind: str
    category: str | None
    tier: str
    scope: str
    tags: Names
    metadata: Mapping[str, Any] | None
    at: When | None
    discovered: When | None
    expires: When | timedelta | None
    pinned: bool
    name: str | None
    entity_type: str | None
    source: str | None


@dataclass(frozen=True, kw_only=True)
class StoredFact(
    Entry,
    type="record",
    lifecycle=Lifecycle(
        retention=Retention.BY_AGE,
        expires=True,
        erased_as="memories",
        table=TableLayout("memories", columns_of(Record), lambda entry, _: [entry.record]),
    ),
):
    """The stored entry for a memory's current version."""

    record: Record
    isolated: bool = False
    """Whether it was written in an isolated project."""

    def index_columns(self) -> dict[str, Any]:
        record = self.record
        return {
            "id": record.id,
            "thread": thread_key(record.thread),
            "lookup": _lookup(record),
            "labels": labelled(
                Label.FACT,
                Label.kind(record.kind),
                Label.category(record.category),
                Label.tier(record.tier),
                Label.scope(record.scope, _within(record)),
                Label.ISOLATED if self.isolated else None,
                Label.ALWAYS if record.pinned or record.kind == "persona" else None,
                Label.RETIRED if record.tier == "archive" and RETIRED_BY in record.metadata else None,
                *map(Label.tag, record.tags),
            ),
            "at": record.at.timestamp(),
            "due": record.expires.timestamp() if record.expires else NEVER,
            "discovered": record.discovered.toordinal() if record.discovered else 0,
        }

    def document(self) -> Document:
        record = self.record
        key = record.key if record.kind != "file" else None
        heading = " ".join(dict.fromkeys(filter(None, (record.title or key, record.name))))
        return Document(
            record.text,
            heading,
            RESULT_PASSAGES if record.kind == "tool_log" else None,
            has_sections(record.kind, record.source),
        )

    def hit(self) -> Hit:
        record = self.record
        return Hit(
            id=record.id,
            ref=record.id,
            text=record.text,
            kind=record.kind,
            at=record.at,
            title=_heading(record),
            thread=record.thread,
            project=record.project,
            name=record.name,
            category=record.category,
            tier=record.tier,
            tags=record.tags,
            metadata=record.metadata,
            source=record.source,
            pinned=record.pinned,
        )


@dataclass(frozen=True, kw_only=True)
class EarlierVersion(Entry, type="version", lifecycle=Lifecycle(retention=Retention.BY_AGE, erased_as="versions")):
    """The stored entry for a version of a memory that has been replaced."""

    record: Record

    def index_columns(self) -> dict[str, Any]:
        record = self.record
        return {"id": derived_id(record.id, record.version), "lookup": record.id, "at": record.at.timestamp()}


class Facts:
    """The operations on one user's memories."""

    def __init__(self, space: Space) -> None:
        self._space = space

    def remember(self, items: Iterable[tuple[str, Mapping[str, Any]]]) -> list[Record]:
        """Stores memories in one commit, and returns them."""
        given = list(islice(items, BATCH_ITEMS + 1))
        at_most(len(given), BATCH_ITEMS, "The batch", "memories")
        changes = [self.checked({"text": text, **details}) for text, details in given]
        with self._space.operation("remember") as remembering:
            remembering.records(len(changes))
            records = self._space.write(lambda batch: self.plan_remember(batch, changes))
            remembering.acted_on([record.id for record in records])
        return records

    def plan_remember(self, batch: Batch, changes: list[dict[str, Any]]) -> list[Record]:
        """Puts memories in a batch, as new versions where they exist already."""
        drafts = [self._placed(Record(id=new_id(), text="", at=now()), self._scoped(change)) for change in changes]
        lookups = [_lookup(replace(draft, text=batch.sanitizer.text(draft.text))) for draft in drafts]
        held = {row.lookup: StoredFact.of(row).record for row in batch.partition.find(*lookups) if _live(row)}
        records = []
        for change, draft, lookup in zip(changes, drafts, lookups, strict=True):
            old = held.get(lookup)
            if old is None:
                held[lookup] = self._put(batch, draft)
            elif old.tier == "archive" and RETIRED_BY in old.metadata:  # it has become true again
                held[lookup] = self._revise(batch, old, {"tier": draft.tier, "at": draft.at})
            elif "thread" not in change:  # what a thread yields must not tie an older memory to that thread's erasure
                untied = {} if old.scope == "session" else {"thread": None}
                held[lookup] = self._revise(batch, old, change | untied)
            records.append(held[lookup])
        return records

    def plan_update(self, batch: Batch, old: Record, change: Mapping[str, Any]) -> Record:
        """Puts a new version of a memory in a batch. The caller sees to it that no other memory has its key."""
        return self._revise(batch, old, change)

    def plan_retire(self, batch: Batch, old: Record, by: str) -> None:
        """Archives a fact that another contradicts, which keeps it out of recall until it is given another tier."""
        row = batch.get(old.id)
        if row and old.id != by and StoredFact.of(row).record == old:
            self._revise(batch, old, {"tier": "archive", "metadata": {**old.metadata, RETIRED_BY: by}})

    def remember_one(self, text: str, details: Mapping[str, Any]) -> Record:
        """Stores a fact, and returns it with the close memories that were there already."""
        [record] = self.remember([(text, details)])
        with self._space.read() as partition:
            row = partition.get(record.id)
        visible = filter_for(
            self._space,
        )
        wanted = replace(visible, required_labels=(*visible.required_labels, (Label.FACT,)))
        close = self._space.engine.searcher.close_to(row, wanted, _SIMILAR) if row else []
        return replace(record, similar=tuple(StoredFact.of(other).record for other in close))

    def update(self, id: str, changes: Mapping[str, Any]) -> Record:
        """Stores a new version of a memory, and returns it."""
        change = self.checked(changes)

        def plan(batch: Batch) -> Record | None:
            if (row := _record_row(batch.partition, id)) is None:
                return None
            record = self._revise(batch, StoredFact.of(row).record, change)
            if record.key and any(other.id != id and _live(other) for other in batch.partition.find(_lookup(record))):
                raise InvalidInputError(f"Another memory has the key {record.key!r}. Update or forget that one.")
            return record

        if (updated := self._space.write(plan)) is None:
            raise self.missing(id)
        return updated

    def get(self, id: str | None = None, key: str | None = None) -> Record | None:
        """Returns the memory with this id or key, or None."""
        if (id is None) == (key is None):
            raise InvalidInputError("Give either an id or a key: get(record_id) or get(key=…).")
        name = checked_name(key if id is None else id, "The id or key")
        lookups = [hashed("key", name, *visible) for visible in self._space.visible_scopes()]
        for owner in self._space.readable:
            with self._space.read(owner) as partition:
                row = _record_row(partition, name) if id else next(filter(_live, partition.find(*lookups)), None)
            if row:
                return StoredFact.of(row).record
        return None

    def with_text(self, text: str) -> Record | None:
        """Returns the memory that remembering this text without a key would renew, or None."""
        stored = self._space.store.sanitizer.text(text)
        draft = self._placed(Record(id="", text="", at=now()), self._scoped({"text": stored}))
        with self._space.read() as partition:
            row = next(filter(_live, partition.find(_lookup(draft))), None)
        return StoredFact.of(row).record if row else None

    def versions(self, id: str) -> list[Record]:
        """Returns every version of a memory, oldest first."""
        for owner in self._space.readable:
            with self._space.read(owner) as partition:
                if row := _record_row(partition, checked_name(id, "The id")):
                    records = [EarlierVersion.of(old).record for old in _earlier(partition, id)]
                    return [*sorted(records, key=lambda record: record.version), StoredFact.of(row).record]
        raise self.missing(id)

    def plan_forget(self, batch: Batch, id: str) -> bool:
        """Deletes a memory with all its versions, and tells whether there was one."""
        if row := _record_row(batch.partition, id):
            batch.delete(row)
        return row is not None

    def plan_reinstate(self, batch: Batch, forgotten: Collection[str]) -> None:
        """Makes the facts that these had retired current again, unless what retired these in turn still stands."""
        rows = batch.partition.labelled(Label.RETIRED) if forgotten else []
        retired = {row.id: StoredFact.of(row).record for row in rows}
        for old in (old for old in retired.values() if old.metadata[RETIRED_BY] in forgotten and batch.get(old.id)):
            metadata = dict(old.metadata)
            if (successor := retired.get(metadata.pop(RETIRED_BY))) and batch.get(successor.metadata[RETIRED_BY]):
                self._revise(batch, old, {"metadata": metadata | {RETIRED_BY: successor.metadata[RETIRED_BY]}})
            else:
                self._revise(batch, old, {"tier": "durable", "metadata": metadata})

    def _revise(self, batch: Batch, old: Record, change: Mapping[str, Any]) -> Record:
        if batch.stored_form(StoredFact(record=self._placed(old, change))).record == old:
            if old.tier != "working" or "expires" in change:
                return old
            return self._put(batch, replace(old, expires=now() + WORKING_LIFE))
        batch.put(EarlierVersion(record=old))
        base = replace(old, version=old.version + 1)
        if batch.sanitizer.text(change.get("text", old.text)) != old.text:  # the dates belonged to the old text
            base = replace(base, at=now(), discovered=None, expires=None)
        return self._put(batch, self._placed(base, change))

    def _put(self, batch: Batch, record: Record) -> Record:
        row = batch.get(record.id) if record.project else None
        isolated = record.project == self._space.isolated_project or bool(row and row.has(Label.ISOLATED))
        return batch.put(StoredFact(record=record, isolated=isolated and record.project is not None)).record

    def _scoped(self, change: Mapping[str, Any]) -> Mapping[str, Any]:
        """Gives a lasting memory the project's scope, if the project is isolated and no scope was asked for."""
        kept_apart = self._space.isolated_project and change.get("tier") != "working"
        return {"scope": "project", **change} if kept_apart else change

    def _placed(self, base: Record, change: Mapping[str, Any]) -> Record:
        """Returns `base` with the change applied, tied to the thread, agent or project of its scope."""
        record = replace(base, **change)
        if record.tier == "working":
            if change.get("scope", "session") != "session":
                raise InvalidInputError("A working memory lives in its thread. Leave out `scope`, or use another tier.")
            record = replace(record, scope="session", expires=record.expires or now() + WORKING_LIFE)
        elif base.tier == "working":
            record = replace(record, scope=self._scoped(change).get("scope", "global"), expires=change.get("expires"))
        if record.scope != base.scope:
            within = self._space.within(record.scope)
            holders = {"session": "thread", "agent": "agent", "project": "project"}
            places: dict[str, Any] = {
                field: within if scope == record.scope else None for scope, field in holders.items()
            }
            record = replace(record, **places)
        return replace(record, name=record.name or record.title) if record.kind == "entity" else record

    def checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Validates a memory's text and details, and returns them in their stored types."""
        if unknown := given.keys() - {"text", *Details.__annotations__}:
            known = ", ".join(Details.__annotations__)
            raise InvalidInputError(f"A memory has no {', '.join(sorted(unknown))}. It has text, {known}.")
        change = {name: value for name, value in given.items() if value is not None or name in _CLEARABLE}
        for name, value in change.items():
            if value is not None or name == "text":
                change[name] = self._read(name, value)
        return change

    def _read(self, name: str, value: Any) -> object:
        zone = self._space.settings.timezone
        if name == "key":
            return self._space.name(value, "The key")
        if name == "discovered":
            return as_day(value, name, zone)
        if name == "expires" and isinstance(value, timedelta):
            return now() + value
        return as_moment(value, name, zone) if name in ("at", "expires") else _READERS[name](value)

    def missing(self, id: str) -> RetentiveError:
        """Returns the error for an id under which this handle has no memory to change."""
        if len(self._space.readable) > 1 and self.get(id, None):
            return InvalidInputError(
                f"The memory {id} is shared, so only the application can change it: memory.shared."
            )
        return NotFoundError(f"Memory {id!r} was not found. It may have expired or been forgotten.")


def _text(value: object) -> str:
    text = checked_text(value, "A memory's text")
    if not text.strip():
        raise InvalidInputError("A memory's text is empty. Say what to remember.")
    return text


_CLEARABLE = {"text", "title", "key", "discovered", "expires", "name", "entity_type", "source"}
_READERS: dict[str, Callable[[Any], object]] = {
    "text": _text,
    "title": lambda value: checked_text(value, "The title", NAME_CHARS),
    "kind": lambda value: one_of(value, KINDS, "kind"),
    "category": lambda value: one_of(value, CATEGORIES, "category"),
    "tier": lambda value: one_of(value, TIERS, "tier"),
    "scope": lambda value: one_of(value, SCOPES, "scope"),
    "tags": lambda value: tuple(dict.fromkeys(names_in(value, "tag"))),
    "metadata": lambda value: value,
    "pinned": bool,
    "name": lambda value: checked_name(value, "The entity's name"),
    "entity_type": lambda value: checked_name(value, "The entity's type").lower(),
    "source": lambda value: checked_text(value, "The source"),
}


def _within(record: Record) -> str | None:
    return record.thread if record.scope == "session" else record.agent or record.project


def _lookup(record: Record) -> str:
    if record.key:
        return hashed("key", record.key, record.scope, _within(record))
    fleeting = record.tier == "working"
    return hashed("text", record.text.strip(), record.kind, record.name, record.scope, _within(record), fleeting)


def _heading(record: Record) -> str | None:
    """Returns the entity's name and type, the title, or failing those the key."""
    entity = f"{record.name} ({record.entity_type})" if record.name and record.entity_type else record.name
    return ", ".join(filter(None, (entity, record.title if record.title != record.name else None))) or record.key


def _live(row: Row) -> bool:
    return row.type == StoredFact.TYPE and row.due > time.time()


def _record_row(partition: Partition, id: str) -> Row | None:
    row = partition.get(id)
    return row if row and _live(row) else None


def _earlier(partition: Partition, id: str) -> list[Row]:
    return [row for row in partition.find(id) if row.type == EarlierVersion.TYPE]
