"""A search table in PostgreSQL."""

from collections.abc import Iterable, Sequence

from retentive.storage.backends.postgres.connections import Connections, fetch
from retentive.storage.backends.protocol import Blobs


class PostgresSearchTable:
    """A `SearchTable` in PostgreSQL. It is built in one transaction, and dropping it deletes its files."""

    keeps_copies = False

    def __init__(self, connections: Connections, name: str) -> None:
        self.name, self._connections = name, connections
        self._table, self._catalogue = f'{connections.schema}."search {name}"', f"{connections.schema}.search_tables"

    def open(self) -> bool:
        return bool(self._connections.rows(f"SELECT name FROM {self._catalogue} WHERE name = %s", self.name))

    def build(self, parts: Iterable[Blobs]) -> None:
        with self._connections.transaction() as connection:
            fetch(connection, f"CREATE TABLE {self._table} (key int8, data bytea)")
            # The blobs hardly compress, and the planner's statistics must keep no sample of them.
            fetch(connection, f"ALTER TABLE {self._table} ALTER data SET STORAGE EXTERNAL, ALTER data SET STATISTICS 0")
            for part in parts:
                with connection.cursor().copy(f"COPY {self._table} FROM STDIN (FORMAT binary)", ()) as copy:
                    copy.set_types(["int8", "bytea"])
                    for blob in part:
                        copy.write_row(blob)
            fetch(connection, f"CREATE INDEX ON {self._table} (key)")
            fetch(connection, f"ANALYZE {self._table}")
            fetch(connection, f"INSERT INTO {self._catalogue} (name) VALUES (%s)", self.name)

    def read(self, keys: Sequence[int]) -> Blobs:
        return self._connections.rows(f"SELECT key, data FROM {self._table} WHERE key = ANY(%s::int8[])", list(keys))

    def drop(self) -> None:
        with self._connections.transaction() as connection:
            fetch(connection, f"DROP TABLE IF EXISTS {self._table}")
            fetch(connection, f"DELETE FROM {self._catalogue} WHERE name = %s", self.name)
