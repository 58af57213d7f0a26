"""Changing the text inside stored checkpoints, with no framework at hand to load them."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import ormsgpack

from retentive.data.checkpoints.entries import POINT, StoredCheckpoint
from retentive.data.checkpoints.values import LEAF
from retentive.storage.batch import Batch
from retentive.storage.rows import Row

_EXTENSION = "\0extension"
"""The key under which an object is opened up. LangGraph packs each as an extension that holds MessagePack again."""
_KEYS = ormsgpack.OPT_NON_STR_KEYS
_WITHOUT_TEXT = ("null", "empty", "bytes", "bytearray")


def rewrite_rows(batch: Batch, rows: Iterable[Row], rewrite: Callable[[Any], Any]) -> bool:
    """Passes each value through `rewrite`, and tells whether all could be read: an encrypted or pickled one cannot.

    A value keeps its id, which is a hash of what it was. So a run that saves the old value again finds it stored.
    """
    all_read = True
    for row in (row for row in rows if row.type in (LEAF, POINT)):
        tag = row.body if row.type == LEAF else StoredCheckpoint.of(row).tag
        if tag not in ("msgpack", "json"):
            all_read &= tag in _WITHOUT_TEXT
        elif (new := rewrite(old := _opened(row.blob) if tag == "msgpack" else json.loads(row.blob))) != old:
            batch.put_verbatim(row._replace(blob=_packed(new) if tag == "msgpack" else json.dumps(new).encode()))
    return all_read


def _opened(data: bytes) -> Any:
    return ormsgpack.unpackb(data, ext_hook=lambda code, inner: {_EXTENSION: [code, _opened(inner)]}, option=_KEYS)


def _packed(value: Any) -> bytes:
    def closed(item: Any) -> Any:
        if isinstance(item, list):
            return list(map(closed, item))
        if not isinstance(item, dict):
            return item
        if _EXTENSION in item:
            return ormsgpack.Ext(item[_EXTENSION][0], _packed(item[_EXTENSION][1]))
        return {key: closed(each) for key, each in item.items()}

    return ormsgpack.packb(closed(value), option=_KEYS)
