"""Rows in PostgreSQL. A read or a commit is one statement, and one round trip."""

import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from retentive.errors import RetentiveWarning
from retentive.locks import Level, Lock
from retentive.storage.backends.local import LocalBackend
from retentive.storage.backends.postgres.connections import Connections, fetch
from retentive.storage.backends.postgres.schema import (
    COLUMN_TYPES,
    COLUMNS,
    condition,
    create,
    stored_format,
    take_lock,
)
from retentive.storage.backends.postgres.search_table import PostgresSearchTable
from retentive.storage.backends.protocol import START, Conflict
from retentive.storage.rows import TABLES, TOMBSTONE_SECONDS, Row, Where, by_owner, sequenced, table_of
from retentive.storage.versions import check_format

_PAGE_ROWS = 5000
_BYTES_PER_STATEMENT = 32_000_000
_SWEEP_SECONDS = 3600
_GENERATION = "concat(extract(epoch FROM pg_postmaster_start_time()), ' ', pg_relation_filenode(tableoid))"
"""A failover or a recovery starts another server, and restoring a dump gives `heads` another file."""
_ARRAYS = ", ".join(f"%b::{kind}[]" for kind in COLUMN_TYPES.values())
_OVERWRITE = "ON CONFLICT (owner, id) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in Row._fields[2:]
)


class PostgresBackend:
    """The back end for a PostgreSQL server.

    A commit moves its partition's row in `heads`, if that is still where the writer last saw it. That row's lock is the
    only one that a write takes, so writers for different users never wait for each other.
    """

    lock_reaches_all = commits_quickly = True
    generation: object = None

    def __init__(self, url: str, /, *, options: Mapping[str, str], sync_each_write: bool) -> None:
        self.connections = Connections(url, options)
        self._schema = self.connections.schema
        self._upkeep, self._swept = Lock(Level.UPKEEP), 0.0
        with self.connections.direct() as connection:
            self.format = stored_format(connection, self.connections) or create(connection, self.connections)
        check_format(self.format, self.connections.location)

    @staticmethod
    def exists(url: str, /) -> bool:
        with (connections := Connections(url, {})).direct() as connection:
            return stored_format(connection, connections) is not None

    def set_format(self, version: int) -> None:
        self.connections.rows(f"UPDATE {self._schema}.store SET format = %s", version)
        self.format = version

    def select(self, where: Where) -> list[Row]:
        return sorted(map(Row._make, self._query(COLUMNS, where)), key=lambda row: row.seq)

    def keys(self, where: Where) -> dict[str, list[str]]:
        return by_owner((owner, id) for _, owner, id in sorted(self._query("seq, owner, id", where)))

    def count(self, where: Where) -> int:
        test, values = condition(where)
        limit = f"LIMIT {where.latest}" if where.latest is not None else ""
        matches = f"SELECT FROM {self._schema}.{where.source} WHERE {test} {limit}"
        return int(self.connections.rows(f"SELECT count(*) FROM ({matches}) AS matches", *values)[0][0])

    def head(self, owner: str) -> int:
        query = f"SELECT seq, {_GENERATION} FROM {self._schema}.heads WHERE owner = %s"
        if not (found := self.connections.rows(query, owner, prepare=True)):
            return START
        seq, self.generation = found[0]
        return int(seq)

    def changes(self, owner: str, since: int) -> tuple[list[Row], int]:
        if since and self.head(owner) == since:  # far quicker to plan than the query below
            return [], since
        later = f"SELECT {COLUMNS} FROM {self._schema}.{table_of(owner)} WHERE owner = %s AND seq > %s"
        head = f"SELECT seq, {_GENERATION} FROM {self._schema}.heads WHERE owner = %s OFFSET 0"
        query = f"SELECT * FROM ({head}) AS head LEFT JOIN ({later}) AS later ON true"
        if not (found := self.connections.rows(query, owner, owner, since)):
            return [], START
        cursor, self.generation = found[0][:2]
        # The server would sort a large partition's rows in a temporary file.
        return sorted((Row._make(each[2:]) for each in found if each[2]), key=lambda row: row.seq), cursor

    def commit(self, owner: str, rows: Sequence[Row], after: int) -> list[Row]:
        rows = sequenced(rows, after)
        if not self.connections.retried(partial(self._commit, rows, after)):
            raise Conflict
        return rows

    def exclusive(self, owner: str) -> AbstractContextManager[object]:
        return nullcontext()

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._upkeep, self.connections.transaction() as connection:
            take_lock(connection, self.connections, "upkeep")
            yield

    def stream(self, where: Where) -> Iterator[list[Row]]:
        with self.connections.transaction() as connection:
            yield from self._pages(connection, where)

    def search_table(self, name: str) -> PostgresSearchTable:
        return PostgresSearchTable(self.connections, name)

    def search_table_names(self) -> list[str]:
        return [name for (name,) in self.connections.rows(f"SELECT name FROM {self._schema}.search_tables")]

    def maintain(self, *, wait: bool) -> bool:
        """Deletes old tombstones, by the server's clock."""
        if not self._swept or time.monotonic() - self._swept > _SWEEP_SECONDS:
            self._swept = time.monotonic()
            for table in TABLES:
                old = f"(extract(epoch FROM now()) - {TOMBSTONE_SECONDS}) * 1e6"
                self.connections.rows(f"DELETE FROM {self._schema}.{table} WHERE type = '' AND seq < {old}")
        return True

    def purge_files(self, *, urgent: bool) -> None:
        """Frees the space of overwritten rows. PostgreSQL has no way to wipe it, or its write-ahead log."""
        if urgent and (problem := self._vacuum_problem()):
            warnings.warn(problem, RetentiveWarning, stacklevel=2)
        for table in TABLES:
            self.connections.rows(f"VACUUM (SKIP_LOCKED, TRUNCATE false) {self._schema}.{table}")

    def copy_to(self, folder: Path) -> None:
        with self.connections.transaction("REPEATABLE READ") as connection:
            tables = {name: self._pages(connection, Where(table=name)) for name in TABLES}
            LocalBackend(str(folder), options={}, sync_each_write=False).fill(tables)

    def problems(self) -> list[str]:
        query = "SELECT name FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'"
        unsynced = [
            f"The server has {name} off, so a crash can lose writes that were acknowledged. Turn it on."
            for (name,) in self.connections.rows(query)
        ]
        return [*unsynced, *filter(None, [self._vacuum_problem()])]

    def disk_bytes(self) -> int:
        tables = "pg_class JOIN pg_namespace AS space ON space.oid = relnamespace WHERE nspname = %s AND relkind = 'r'"
        query = f"SELECT sum(pg_total_relation_size(pg_class.oid)) FROM {tables}"
        return int(self.connections.rows(query, self.connections.schema_name)[0][0])

    @contextmanager
    def suspended(self) -> Iterator[None]:
        with self._upkeep:
            self.connections.release()
            yield

    def _vacuum_problem(self) -> str | None:
        """Says so if the server would skip this role's `VACUUM`, which it does with no error."""
        query = """
            SELECT FROM pg_class JOIN pg_namespace AS space ON space.oid = relnamespace
            WHERE nspname = %s AND relname = ANY(%s::text[]) AND NOT pg_has_role(relowner, 'USAGE')
            AND NOT pg_has_role((SELECT datdba FROM pg_database WHERE datname = current_database()), 'USAGE')
            AND CASE WHEN current_setting('server_version_num')::int < 170000 THEN true
                ELSE NOT has_table_privilege(pg_class.oid, 'MAINTAIN') END
        """
        if not self.connections.rows(f"SELECT EXISTS ({query})", self.connections.schema_name, list(TABLES))[0][0]:
            return None
        return (
            f"This role may not vacuum the tables of the schema {self.connections.schema_name!r}, so erased rows stay "
            "in the server's files until autovacuum frees them. Connect as their owner, or grant the role MAINTAIN."
        )

    def _query(self, columns: str, where: Where) -> list[Any]:
        test, values = condition(where)
        latest = f"ORDER BY at DESC, seq DESC LIMIT {where.latest}" if where.latest is not None else ""
        return self.connections.rows(
            f"SELECT {columns} FROM {self._schema}.{where.source} WHERE {test} {latest}", *values
        )

    def _pages(self, connection: Any, where: Where) -> Iterator[list[Row]]:
        test, values = condition(where)
        with connection.cursor(where.source, binary=True) as cursor:
            cursor.execute(f"SELECT {COLUMNS} FROM {self._schema}.{where.source} WHERE {test}", values)
            while page := cursor.fetchmany(_PAGE_ROWS):
                yield list(map(Row._make, page))

    def _commit(self, rows: list[Row], after: int, connection: Any, repeat: bool) -> bool:
        first, *rest = _by_size(rows)
        owner, table = rows[0].owner, f"{self._schema}.{table_of(rows[0].owner)}"
        put = f"INSERT INTO {table} SELECT * FROM unnest({_ARRAYS})"
        if after == START:
            move = f"INSERT INTO {self._schema}.heads (seq, owner) VALUES (%s, %s) ON CONFLICT DO NOTHING"
        else:
            move = f"UPDATE {self._schema}.heads SET seq = %s WHERE owner = %s AND seq = %s"
        query = f"""
            WITH moved AS ({move} RETURNING 1), put AS ({put} WHERE EXISTS (SELECT FROM moved) {_OVERWRITE})
            SELECT * FROM moved
        """
        expected = () if after == START else (after,)
        with connection.transaction() if rest else nullcontext():
            if fetch(connection, query, rows[-1].seq, owner, *expected, *_arrays(first), prepare=True):
                for part in rest:
                    fetch(connection, f"{put} {_OVERWRITE}", *_arrays(part))
                return True
        # The attempt that lost its connection may have been committed all the same.
        mine = {(row.id, row.seq, row.body) for row in rows[:_PAGE_ROWS]}
        query = f"SELECT id, seq, body FROM {table} WHERE owner = %s AND seq BETWEEN %s AND %s"
        last = rows[:_PAGE_ROWS][-1].seq
        return repeat and not mine.isdisjoint(fetch(connection, query, owner, rows[0].seq, last))


def _by_size(rows: list[Row]) -> list[list[Row]]:
    """Splits a batch, since a statement's values must be well under PostgreSQL's limit of a gigabyte."""
    parts: list[list[Row]] = [[]]
    room = _BYTES_PER_STATEMENT
    for row in rows:
        if (room := room - row.size) < 0 and parts[-1]:
            parts.append([])
            room = _BYTES_PER_STATEMENT - row.size
        parts[-1].append(row)
    return parts


def _arrays(rows: list[Row]) -> list[list[Any]]:
    kinds = Row.__annotations__.values()
    return [list(map(kind, column)) for kind, column in zip(kinds, zip(*rows, strict=True), strict=True)]
