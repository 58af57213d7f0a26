"""Connections to a PostgreSQL server, which come back after a restart or a fork.

A transaction pooler may stand between, so no setting or lock outlasts its transaction, and statements are prepared
only on a connection that reaches the server directly.
"""

import os
import random
import sys
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from retentive.errors import StoreError, needs_extra
from retentive.locks import Level, Lock
from retentive.storage import outages
from retentive.storage.backends.postgres.options import read_options
from retentive.storage.urls import without_password

T = TypeVar("T")

_RETRY_SECONDS = 30.0
"""How long a call goes on while the server is up, but the pool is busy or its statement keeps losing races."""
_REFUSED_SECONDS = 2.0
"""At opening, a refused connection is likelier a wrong address than a restart, so it is not waited for long."""
_LOST, _ROLLED_BACK = ("08", "57P"), ("40001", "40P01")
_REMEDIES = {
    "08": "Check that the server is up, and that the role may connect",
    "25006": "Connect to the primary server, as a role that may write",
    "42501": "The role must own the schema {schema!r}, or be allowed to create it",
    "42P01": "A table of the schema {schema!r} is missing. Restore it from a backup",
    "53": "The server is out of disk, memory or connections",
    "55P03": "Raise the role's lock_timeout",
    "57014": "Raise the role's statement_timeout",
}
"""By the start of an error's SQLSTATE."""
_NO_TIMEOUTS = """
    SELECT set_config(name, '0', true) FROM pg_settings
    WHERE name IN ('idle_in_transaction_session_timeout', 'lock_timeout', 'statement_timeout', 'transaction_timeout')
"""


class Connections:
    """A pool of connections in autocommit mode, opened on first use."""

    def __init__(self, url: str, options: Mapping[str, str]) -> None:
        with needs_extra("postgres"):
            import psycopg
            import psycopg_pool

        self._psycopg, self._pools = psycopg, psycopg_pool
        self.location = without_password(url)
        self.schema_name, self._size, self._settings = read_options(url, options)
        self.schema = '"' + self.schema_name.replace('"', '""').replace("%", "%%") + '"'
        """Quoted for a query."""
        self._server = outages.ServerMonitor(
            partial(_probe, psycopg, self._settings), partial(_explained, self.location.partition("?")[0], "")
        ).shared_as(tuple(sorted(self._settings.items())))
        self._connection_class = _watched_by(self._server, psycopg.Connection)
        self._pool: Any = None
        self._pid, self._lock = os.getpid(), Lock(Level.CONNECTION)
        self.round_trips = 0

    @contextmanager
    def direct(self) -> Iterator[Any]:
        """Yields a connection outside the pool, so that a wrong address or password is an error at once."""
        self._server.require_up()
        with self._errors(), self._connected() as connection:
            yield connection

    def rows(self, query: str, *values: object, prepare: bool = False) -> list[Any]:
        """Runs one statement that is safe to repeat, and returns its rows."""
        return self.retried(lambda connection, _: fetch(connection, query, *values, prepare=prepare))

    def retried(self, action: Callable[[Any, bool], T]) -> T:
        """Runs an action on a connection, and again if that is lost or the server asks for a retry.

        The action is told whether an earlier attempt lost its connection, and so may have been committed.
        """
        self._server.require_up()
        started, was_lost = time.monotonic(), False
        with self._errors():
            while True:
                try:
                    with self._borrowed() as connection:
                        self.round_trips += 1
                        return action(connection, was_lost)
                except self._psycopg.OperationalError as error:
                    state, waited = error.sqlstate or "08", time.monotonic() - started
                    if state.startswith(_LOST) and waited < outages.PATIENCE_SECONDS:
                        was_lost = True
                        self.release()  # the pool's other connections went with it
                        self._server.await_answer(started)
                    elif state in _ROLLED_BACK and waited < _RETRY_SECONDS:
                        time.sleep(random.uniform(0, min(waited, 0.1)))
                    else:
                        raise

    @contextmanager
    def transaction(self, isolation: str = "READ COMMITTED") -> Iterator[Any]:
        """Yields a connection in a transaction for upkeep, to which the server's timeouts do not apply."""
        self.rows("SELECT 1")  # replaces the pool if the server has restarted
        with self._errors(), self._borrowed() as connection, long_transaction(connection, isolation):
            yield connection

    def release(self) -> None:
        """Closes the pool. The next call opens another."""
        with self._lock:
            pool, self._pool = self._pool, None
        if pool:
            pool.close(timeout=0.5)

    def _connected(self) -> Any:
        started = time.monotonic()
        while True:
            try:
                return self._connection_class.connect(**self._settings)
            except self._psycopg.OperationalError as error:
                is_starting = "the database system is" in str(error)
                is_refused = "refused" in str(error) or "closed the connection unexpectedly" in str(error)
                patience = outages.PATIENCE_SECONDS if is_starting else _REFUSED_SECONDS if is_refused else 0
                if time.monotonic() - started >= patience:
                    raise
                time.sleep(0.1)

    @contextmanager
    def _borrowed(self) -> Iterator[Any]:
        pool, started = self._open_pool(), time.monotonic()
        while True:
            try:
                connection = pool.getconn(timeout=1)
                break
            except self._pools.PoolTimeout:
                # A pool that cannot connect backs off for longer and longer, so only a busy one is waited for.
                if pool.get_stats().get("connections_errors") or time.monotonic() > started + _RETRY_SECONDS:
                    raise
                self._server.await_answer(time.monotonic() - 1, _is_refusal)
        try:
            yield connection
        finally:
            pool.putconn(connection)

    def _open_pool(self) -> Any:
        with self._lock:
            if self._pid != os.getpid():  # a forked child has the parent's sockets, and none of the pool's threads
                self._pid, self._inherited, self._pool = os.getpid(), self._pool, None
            self._pool = self._pool or self._pools.ConnectionPool(
                connection_class=self._connection_class,
                kwargs=self._settings,
                configure=_allow_preparing_if_direct,
                min_size=1,
                max_size=self._size,
                num_workers=1,
                open=True,
                reconnect_timeout=1,
            )
            return self._pool

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except self._psycopg.Error as error:
            raise _explained(self.location, self.schema_name, error) from error


def fetch(connection: Any, query: str, *values: object, prepare: bool = False) -> list[Any]:
    """Runs a statement, and returns its rows if it has any. `prepare` keeps its plan, if the connection allows that."""
    cursor = connection.execute(query, values, prepare=prepare, binary=True)
    return cursor.fetchall() if cursor.pgresult.nfields else []


@contextmanager
def long_transaction(connection: Any, isolation: str = "READ COMMITTED") -> Iterator[None]:
    """Runs a block in a transaction, whatever the server's default isolation and timeouts are."""
    with connection.transaction():
        connection.execute(f"SET TRANSACTION ISOLATION LEVEL {isolation}; {_NO_TIMEOUTS}")
        yield


def _allow_preparing_if_direct(connection: Any) -> None:
    """Lets a connection prepare statements if it has a session of its own. A pooler makes up a process id."""
    if fetch(connection, "SELECT pg_backend_pid()")[0][0] == connection.info.backend_pid:
        # No statement is prepared merely for being frequent, since the best plan of most depends on their values.
        connection.prepare_threshold = sys.maxsize


def _probe(psycopg: Any, settings: dict[str, Any]) -> None:
    with psycopg.connect(**settings) as connection:
        connection.execute("SELECT 1")  # a pooler takes connections even while its server is down


def _is_refusal(error: BaseException) -> bool:
    """Tells whether the server itself turned a probe away, as a full one does. It still serves its connections."""
    return "FATAL" in str(error)


def _explained(location: str, schema: str, error: BaseException) -> StoreError:
    cause, state = " ".join(str(error).split())[:300].rstrip("."), getattr(error, "sqlstate", None) or "08"
    remedy = next((each for start, each in _REMEDIES.items() if state.startswith(start)), "See the server's log")
    return StoreError(f"Could not use {location}: {cause}. {remedy.format(schema=schema)}. Nothing was half written.")


def _watched_by(server: outages.ServerMonitor, connection_class: Any) -> Any:
    """Returns a class of connections that stop waiting once the server is down. One that hangs closes no socket."""

    def watched(steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        ready, heard = None, time.monotonic()
        while True:
            try:
                awaited = steps.send(ready)
            except StopIteration as done:
                return done.value
            if ready := (yield awaited):  # psycopg sends nothing ready ten times a second while it waits
                heard = time.monotonic()
            elif time.monotonic() > heard + outages.SILENCE_SECONDS:
                server.await_answer(heard, _is_refusal)
                heard = time.monotonic()

    class WatchedConnection(connection_class):  # type: ignore[misc]
        def wait(self, steps: Generator[Any, Any, Any], *args: Any, **kwargs: Any) -> Any:
            try:
                return super().wait(watched(steps), *args, **kwargs)
            except StoreError:
                self.close()
                raise

    return WatchedConnection
