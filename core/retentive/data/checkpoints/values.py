"""Values stored by their content, so that a message is stored once however many checkpoints hold it.

A list of messages is a delta on the longest start of it that is already stored, which is usually its parent's.
"""

import json
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, Protocol

from retentive.errors import StoreError
from retentive.storage.batch import Batch
from retentive.storage.partition import Partition
from retentive.storage.rows import Row

LEAF, LIST, FIELDS = TYPES = ("leaf", "list", "fields")
"""The types of row that hold a value.

LEAF: one value, serialised whole. LIST: items appended to the list in `parent`. FIELDS: a dict, in `parent`, whose
message lists are stored separately.
"""


class Codec(Protocol):
    """A framework's way of serialising the values in its checkpoints."""

    def dumps(self, value: Any) -> tuple[str, bytes]:
        """Serialises a value to a type tag and bytes."""
        ...

    def loads(self, tag: str, data: bytes) -> Any:
        """Restores a value from what `dumps` returned."""
        ...

    def fingerprint(self, value: Any) -> bytes | None:
        """Returns bytes that are equal only for equal values and cheaper than `dumps`, or None if there are none."""

    def is_message(self, value: Any) -> bool:
        """Tells whether a value is a message, so that lists of them can be stored as deltas."""
        ...


class Writer:
    """A writer that stores values by their content, each only once."""

    def __init__(self, batch: Batch, codec: Codec) -> None:
        self._batch, self._codec = batch, codec
        self._salted = blake2b(batch.partition.owner.encode(), digest_size=12)

    def put(self, value: Any) -> str:
        """Stores a value, and returns its id."""
        if self._is_conversation(value):
            return self._list(list(value))
        if type(value) is dict and (lists := [key for key, item in value.items() if self._is_conversation(item)]):
            # Keys go by their position, so that an encrypting codec hides them too.
            places = json.dumps([[[*value].index(key), self.put(value[key])] for key in lists])
            rest = self._leaf(value | dict.fromkeys(lists))
            return self._store(self._digest(f"{FIELDS}{rest}{places}".encode()), FIELDS, places, parent=rest)
        return self._leaf(value)

    def _is_conversation(self, value: Any) -> bool:
        return type(value) is list and bool(value) and self._codec.is_message(value[0])

    def _leaf(self, value: Any) -> str:
        fingerprint = self._codec.fingerprint(value)
        if fingerprint is not None and self._batch.get(id := self._digest(fingerprint)):
            return id
        tag, data = self._codec.dumps(value)
        # The graph runs on while it is being saved, and may have changed the value in between.
        if fingerprint is None or fingerprint != self._codec.fingerprint(value):
            id = self._digest(f"{LEAF}{tag}:".encode() + data)
        return self._store(id, LEAF, tag, blob=data)

    def _list(self, items: list[Any]) -> str:
        """Stores a list. Its id is a running hash of its items, so the id of each of its prefixes is known too."""
        marks = list(map(self._mark, items))
        running, starts = self._salted.copy(), []
        for mark in marks:
            running.update(mark)
            starts.append(running.hexdigest())
        known = next((length for length in range(len(items), 0, -1) if self._batch.get(starts[length - 1])), 0)
        start, added = starts[known - 1] if known else "", " ".join(map(self._leaf, items[known:]))
        unchanged = marks[known:] == list(map(self._mark, items[known:]))
        id = starts[-1] if unchanged else self._digest(f"{LIST}{start} {added}".encode())
        return self._store(id, LIST, added, parent=start)

    def _mark(self, item: Any) -> bytes:
        return self._codec.fingerprint(item) or self._leaf(item).encode()

    def _store(self, id: str, type: str, body: str, *, parent: str = "", blob: bytes = b"") -> str:
        if self._batch.get(id) is None:
            self._batch.put_verbatim(Row(self._batch.partition.owner, id, type, parent=parent, body=body, blob=blob))
        return id

    def _digest(self, data: bytes) -> str:
        digest = self._salted.copy()
        digest.update(b"\0" + data)  # no list's id starts like this
        return digest.hexdigest()


def load(partition: Partition, id: str, codec: Codec) -> Any:
    """Rebuilds the value with this id."""
    row = _existing(partition, id)
    if row.type == LEAF:
        return codec.loads(row.body, row.blob)
    if row.type == FIELDS:
        fields = load(partition, row.parent, codec)
        keys = [*fields]
        return fields | {keys[place]: load(partition, part, codec) for place, part in json.loads(row.body)}
    deltas = [row.body]
    while row.parent:
        row = _existing(partition, row.parent)
        deltas.append(row.body)
    return [load(partition, item, codec) for delta in reversed(deltas) for item in delta.split()]


def reachable(partition: Partition, ids: Iterable[str]) -> set[str]:
    """Returns the ids of these values, and of all that they are made of."""
    found: set[str] = set()
    pending = list(ids)
    while pending:
        if (id := pending.pop()) and id not in found:
            found.add(id)
            row = _existing(partition, id)
            pending.append(row.parent)
            if row.type != LEAF:
                pending += row.body.split() if row.type == LIST else [part for _, part in json.loads(row.body)]
    return found


def _existing(partition: Partition, id: str) -> Row:
    if (row := partition.get(id)) is None:
        raise StoreError(f"A checkpoint needs the value {id}, which is missing. Run `retentive doctor`.")
    return row
