"""One Lance table of rows. Importing LanceDB takes a second or more, so it waits until a table is used."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial
from typing import Any, TypeVar

from retentive.errors import RetentiveError, StoreError
from retentive.store.backend import Conflict
from retentive.store.rows import HEAD, TOMBSTONE_SECONDS, Row, Where, quoted

T = TypeVar("T")

NO_VERSIONS = timedelta(milliseconds=1)
"""Keeps only the latest. Readers retry when their version goes, which is what LanceDB's warning at zero is about."""
COMMITS_PER_COMPACTION = 24
_INDEXED_FROM_ROWS = 20_000
"""Below this a scan is as quick as an index, and erasure has no index to rebuild."""
_INDEXED_COLUMNS = ("key", "owner", "thread", "lookup", "seq")
_ROWS_PER_FRAGMENT = 10_000
_READ_ATTEMPTS = 6
_CONFLICTS = ("commit conflict", "retryable", "concurrent writers", "incompatible transaction", "divide by zero")
_MOVED = ("not found", "no such file", "nosuchkey")
_FORMAT_KEY = "retentive:format"


class LanceTable:
    def __init__(self, uri: str, name: str, options: Mapping[str, str]) -> None:
        self._uri, self._name, self._options = uri, name, dict(options)
        self._contested = "://" in uri
        """Whether others may write at the same time, since there is no lock to take."""
        self._handle: Any = None

    def open(self) -> bool:
        """Whether the table exists."""
        if self._handle is None:
            self._handle = self._guarded("open", self._connect)
        return self._handle is not None

    def create(self) -> None:
        """Not atomic: the later of two racing creators may overwrite the table. Call `set_format` before writing."""
        try:
            self._guarded(
                "create",
                lambda: self._database().create_table(self._name, schema=_schema(), storage_options=self._options),
            )
        except StoreError as error:
            if "already exists" not in str(error):
                raise

    def format(self) -> int | None:
        """None until the table is ready for writers."""
        found = self._read(lambda table: table.schema.field("key").metadata or {}).get(_FORMAT_KEY.encode())
        return None if found is None else int(found)

    def set_format(self, version: int) -> None:
        def run() -> None:
            table = self._table()
            if not any(b"primary-key" in key for key in table.schema.field("key").metadata or {}):
                table.set_unenforced_primary_key("key")
            table.update_field_metadata({"path": "key", "metadata": {_FORMAT_KEY: str(version)}})

        self._guarded("prepare", run)

    def release(self) -> None:
        self._handle = None

    def version(self) -> int:
        return int(self._read(lambda table: table.version))

    def select(self, where: Where, limit: int | None = None) -> list[Row]:
        def query(table: Any) -> Any:
            scan = table.search().where(_predicate(where)).select(list(Row._fields)).limit(limit)
            return (scan if limit is None else scan.order_by([_newest_first()])).to_arrow()

        return to_rows(self._read(query))

    def keys(self, where: Where) -> list[tuple[str, str]]:
        found = self._read(
            lambda table: table.search().where(_predicate(where)).select(["owner", "id", "seq"]).limit(None).to_arrow()
        ).sort_by("seq")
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
        merge = self._table().merge_insert("key").when_matched_update_all(where=guard).when_not_matched_insert_all()
        return int(self._guarded("write", lambda: merge.execute(to_arrow(rows))).version)

    def needs_compaction(self) -> bool:
        fragments = self._read(lambda table: table.stats())
        spare = fragments["fragment_stats"]["num_fragments"] - 2 * fragments["num_rows"] // _ROWS_PER_FRAGMENT
        return bool(spare >= COMMITS_PER_COMPACTION or self._lacks_indexes())

    def compact(self, keep: timedelta) -> None:
        """Merges small files, updates the indexes, and removes versions older than `keep`."""

        def run() -> None:
            table = self._table()
            stale = f"type = '' AND id != '{HEAD}' AND seq < {int((time.time() - TOMBSTONE_SECONDS) * 1e6)}"
            if table.count_rows(stale):
                table.delete(stale)
            if self._lacks_indexes():
                self._build_indexes()
            table.optimize(cleanup_older_than=keep, compaction_options={"target_rows_per_fragment": _ROWS_PER_FRAGMENT})

        self._guarded("compact", run)

    def scrub(self, keep: timedelta, *, sole_writer: bool) -> None:
        """Rewrites every file that holds a deleted row, and removes the versions older than `keep`.

        The indexes hold only opaque keys, so they need no rebuilding. What a killed writer left behind can be told
        from a write in progress only by the sole writer.
        """
        options = {"target_rows_per_fragment": _ROWS_PER_FRAGMENT, "materialize_deletions_threshold": 0.0}
        optimize = partial(
            self._table().optimize,
            cleanup_older_than=keep,
            delete_unverified=sole_writer,
            compaction_options=options,
        )
        self._guarded("scrub", optimize)

    def copy_to(self, other: "LanceTable") -> None:
        """As of one version, and without tombstones."""

        def run(table: Any) -> None:
            rows = table.search().where(Where().sql()).limit(None).to_batches(_ROWS_PER_FRAGMENT)
            other._table().add(rows)

        self._read(run)

    def disk_bytes(self) -> int:
        return int(self._read(lambda table: table.stats())["total_bytes"])

    def _lacks_indexes(self) -> bool:
        return self._read(
            lambda table: table.count_rows() >= _INDEXED_FROM_ROWS and len(table.list_indices()) < len(_INDEXED_COLUMNS)
        )

    def _build_indexes(self) -> None:
        from lancedb.index import BTree

        for column in _INDEXED_COLUMNS:
            self._table().create_index(column, config=BTree(), replace=True)

    def _table(self) -> Any:
        handle = self._handle
        while handle is None:
            if not self.open():
                raise StoreError(f"The table {self._name!r} is missing from {self._uri}. Restore it from a backup.")
            handle = self._handle
        return handle

    def _database(self) -> Any:
        import lancedb

        return lancedb.connect(self._uri, read_consistency_interval=timedelta(0), storage_options=self._options)

    def _connect(self) -> Any:
        try:
            return self._database().open_table(self._name, storage_options=self._options)
        except ValueError as error:
            if "not found" not in str(error):
                raise
            return None

    def _read(self, query: Callable[[Any], T]) -> T:
        """Compaction elsewhere may remove the files of the version being read; the next version has the same rows."""
        for attempt in range(1, _READ_ATTEMPTS):
            try:
                return self._guarded("read", lambda: query(self._table()))
            except StoreError as error:
                if not _files_moved(error):
                    raise
                self.release()
                time.sleep(0.01 * attempt**2)
        return self._guarded("read", lambda: query(self._table()))

    def _guarded(self, verb: str, action: Callable[[], T]) -> T:
        try:
            return action()
        except RetentiveError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            # A write that loses its files to another machine's clean-up has committed nothing, so it can be repeated.
            signs = (*_CONFLICTS, *_MOVED) if self._contested else _CONFLICTS
            if verb not in ("read", "open", "create") and any(sign in str(error).lower() for sign in signs):
                raise Conflict from error
            raise StoreError(
                f"Could not {verb} the table {self._name!r} in {self._uri}: {error}. "
                "Check that the location can be reached and written and has free space, then run `retentive doctor`."
            ) from error


def to_rows(table: Any) -> list[Row]:
    rows = map(Row._make, zip(*(table[name].to_pylist() for name in Row._fields), strict=True))
    return sorted(rows, key=lambda row: row.seq)


def to_arrow(rows: Sequence[Row]) -> Any:
    import pyarrow as pa

    # Rows of one owner are read together, and reading is far quicker when they lie together.
    rows = sorted(rows, key=lambda row: row.owner)
    return pa.table([[row.owner + row.id for row in rows], *map(list, zip(*rows, strict=True))], schema=_schema())


def _predicate(where: Where) -> str:
    if where.owner and where.ids:
        keys = ", ".join(quoted(where.owner + id) for id in where.ids)
        return f"key IN ({keys}) AND {replace(where, owner=None, ids=None).sql()}"
    return where.sql()


def _files_moved(error: StoreError) -> bool:
    return any(sign in str(error).lower() for sign in _MOVED)


def _newest_first() -> Any:
    from lancedb.query import ColumnOrdering

    return ColumnOrdering(column_name="seq", ascending=False)


@cache
def _schema() -> Any:
    import pyarrow as pa

    types = {str: pa.string(), bytes: pa.large_binary(), float: pa.float64(), int: pa.int64()}
    columns = [(name, types[kind]) for name, kind in Row.__annotations__.items()]
    return pa.schema([pa.field("key", pa.string(), nullable=False), *columns])
