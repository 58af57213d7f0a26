"""Writing a user, a tenant or a whole store as JSON Lines. docs/export.md describes the format."""

import base64
import json
import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retentive.data.checkpoints.entries import CLAIM, DELETED
from retentive.data.facts import EarlierVersion
from retentive.data.space import DEFAULT_USER, Space, User, registered
from retentive.data.threads.entries import ThreadHead, quoted_by
from retentive.data.traces.recording.untraced import complete_traces, owners_with_untraced
from retentive.errors import InvalidInputError, StoreError
from retentive.storage.entry import Entry
from retentive.storage.outages import impatient
from retentive.storage.owners import is_shared, owner_of, readable_by, without_tenant
from retentive.storage.rows import CHECKPOINTS, Row, Where
from retentive.storage.store import Store
from retentive.storage.versions import current_format

SIGNATURE = "retentive_export"
CHECKPOINT_THREAD, END = "checkpoints", "end"


@dataclass(frozen=True, slots=True)
class Exported:
    """The path of an export, and the counts of what it holds."""

    path: str
    users: int
    entries: dict[str, int]
    """How many lines of each type."""


def export(space: Space, path: Path, *, all_users: bool) -> Exported:
    """Writes an export.

    The file appears whole or not at all, and only its owner can read it. It may replace an earlier export.
    """
    store = space.store
    parts = _parts(space, all_users)
    owners = {owner_of(part.name, part.tenant) for part in parts}
    with suppress(StoreError), impatient():  # if the store takes no writes, steps are exported as still untraced
        for owner in owners & owners_with_untraced(store) if all_users else owners:
            complete_traces(space.engine, owner)
    counts = Counter[str]()
    try:
        if path.is_file():
            with path.open("rb") as old:
                if (start := old.read(100)) and SIGNATURE.encode() not in start:
                    raise InvalidInputError(
                        f"{path} exists and is not an export, so it was left alone. Name another file."
                    )
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            with draft.open("w", encoding="utf-8", newline="\n") as file:
                print(json.dumps({SIGNATURE: current_format()}), file=file)
                for line in (line for part in parts for line in _lines(store, part, owners)):
                    print(json.dumps(line, ensure_ascii=False), file=file)
                    counts[line["type"]] += 1
                print(json.dumps({"type": END, "entries": counts.total()}), file=file, flush=True)
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise InvalidInputError(
            f"Could not write {path}: {error.strerror}. Name a file in a writable folder with free space."
        ) from error
    return Exported(str(path), sum(part.name is not None for part in parts), dict(counts))


def exported_types() -> list[str]:
    """Lists the row types that are the user's data, as opposed to the store's own bookkeeping."""
    return Entry.types_where(lambda lifecycle: lifecycle.exported)


def _parts(space: Space, all_users: bool) -> list[User]:
    """Lists the users and the shared spaces to export."""
    if not all_users:
        return [User(name=None if is_shared(space.owner) else space.user or DEFAULT_USER, tenant=space.tenant)]
    everyone = [User(name=None), *registered(space.store)]
    return [each for each in everyone if space.tenant in (None, each.tenant)]


def _lines(store: Store, part: User, exported: set[str]) -> Iterator[dict[str, Any]]:
    owner, now = owner_of(part.name, part.tenant), time.time()
    whose = {"user": part.name} | ({"tenant": part.tenant} if part.tenant else {})
    types = exported_types()

    def is_exported(id: str) -> bool:
        for holder in filter(exported.__contains__, readable_by(owner)):
            with store.read(holder) as partition:
                if row := partition.get(id):
                    return row.type == ThreadHead.TYPE or row.due > now
        return False

    for row in store.scan(owner):
        # What has been forgotten or has expired must not travel as a version of it, or in a block that quotes it.
        sources = quoted_by(row)
        sources += [row.lookup] if row.type == EarlierVersion.TYPE else [row.id] if row.due <= now else []
        if row.type in types and all(map(is_exported, sources)):
            yield {"type": row.type, **whose, "data": json.loads(row.body)}
    for claim in store.backend.select(Where(table=CHECKPOINTS, types=[CLAIM], lookups=[owner])):
        rows = [_checkpoint_row(row) for row in store.scan(claim.owner) if row.type not in (CLAIM, DELETED)]
        data = {
            "thread": json.loads(claim.body),
            "handle": None if claim.labels == owner else without_tenant(claim.labels),
            "rows": rows,
        }
        yield {"type": CHECKPOINT_THREAD, **whose, "data": data}


def _checkpoint_row(row: Row) -> dict[str, Any]:
    fields = {name: getattr(row, name) for name in ("id", "type", "lookup", "parent", "at", "body")}
    return fields | {"blob": base64.b64encode(row.blob).decode()}
