"""Connections to a PostgreSQL server, which come back after a restart or a fork.

Nothing is kept in a session: no prepared statement, setting or lock outlasts its transaction. So a transaction pooler
may stand between.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from retentive.errors import InvalidInputError, StoreError, needs_extra
from retentive.storage.urls import split_options, without_password

T = TypeVar("T")

RECONNECT_SECONDS = 10.0
"""How long a call waits for a server that has gone away."""
_OPTIONS = {"schema": "retentive", "pool_size": "10"}
_LEAST_POOL = 4
"""Building a search table holds three connections."""
_DEFAULTS = {"connect_timeout": 5, "application_name": "retentive", "keepalives_idle": 30, "tcp_user_timeout": 30_000}


class Connections:
    """A pool of connections in autocommit mode, opened on first use."""

    def __init__(self, url: str, options: Mapping[str, str]) -> None:
        with needs_extra("postgres"):
            import psycopg
            import psycopg_pool

        self._psycopg, self._pools = psycopg, psycopg_pool
        self.location = without_password(url)
        url, in_url = split_options(f"postgresql://{url.partition('://')[2]}", _OPTIONS)
        if unknown := options.keys() - _OPTIONS.keys():
            raise InvalidInputError(f"Unknown option {min(unknown)!r} for PostgreSQL. Use: {', '.join(_OPTIONS)}.")
        chosen = _OPTIONS | in_url | dict(options)
        if not (str(chosen["pool_size"]).isdigit() and 0 < len(chosen["schema"].encode()) < 64):
            raise InvalidInputError("`pool_size` is a whole number, and `schema` a name of up to 63 bytes.")
        self.schema_name, self._size = chosen["schema"], max(int(chosen["pool_size"]), _LEAST_POOL)
        self.schema = '"' + self.schema_name.replace('"', '""').replace("%", "%%") + '"'
        """Quoted for a query."""
        try:
            given = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # its message quotes the URL, password and all
            raise InvalidInputError(
                f"{self.location} is not a PostgreSQL URL. Write postgresql://user:password@host:5432/database, "
                "with any special character percent-encoded."
            ) from None
        self._settings: dict[str, Any] = (
            _DEFAULTS | given | {"autocommit": True, "prepare_threshold": None, "client_encoding": "utf8"}
        )
        self._pool: Any = None
        self._pid, self._lock = os.getpid(), threading.RLock()
        self.round_trips = 0

    @contextmanager
    def direct(self) -> Iterator[Any]:
        """Yields a connection outside the pool, so that a wrong address or password is an error at once."""
        with self._explained(), self._connected() as connection:
            yield connection

    def _connected(self) -> Any:
        deadline = time.monotonic() + RECONNECT_SECONDS
        while True:
            try:
                return self._psycopg.connect(**self._settings)
            except self._psycopg.OperationalError as error:
                # A refused connection is likelier a wrong address than a restart, so it is not waited for as long.
                waits = 1 if "the database system is" in str(error) else 0.2 if "refused" in str(error) else 0
                if deadline - time.monotonic() <= RECONNECT_SECONDS * (1 - waits):
                    raise
                time.sleep(0.1)

    def rows(self, query: str, *values: object) -> list[Any]:
        """Runs one statement that is safe to repeat, and returns its rows."""
        return self.retried(lambda connection, _: fetch(connection, query, *values))

    def retried(self, action: Callable[[Any, bool], T]) -> T:
        """Runs an action on a connection, and again on a new one if that is lost. It is told whether it is a repeat."""
        deadline, repeat = time.monotonic() + RECONNECT_SECONDS, False
        with self._explained():
            while True:
                try:
                    with self._borrowed(deadline) as connection:
                        self.round_trips += 1
                        return action(connection, repeat)
                except self._psycopg.OperationalError as error:
                    lost = (error.sqlstate or "08").startswith(("08", "57P"))
                    if not lost or time.monotonic() >= deadline:
                        raise
                    repeat = True
                    self.release()  # the pool's other connections went with it
                    time.sleep(0.1)

    @contextmanager
    def transaction(self, isolation: str = "READ COMMITTED") -> Iterator[Any]:
        """Yields a connection in a transaction, which is committed unless the block raises."""
        self.rows("SELECT 1")  # replaces the pool if the server has restarted
        deadline = time.monotonic() + RECONNECT_SECONDS
        with self._explained(), self._borrowed(deadline) as connection, connection.transaction():
            connection.execute(f"SET TRANSACTION ISOLATION LEVEL {isolation}")
            yield connection

    def release(self) -> None:
        """Closes the pool. The next call opens another."""
        with self._lock:
            pool, self._pool = self._pool, None
        if pool:
            pool.close(timeout=0.5)

    @contextmanager
    def _borrowed(self, deadline: float) -> Iterator[Any]:
        if self._pid != os.getpid():  # a forked child has the parent's sockets, and none of the pool's threads
            self._pid, self._lock, self._inherited, self._pool = os.getpid(), threading.RLock(), self._pool, None
        with self._lock:
            pool = self._pool = self._pool or self._pools.ConnectionPool(
                kwargs=self._settings, min_size=1, max_size=self._size, num_workers=1, open=True, reconnect_timeout=1
            )
        # The pool backs off for longer and longer, so it is not waited for unless it is only busy.
        while True:
            try:
                connection = pool.getconn(timeout=1)
                break
            except self._pools.PoolTimeout:
                if pool.get_stats().get("connections_errors") or time.monotonic() > deadline + RECONNECT_SECONDS:
                    self._psycopg.connect(**self._settings).close()  # raises the server's own reason
                    raise
        try:
            yield connection
        finally:
            pool.putconn(connection)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._psycopg.Error as error:
            cause = " ".join(str(error).split())[:300].rstrip(".")
            raise StoreError(
                f"Could not use {self.location}: {cause}. Check that the server is up, and that the role may connect "
                f"and owns or may create the schema {self.schema_name!r}. Nothing was half written."
            ) from error


def fetch(connection: Any, query: str, *values: object) -> list[Any]:
    """Runs a statement, and returns its rows if it has any."""
    cursor = connection.execute(query, values, binary=True)
    return cursor.fetchall() if cursor.pgresult.nfields else []
