"""Where a store is, and which back end serves that place."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from retentive.errors import InvalidInputError
from retentive.storage.backends.local import MARKER, LocalBackend
from retentive.storage.backends.object_store import ObjectStoreBackend
from retentive.storage.backends.postgres.backend import PostgresBackend
from retentive.storage.backends.protocol import FullBackend


class BackendType(Protocol):
    """A back end's class, which opens a store or tells whether one exists."""

    def __call__(self, location: str, /, *, options: Mapping[str, str], sync_each_write: bool) -> FullBackend:
        """Opens the store, creating it if need be."""

    def exists(self, location: str, /) -> bool:
        """Tells whether a store is there, and creates nothing."""


BACKENDS: dict[str, BackendType] = {"": LocalBackend, "postgresql": PostgresBackend, "postgres": PostgresBackend}
"""By URI scheme, without a driver such as "+psycopg". Any other is left to Lance, which knows object stores."""
_CONNECTION_STRING = re.compile(
    r"(?:[^/\\]*[\s;])?(?:host|hostaddr|server|dbname|service|password)\s*=|postgres(?:ql)?(?:\+\w+)?:|jdbc:",
    re.IGNORECASE,
)
"""libpq's keywords and their .NET kin, a JDBC URL, or a URL that `pathlib` has robbed of a slash."""


def locate(path: str | os.PathLike[str] | None) -> str:
    """Returns the store's folder or URI: `path`, else $RETENTIVE_STORE, else the platform's data folder."""
    if path is None:
        from platformdirs import user_data_dir

        path = os.environ.get("RETENTIVE_STORE") or user_data_dir("retentive", appauthor=False)
    location = os.fspath(path) if isinstance(path, str | os.PathLike) else ""
    if not location.strip() or "\0" in location:
        raise InvalidInputError(f"{path!r} is not a place for a store. Give a folder, or a URI such as s3://bucket/x.")
    if scheme_of(location) and not location.startswith("jdbc:"):
        return location
    folder = Path(location).expanduser().absolute()
    if _CONNECTION_STRING.match(location) and not os.path.exists(folder / MARKER):  # noqa: PTH110  # it may be too long
        raise InvalidInputError(  # it may hold a password, so it is not quoted
            "The store's place reads like a database's connection string. Give PostgreSQL's as a str in the form "
            "postgresql://user:password@host:5432/database, or start a folder's name with ./"
        )
    return str(folder)


def scheme_of(location: str) -> str:
    """Returns the scheme of a URI, or "" for a folder."""
    scheme, separator, _ = location.partition("://")
    return scheme.lower() if separator else ""


def backend_for(location: str) -> BackendType:
    """Returns the back end that serves a location, by default the one for object storage."""
    return BACKENDS.get(scheme_of(location).partition("+")[0], ObjectStoreBackend)


def holds_a_store(location: str) -> bool:
    """Tells whether a store is at a location, and creates nothing."""
    return backend_for(location).exists(location)
