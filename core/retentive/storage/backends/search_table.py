"""A search table in object storage, kept in Lance."""

from collections.abc import Iterable, Sequence
from typing import Any

from retentive.storage.backends.lance import NO_VERSIONS, LanceTable
from retentive.storage.backends.protocol import Blobs

_BYTES_PER_FILE = 32_000_000


class LanceSearchTable(LanceTable):
    """A `SearchTable` kept in Lance. A copy takes one request to read, where a row takes one for each column."""

    keeps_copies = True

    def build(self, parts: Iterable[Blobs]) -> None:
        import pyarrow as pa
        from lancedb.index import BTree

        schema = pa.schema({"key": pa.int64(), "data": pa.large_binary()})

        def change(table: Any) -> None:
            # Not as one stream: Lance would pull it on a thread that reading the rows needs too, and could deadlock.
            for blobs in _gathered(parts):
                table.add(pa.table(list(map(list, zip(*blobs, strict=True))), schema=schema))
            table.create_index("key", config=BTree())
            table.optimize(cleanup_older_than=NO_VERSIONS)

        self._create(schema)
        self._write("build", change)

    def read(self, keys: Sequence[int]) -> Blobs:
        wanted = f"key IN ({', '.join(map(str, keys))})"
        found = self._read(lambda table: table.search().where(wanted).select(["key", "data"]).limit(None).to_arrow())
        return list(zip(found["key"].to_pylist(), found["data"].to_pylist(), strict=True))

    def drop(self) -> None:
        self.release()
        self._guarded("drop", lambda: self._database().drop_table(self.name, ignore_missing=True))

    def siblings(self) -> list[str]:
        """Lists the names of all tables in the same place."""
        return list(self._guarded("list", lambda: self._database().list_tables().tables))


def _gathered(parts: Iterable[Blobs]) -> Iterable[Blobs]:
    """Joins small parts, since each write is a commit and a file."""
    blobs, size = list[tuple[int, bytes]](), 0
    for part in parts:
        blobs += part
        if (size := size + sum(len(data) for _, data in part)) > _BYTES_PER_FILE:
            yield blobs
            blobs, size = [], 0
    if blobs:
        yield blobs
