"""Results as Arrow tables and pandas frames. Importing pyarrow is slow, so it waits until a table is asked for."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import cache
from importlib import import_module
from typing import Any

from retentive.errors import needs_extra
from retentive.types.plain import jsonable

_OMITTED = {"similar", "order", "native", "raw_args", "is_output", "is_receipt"}


def columns_of(kind: Any, *without: str) -> list[str]:
    """Lists the fields of a dataclass that a table shows."""
    return [field.name for field in fields(kind) if field.name not in (*_OMITTED, *without)]


def as_arrow(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Any:
    """Builds a `pyarrow.Table`. Each row is some objects, of which the first that has a column gives its value."""
    import pyarrow as pa

    schema = pa.schema({name: _column_types().get(name, pa.string()) for name in columns})
    return pa.Table.from_pylist([{name: _cell(name, row) for name in columns} for row in rows], schema)


def as_pandas(table: Any) -> Any:
    """Converts an Arrow table to a `DataFrame`, or names the extra that brings pandas."""
    with needs_extra("notebook"):
        import_module("pandas")
    return table.to_pandas()


def _cell(name: str, sources: Sequence[object]) -> object:
    value = next(getattr(source, name) for source in sources if hasattr(source, name))
    if name in _column_types() or value is None or isinstance(value, str):
        return value
    return json.dumps(jsonable(value), ensure_ascii=False)


@cache
def _column_types() -> dict[str, Any]:
    """Returns the types of the columns that are not text."""
    import pyarrow as pa

    return {
        **dict.fromkeys(("at", "expires", "created", "updated"), pa.timestamp("us", "UTC")),
        **dict.fromkeys(("version", "message_count", "level", "tokens", "media", "step"), pa.int64()),
        **dict.fromkeys(("score", "duration"), pa.float64()),
        **dict.fromkeys(("pinned", "success", "shared", "partial"), pa.bool_()),
        **dict.fromkeys(("tags", "source_ids", "namespace"), pa.list_(pa.string())),
        "discovered": pa.date32(),
    }
