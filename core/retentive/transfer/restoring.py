"""Reading an export back in. All of it is checked before any of it is stored."""

import base64
import io
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from retentive.data.checkpoints.entries import CLAIM, DELETED, claim_row
from retentive.data.facts import EarlierVersion, StoredFact
from retentive.data.forgotten.entries import Retractions
from retentive.data.space import Space, User
from retentive.data.stored_tools import StoredTool
from retentive.data.threads.entries import Recalled, broken_threads
from retentive.data.traces.recording.untraced import complete_traces
from retentive.errors import InvalidInputError
from retentive.search.indexing.indexer import Progress
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.owners import beside
from retentive.storage.partition import Partition
from retentive.storage.rows import Row
from retentive.storage.versions import check_format, upgraded
from retentive.transfer.exporting import CHECKPOINT_THREAD, END, SIGNATURE, exported_types
from retentive.transfer.records import Damage, records

_ID = re.compile(r"[a-z0-9]{8,32}")
_START = re.compile(rf'\s*\{{\s*"{SIGNATURE}"')


@dataclass(slots=True)
class Restored:
    """The counts of what was restored from an export, and of what was skipped."""

    new: int = 0
    already_stored: int = 0
    untrusted: int = 0


@dataclass(slots=True)
class _Contents:
    """One user's part of the file."""

    entries: list[Entry] = field(default_factory=list)
    checkpoints: list[tuple[str, str | None, list[Row]]] = field(default_factory=list)
    """Each thread's id, its handle if that is not the user, and its rows."""


def is_export(text: str) -> bool:
    """Tells whether a text starts like a Retentive export."""
    return _START.match(text) is not None


def restore(space: Space, path: Path, text: str, *, trust: bool, progress: Progress | None) -> Restored:
    """Checks the whole of an export, and then stores what is new in it."""
    restored, store = Restored(), space.store
    parts = _read(space, path, text, restored, trust)
    named = space.user is not None or space.shared
    if named and len(parts) > 1:
        users = ", ".join(repr(whose.name) if whose.name else "shared" for whose in parts)
        raise InvalidInputError(
            f"{path} holds a whole store ({users:.200}), so it cannot go to one user. Import it with no user."
        )
    if space.tenant is not None and len({whose.tenant for whose in parts}) > 1:
        raise InvalidInputError(
            f"{path} holds more than one tenant's data, so it cannot go to one tenant. Import it with no tenant."
        )

    def target_for(whose: User) -> Space:
        return replace(space, user=whose.name, tenant=space.tenant or whose.tenant, shared=whose.name is None)

    targets = [(space if named else target_for(whose), part) for whose, part in parts.items()]
    threads = [
        (target, claim_row(beside(handle or target.owner, target.owner), thread, target.owner), rows)
        for target, part in targets
        for thread, handle, rows in part.checkpoints
    ]
    # A rehearsal, so that a clash in the last user's data is found before the first user's is written.
    for target, part in targets:
        with target.read() as partition:
            _new_entries(part.entries, partition)
    for _, claim, rows in threads:
        with store.read(claim.owner) as partition:
            _put_checkpoints(claim, rows, Batch(partition, store.sanitizer))
    for target, part in targets:
        complete_traces(space.engine, target.owner)  # a thread's head may be replaced, and it lists what is untraced
        restored.new += target.write(partial(_put_entries, part.entries), target.indexing(progress))
    for target, claim, rows in threads:
        target.register_user()
        restored.new += store.write(claim.owner, partial(_put_checkpoints, claim, rows))
    restored.already_stored = sum(len(part.entries) for _, part in targets) + len(threads) - restored.new
    return restored


def _read(space: Space, path: Path, text: str, restored: Restored, trust: bool) -> dict[User, _Contents]:
    parts: dict[User, _Contents] = {}
    for number, version, line in _lines(path, text):
        try:
            user = None if line["user"] is None else space.name(line["user"], "The user")
            tenant = None if line.get("tenant") is None else space.name(line["tenant"], "The tenant")
            part = parts.setdefault(User(name=user, tenant=tenant), _Contents())
            if line["type"] != CHECKPOINT_THREAD:
                entry = _entry(line["type"], line["data"], version)
                if isinstance(entry, StoredTool) and entry.source and not trust:
                    entry, restored.untrusted = replace(entry, source=None), restored.untrusted + 1
                part.entries.append(entry)
            elif trust:
                part.checkpoints.append(_checkpoint_thread(space, line["data"], version))
            else:
                restored.untrusted += 1
        except InvalidInputError as error:
            raise _refusal(path, number, str(error)) from error
        except (AssertionError, KeyError, TypeError, ValueError) as error:
            raise _refusal(path, number, f"This is not a line of an export ({error!r}). Export it again.") from error
    if broken := [thread for part in parts.values() for thread in broken_threads(part.entries)]:
        raise InvalidInputError(
            f"{path}: thread {broken[0]!r} refers to a message that is not in the file. Nothing was imported. "
            "Leave the ids in an export as they are, and take out only whole threads."
        )
    return parts


def _lines(path: Path, text: str) -> Iterator[tuple[int, int, Any]]:
    """Yields each entry's line number, format and value. Exports that were joined into one file read as one."""
    version, count = 0, 0
    for record in records(io.StringIO(text), split_arrays=False):
        if isinstance(record, Damage):
            raise _refusal(path, record.line, f"{record.cause} Export it again.")
        number, line = record.line, record.value
        fields = line if isinstance(line, dict) else {}
        if not version and type(fields.get(SIGNATURE)) is int and fields[SIGNATURE] > 0:
            check_format(version := fields[SIGNATURE], str(path))
        elif not version:
            raise InvalidInputError(
                f'{path}, line {number}: an export starts like {{"{SIGNATURE}": 1}}. Nothing was imported.'
            )
        elif fields.get("type") != END:
            count += 1
            yield number, version, line
        elif fields.get("entries") == count:
            version, count = 0, 0
        else:
            raise InvalidInputError(
                f"{path}, line {number}: the export has lost or gained lines before this one. Nothing was imported. "
                'Export it again, or correct "entries" in its last line if you edited it.'
            )
    if version:
        raise InvalidInputError(
            f"{path} is cut short: its last line is missing. Nothing was imported. Export it again."
        )


def _refusal(path: Path, line: int, cause: str) -> InvalidInputError:
    return InvalidInputError(f"{path}, line {line}: {cause} Nothing was imported.")


def _entry(type: str, data: object, version: int) -> Entry:
    row = upgraded(Row("", "", type, body=json.dumps(data)), version)
    if row.type not in exported_types():
        raise InvalidInputError(f"Unknown type {type!r:.80}. An export holds: {', '.join(sorted(exported_types()))}.")
    entry = Entry.parse(row.type, row.body)
    _checked_id(entry.index_columns()["id"])
    return entry


def _checkpoint_thread(space: Space, data: Any, version: int) -> tuple[str, str | None, list[Row]]:
    rows = [
        Row(
            "",
            _checked_id(row["id"]),
            str(row["type"]),
            lookup=str(row["lookup"]),
            parent=str(row["parent"]),
            at=float(row["at"]),
            body=str(row["body"]),
            blob=base64.b64decode(row["blob"], validate=True),
        )
        for row in data["rows"]
    ]
    handle = data["handle"] and _checked_id(data["handle"])
    return space.name(data["thread"], "The thread's id"), handle, [upgraded(row, version) for row in rows]


def _checked_id(id: str) -> str:
    if not _ID.fullmatch(id):
        raise InvalidInputError(f"{id!r:.80} is not one of Retentive's ids. Leave the ids in an export as they are.")
    return id


def _new_entries(entries: list[Entry], partition: Partition) -> list[Entry]:
    """Picks the entries to store.

    What is stored stays unless the export carries on from it, so that an old export winds nothing back.
    What has been forgotten stays so.
    """
    held = {row.id: Entry.of(row) for row in partition.get_many([entry.index_columns()["id"] for entry in entries])}
    settled = _settled_memories(entries, held, partition)
    gone = Retractions.of(partition).gone()
    return [
        entry
        for entry in entries
        if gone.isdisjoint((entry.index_columns()["id"], entry.index_columns().get("lookup"), *_quoted(entry)))
        and not (isinstance(entry, StoredFact | EarlierVersion) and entry.record.id in settled)
        and ((old := held.get(entry.index_columns()["id"])) is None or _age(entry) > _age(old))
    ]


def _quoted(entry: Entry) -> list[str]:
    return [line.ref for line in entry.lines] if isinstance(entry, Recalled) else []


def _settled_memories(entries: list[Entry], held: dict[str, Entry], partition: Partition) -> set[str]:
    """Finds the export's memories that are here already under another id, or whose current version it does not have."""
    records = {entry.index_columns()["lookup"]: entry.record for entry in entries if isinstance(entry, StoredFact)}
    live = (row for row in partition.find(*records) if row.due > time.time())
    doubled = [records[row.lookup] for row in live if row.id != records[row.lookup].id]
    if key := next((record.key for record in doubled if record.key), None):
        raise InvalidInputError(
            f"The key {key!r} is another memory's here than in the export. Nothing was imported. "
            "Forget that memory, or import as another user."
        )
    earlier = {
        (each.record.id, each.record.version): each.record for each in entries if isinstance(each, EarlierVersion)
    }
    current = (entry.record for entry in held.values() if isinstance(entry, StoredFact))
    return {record.id for record in doubled} | {
        each.id for each in current if earlier.get((each.id, each.version)) != each
    }


def _age(entry: Entry) -> tuple[int, float, bool]:
    version = entry.record.version if isinstance(entry, StoredFact) else 0
    return version, entry.index_columns().get("at", 0.0), isinstance(entry, StoredTool) and entry.source is not None


def _put_entries(entries: list[Entry], batch: Batch) -> int:
    return len([batch.put(entry) for entry in _new_entries(entries, batch.partition)])


def _put_checkpoints(claim: Row, rows: list[Row], batch: Batch) -> bool:
    if (held := batch.get(CLAIM)) and held.lookup != claim.lookup:
        raise InvalidInputError(
            f"The checkpoints of thread {claim.body} are another user's here. Nothing was imported."
        )
    for row in (claim, *rows):
        if batch.get(row.id) is None:
            batch.put_verbatim(row._replace(owner=claim.owner))
    if batch.rows:
        batch.delete(*batch.partition.get_many([DELETED]))
    return bool(batch.rows)
