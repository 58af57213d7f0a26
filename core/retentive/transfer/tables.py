"""A user's stored data as an Arrow table."""

import time
from typing import Any

import numpy as np

from retentive.data.space import Space
from retentive.data.traces.entries import TraceCall
from retentive.data.traces.recording.untraced import complete_traces
from retentive.search.indexing.pending import index_pending
from retentive.storage.entry import Entry
from retentive.storage.lifecycle import TableLayout
from retentive.storage.rows import Row, dimension_of
from retentive.types.limits import one_of
from retentive.types.tables import as_arrow

_ALL = TableLayout(
    "all", ("id", "kind", "at", "thread", "role", "name", "title", "text"), lambda entry, _: [entry.hit()]
)


def user_table(space: Space, name: str, *, vectors: bool) -> Any:
    """Tabulates one kind of entry, or with the name "all" everything that can be searched."""
    import pyarrow as pa

    layouts = {_ALL.name: ("", _ALL)} | {
        lifecycle.table.name: (type, lifecycle.table)
        for type, lifecycle in Entry.lifecycles().items()
        if lifecycle.table
    }
    type, layout = layouts[one_of(name, layouts, "table")]
    if type == TraceCall.TYPE:
        complete_traces(space.engine, space.owner)
    if vectors:
        index_pending(space.store, space.engine.indexer, space.owner)
    now = time.time()
    rows = [row for row in space.store.scan(space.owner) if (row.type == type if type else row.cuts) and row.due > now]
    with space.read() as partition:
        table = as_arrow(layout.columns, (layout.sources(Entry.of(row), partition) for row in rows))
    if not vectors:
        return table
    return table.append_column("vector", pa.array(_vectors(space, rows), pa.list_(pa.float32())))


def _vectors(space: Space, rows: list[Row]) -> list[Any]:
    """Returns each row's first vector. A row that search needs none of, such as a bare tool call, is embedded now."""
    indexer, mark = space.engine.indexer, space.engine.indexer.current_mark()
    bare = [row for row in rows if mark and row.model == mark and not row.vectors]
    made = indexer.vectors([Entry.of(row).hit().text[slice(*row.passage_span(0))] for row in bare])
    by_id = {} if made is None else {row.id: vector for row, vector in zip(bare, made, strict=True)}
    return [by_id.get(row.id, _first_vector(row)) for row in rows]


def _first_vector(row: Row) -> Any:
    return np.frombuffer(row.vectors, np.float16, dimension_of(row.model)).astype(np.float32) if row.vectors else None
