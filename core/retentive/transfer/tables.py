"""A user's data as Arrow tables and pandas frames."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import fields
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa

from retentive.data.facts import StoredFact
from retentive.data.key_value import KeyValueItem
from retentive.data.space import Space
from retentive.data.threads.entries import Node, StoredSummary
from retentive.data.traces.entries import TraceCall, TraceHead
from retentive.errors import needs_extra
from retentive.storage.entry import Entry
from retentive.storage.rows import Row, dimension_of
from retentive.tools.toolbox import StoredTool
from retentive.types import Hit, Message, Record, Summary, ToolCall, Trace
from retentive.types.limits import one_of
from retentive.types.trace import as_text, jsonable

_OMITTED = {"similar", "order", "native", "raw_args"}
_TIME = pa.timestamp("us", "UTC")
_TYPES = {
    **dict.fromkeys(("at", "expires", "created", "updated"), _TIME),
    **dict.fromkeys(("version", "message_count", "level", "tokens", "media", "step"), pa.int64()),
    **dict.fromkeys(("score", "duration"), pa.float64()),
    **dict.fromkeys(("pinned", "success", "shared", "partial"), pa.bool_()),
    **dict.fromkeys(("tags", "source_ids", "namespace"), pa.list_(pa.string())),
    "discovered": pa.date32(),
}
"""Any other column is text, and JSON where the value is nested."""


def _columns(kind: Any, *without: str) -> list[str]:
    return [field.name for field in fields(kind) if field.name not in (*_OMITTED, *without)]


_TABLES: dict[str, tuple[str | None, list[str], Callable[[Any], Sequence[object]]]] = {
    # The type of row, the columns, and the objects that are asked for each column in turn.
    "all": (None, ["id", "kind", "at", "thread", "role", "name", "title", "text"], lambda entry: [entry.hit()]),
    "memories": (StoredFact.TYPE, _columns(Record), lambda entry: [entry.record]),
    "messages": (Node.TYPE, ["thread", *_columns(Message)], lambda entry: [entry.message, entry]),
    "summaries": (StoredSummary.TYPE, _columns(Summary), lambda entry: [entry.summary]),
    "traces": (TraceHead.TYPE, _columns(Trace, "steps", "score"), lambda entry: [entry.trace]),
    "tool_calls": (TraceCall.TYPE, ["trace", "step", "thread", "at", *_columns(ToolCall)], lambda entry: [entry]),
    "tools": (StoredTool.TYPE, _columns(StoredTool), lambda entry: [entry]),
    "items": (KeyValueItem.TYPE, ["namespace", "key", "value", "created", "updated"], lambda entry: [entry]),
}


def user_table(space: Space, what: str, *, vectors: bool) -> Any:
    type, columns, parts = _TABLES[one_of(what, _TABLES, "table")]
    lines, embedded = [], []
    for row in space.engine.store.scan(space.owner):
        if (row.type == type if type else row.cuts) and row.due > time.time():
            entry = Entry.of(row)
            call = [_resolved(space, entry)] if type == TraceCall.TYPE else []
            lines.append(_line(columns, [*call, *parts(entry)]))
            embedded.append(_vector(row) if vectors else None)
    table = _table(columns, lines)
    return table.append_column("vector", pa.array(embedded, pa.list_(pa.float32()))) if vectors else table


def tabulated(results: Sequence[Any]) -> Any:
    """Hits, messages, records, summaries or traces."""
    columns = _columns(results[0] if results else Hit)
    return _table(columns, [_line(columns, [result]) for result in results])


def as_pandas(table: Any) -> Any:
    with needs_extra("notebook"):
        import_module("pandas")
    return table.to_pandas()


def _resolved(space: Space, entry: Any) -> ToolCall:
    with space.read() as partition:
        call: ToolCall = entry.resolved(partition)
    return call


def _line(columns: Sequence[str], parts: Sequence[object]) -> dict[str, Any]:
    values = {name: next(getattr(part, name) for part in parts if hasattr(part, name)) for name in columns}
    return {name: value if name in _TYPES or value is None else _text(value) for name, value in values.items()}


def _text(value: object) -> str:
    return as_text(value) if isinstance(value, str) else json.dumps(jsonable(value), ensure_ascii=False)


def _table(columns: Sequence[str], lines: list[dict[str, Any]]) -> Any:
    return pa.Table.from_pylist(lines, pa.schema({name: _TYPES.get(name, pa.string()) for name in columns}))


def _vector(row: Row) -> Any:
    """That of the first passage."""
    return np.frombuffer(row.vectors, np.float16, dimension_of(row.model)).astype(np.float32) if row.vectors else None
