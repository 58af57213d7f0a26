"""A Lance table, with its errors explained. Importing LanceDB takes a second or more, so it waits until one is used."""

import gc
import os
import re
import time
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, TypeVar

from retentive.errors import RetentiveError, StoreError
from retentive.locks import loaded_once
from retentive.storage.backends.protocol import Conflict
from retentive.storage.outages import ServerMonitor

T = TypeVar("T")

NO_VERSIONS = timedelta(milliseconds=1)
"""Keeps only the latest. Readers retry when their version goes, which is what LanceDB's warning at zero is about."""
_INDEX_CACHE_BYTES, _METADATA_CACHE_BYTES = 32 << 20, 16 << 20
"""For each table. LanceDB's own limits run to gigabytes."""
_READ_ATTEMPTS = 6
_CONFLICTS = (
    "commit conflict",
    "retryable",
    "concurrent writers",
    "incompatible transaction",
    "divide by zero",  # see `RowTable.upsert`
)
_MOVED = ("not found", "no such file", "nosuchkey")


class LanceTable:
    """A lazily opened Lance table whose errors are explained."""

    def __init__(self, uri: str, name: str, options: Mapping[str, str], server: ServerMonitor | None = None) -> None:
        """Names the table without opening it.

        A table in object storage has a `server`. Other machines write to that with no lock between them.
        """
        self._server = server
        self.name, self._uri, self._options = name, uri, dict(options)
        self._handle: Any = None

    def open(self) -> bool:
        """Opens the table, and tells whether it exists."""
        if self._handle is None:
            self._handle = self._guarded("open", self._connect)
        return self._handle is not None

    def release(self) -> None:
        """Drops the handle, so that the next use opens the table afresh."""
        self._handle = None

    def _create(self, schema: Any) -> None:
        self._guarded(
            "create", lambda: self._database().create_table(self.name, schema=schema, storage_options=self._options)
        )

    def _table(self) -> Any:
        handle = self._handle
        while handle is None:
            if not self.open():
                raise StoreError(f"The table {self.name!r} is missing from {self._uri}. Restore it from a backup.")
            handle = self._handle
        return handle

    def _database(self) -> Any:
        lancedb = _lancedb()
        session = lancedb.Session(_INDEX_CACHE_BYTES, _METADATA_CACHE_BYTES)
        return lancedb.connect(
            self._uri, read_consistency_interval=timedelta(0), storage_options=self._options, session=session
        )

    def _connect(self) -> Any:
        try:
            return self._database().open_table(self.name, storage_options=self._options)
        except ValueError as error:
            if "not found" not in str(error):
                raise
            return None

    def _read(self, query: Callable[[Any], T]) -> T:
        """Runs a query, and retries if a merge elsewhere removed its files. The next version has the same rows."""
        for attempt in range(1, _READ_ATTEMPTS):
            try:
                return self._guarded("read", lambda: query(self._table()))
            except StoreError as error:
                if not _mentions(error, _MOVED):
                    raise
                self.release()
                time.sleep(0.01 * attempt**2)
        return self._guarded("read", lambda: query(self._table()))

    def _write(self, verb: str, change: Callable[[Any], T]) -> T:
        """Runs a write. Raises `Conflict` if another writer got in the way, in which case nothing was committed."""
        try:
            return self._guarded(verb, lambda: change(self._table()))
        except StoreError as error:
            # With no lock to take, another machine's clean-up can remove files from under a write.
            if _mentions(error, (*_CONFLICTS, *_MOVED) if self._server else _CONFLICTS):
                raise Conflict from error
            raise

    def _guarded(self, verb: str, action: Callable[[], T]) -> T:
        try:
            return self._server.call(action, _is_refusal) if self._server else action()
        except RetentiveError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise StoreError(
                f"Could not {verb} the table {self.name!r} in {self._uri}: {error}. "
                "Check that the location can be reached and written and has free space, then run `retentive doctor`."
            ) from error


@loaded_once
def _lancedb() -> Any:
    # Lance warns on stderr of conflicts and small files, which are routine here and dealt with.
    os.environ.setdefault("LANCEDB_LOG", "error")
    collecting = gc.isenabled()
    gc.disable()  # the import builds hundreds of classes and frees none, so collecting meanwhile only slows it
    try:
        import lancedb
    finally:
        if collecting:
            gc.enable()
    return lancedb


def _is_refusal(error: BaseException) -> bool:
    """Tells whether the server itself turned a request away, with an HTTP status in the 400s."""
    return re.search(r"status: 4\d\d", str(error)) is not None


def _mentions(error: StoreError, signs: tuple[str, ...]) -> bool:
    return any(sign in str(error.__cause__).lower() for sign in signs)
