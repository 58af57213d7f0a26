"""A Lance table of rows."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache
from typing import Any

import numpy as np

from retentive.errors import StoreError
from retentive.storage.backends.lance import LanceTable
from retentive.storage.rows import HEAD, TOMBSTONE_SECONDS, Row, Where, quoted

_INDEXED_FROM_ROWS = 20_000
"""Below this a scan is as quick as an index."""
_INDEXED_COLUMNS = ("key", "owner", "thread", "lookup", "parent", "seq", "type")
_ROWS_PER_FRAGMENT = 10_000
_FORMAT_KEY = "retentive:format"


class RowTable(LanceTable):
    """A Lance table that holds rows."""

    def create(self) -> None:
        """Creates the table. The later of two racing creators may overwrite it, so call `set_format` before writing."""
        try:
            self._create(_schema())
        except StoreError as error:
            if "already exists" not in str(error):
                raise

    def format(self) -> int | None:
        """Returns the table's format, or None until it is ready for writers."""
        found = self._read(_key_metadata).get(_FORMAT_KEY.encode())
        return None if found is None else int(found)

    def set_format(self, version: int) -> None:
        """Records the format and sets the primary key, which makes the table ready for writers."""

        def change(table: Any) -> None:
            try:
                table.set_unenforced_primary_key("key")
            except ValueError:
                # It can be set only once. Looking first would not do, as a racing creator may set it in between.
                if not any(b"primary-key" in name for name in _key_metadata(table)):
                    raise
            table.update_field_metadata({"path": "key", "metadata": {_FORMAT_KEY: str(version)}})

        self._write("prepare", change)

    def version(self) -> int:
        return int(self._read(lambda table: table.version))

    def select(self, where: Where) -> list[Row]:
        if where.latest is not None:  # the times alone are quick to scan
            times = self._read(lambda table: _scan(table, where, ["at"]).to_arrow())["at"].to_numpy()
            since = float(np.sort(times)[-where.latest]) if 0 < where.latest < len(times) else None
            return where.last_of(self.select(replace(where, latest=None, not_before=since))) if where.latest else []
        return _to_rows(self._read(lambda table: _scan(table, where, Row._fields).to_arrow()))

    def stream(self, where: Where) -> Iterator[list[Row]]:
        """Yields the rows that match in pages, as of one version."""
        pages = self._read(lambda table: iter(_scan(table, where, Row._fields).to_batches(_ROWS_PER_FRAGMENT)))
        while (page := self._guarded("read", lambda: next(pages, None))) is not None:
            yield _to_rows(page)

    def keys(self, where: Where) -> list[tuple[str, str]]:
        found = self._read(lambda table: _scan(table, where, ("owner", "id", "seq")).to_arrow()).sort_by("seq")
        return list(zip(found["owner"].to_pylist(), found["id"].to_pylist(), strict=True))

    def count(self, where: Where) -> int:
        return int(self._read(lambda table: table.count_rows(_predicate(where))))

    def upsert(self, rows: Sequence[Row], expected_head: int | None = None) -> int:
        """Commits, and returns the new version. Raises `Conflict` if a head row among them is not as expected."""
        guard = None
        if expected_head is not None:
            # Lance has no compare-and-swap, but it runs a merge again after a conflicting commit, and gives up the
            # whole merge if its condition fails to evaluate. So the condition divides by zero when the head has moved.
            guard = f"1 / CAST(target.id != '{HEAD}' OR target.seq = {expected_head} AS INT) = 1"

        def change(table: Any) -> int:
            merge = table.merge_insert("key").when_matched_update_all(where=guard).when_not_matched_insert_all()
            return int(merge.execute(_to_arrow(rows)).version)

        return self._write("write", change)

    def append(self, rows: Sequence[Row]) -> None:
        """Adds rows that the table cannot have yet."""
        self._write("write", lambda table: table.add(_to_arrow(rows)))

    def holds_any(self, rows: Sequence[Row]) -> bool:
        """Tells whether the table has any version of any of these rows, even a tombstone."""
        keys = ", ".join(quoted(row.owner + row.id) for row in rows)
        return bool(self._read(lambda table: table.count_rows(f"key IN ({keys})")))

    def needs_merging(self, spare_fragments: int) -> bool:
        """Tells whether the table has too many small files, or indexes that are missing or outgrown."""
        fragments = self._read(lambda table: table.stats())
        spare = fragments["fragment_stats"]["num_fragments"] - 2 * fragments["num_rows"] // _ROWS_PER_FRAGMENT
        return bool(spare >= spare_fragments or self._read(_lacks_indexes) or self._read(_outgrew_indexes))

    def merge_files(self, keep: timedelta, hot_seconds: float = 0) -> None:
        """Merges small files, updates the indexes, and removes versions older than `keep`.

        A write to any file being merged undoes all of it, so those written in the last `hot_seconds` are left out.
        """

        def change(table: Any) -> None:
            from lancedb.index import BTree

            stale = f"type = '' AND id != '{HEAD}' AND seq < {int((time.time() - TOMBSTONE_SECONDS) * 1e6)}"
            if table.count_rows(stale):
                table.delete(stale)
            for column in _INDEXED_COLUMNS if _lacks_indexes(table) else ():
                table.create_index(column, config=BTree(), replace=True)
            hot = _fragments_written_since(table, time.time() - hot_seconds) if hot_seconds else []
            options = {"target_rows_per_fragment": _ROWS_PER_FRAGMENT, "excluded_fragment_ids": hot}
            table.optimize(cleanup_older_than=keep, compaction_options=options)

        self._write("compact", change)

    def purge_files(self, keep: timedelta, *, sole_writer: bool) -> None:
        """Rewrites every file that holds a deleted row, and removes the versions older than `keep`.

        The indexes hold only hashes, so they need no rebuilding. What a killed writer left behind can be told
        from a write in progress only by the sole writer.
        """
        options = {"target_rows_per_fragment": _ROWS_PER_FRAGMENT, "materialize_deletions_threshold": 0.0}
        self._write(
            "purge",
            lambda table: table.optimize(
                cleanup_older_than=keep, delete_unverified=sole_writer, compaction_options=options
            ),
        )

    def versions(self) -> list[int]:
        """Lists the versions that can still be read."""
        return [each["version"] for each in self._read(lambda table: table.list_versions())]

    def disk_bytes(self) -> int:
        return int(self._read(lambda table: table.stats())["total_bytes"])


def _key_metadata(table: Any) -> dict[bytes, bytes]:
    return table.schema.field("key").metadata or {}


def _lacks_indexes(table: Any) -> bool:
    return bool(table.count_rows() >= _INDEXED_FROM_ROWS and len(table.list_indices()) < len(_INDEXED_COLUMNS))


def _outgrew_indexes(table: Any) -> bool:
    """Tells whether too many rows are outside the indexes. Every read has to scan those."""
    stats = table.index_stats("key_idx")
    return bool(stats and stats.num_unindexed_rows >= max(_INDEXED_FROM_ROWS, stats.num_indexed_rows // 20))


def _fragments_written_since(table: Any, moment: float) -> list[int]:
    rows = _scan(table, Where(after_seq=int(moment * 1e6), tombstones=True), ["seq"]).with_row_id(True).to_arrow()
    return list({address >> 32 for address in rows["_rowid"].to_pylist()})


def _scan(table: Any, where: Where, columns: Sequence[str]) -> Any:
    return table.search().where(_predicate(where)).select(list(columns)).limit(None)


def _predicate(where: Where) -> str:
    if where.owner and where.ids:
        keys = ", ".join(quoted(where.owner + id) for id in where.ids)
        return f"key IN ({keys}) AND {replace(where, owner=None, ids=None).sql()}"
    return where.sql()


def _to_rows(table: Any) -> list[Row]:
    rows = map(Row._make, zip(*(table[name].to_pylist() for name in Row._fields), strict=True))
    return sorted(rows, key=lambda row: row.seq)


def _to_arrow(rows: Sequence[Row]) -> Any:
    import pyarrow as pa

    # Rows of one owner are read together, and reading is far quicker when they lie together.
    rows = sorted(rows, key=lambda row: row.owner)
    return pa.table([[row.owner + row.id for row in rows], *map(list, zip(*rows, strict=True))], schema=_schema())


@cache
def _schema() -> Any:
    import pyarrow as pa

    types = {str: pa.string(), bytes: pa.large_binary(), float: pa.float64(), int: pa.int64()}
    columns = [(name, types[kind]) for name, kind in Row.__annotations__.items()]
    return pa.schema([pa.field("key", pa.string(), nullable=False), *columns])
