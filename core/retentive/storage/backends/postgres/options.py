"""Reading a PostgreSQL URL: Retentive's own options, and the settings that go to libpq."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from retentive.errors import InvalidInputError, needs_extra
from retentive.storage.urls import split_options, without_password

_OWN = {"schema": "retentive", "pool_size": "10"}
_LEAST_POOL = 4
"""Building a search table holds three connections."""
_TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 30, "tcp_user_timeout": 30_000}
_REQUIRED = {"autocommit": True, "prepare_threshold": None, "client_encoding": "utf8"}


class ConnectionOptions(NamedTuple):
    """What a URL and `storage_options` ask for."""

    schema: str
    pool_size: int
    settings: dict[str, Any]
    """The arguments of `psycopg.connect`."""


def read_options(url: str, given: Mapping[str, str]) -> ConnectionOptions:
    """Reads a URL, which may name a driver as SQLAlchemy's do. Raises `InvalidInputError` if libpq cannot use it."""
    url, in_url = split_options(f"postgresql://{url.partition('://')[2]}", _OWN)
    if unknown := given.keys() - _OWN.keys():
        raise InvalidInputError(f"Unknown option {min(unknown)!r} for PostgreSQL. Use: {', '.join(_OWN)}.")
    own = _OWN | in_url | dict(given)
    if not (str(own["pool_size"]).isdigit() and 0 < len(own["schema"].encode()) < 64):
        raise InvalidInputError("`pool_size` is a whole number, and `schema` a name of up to 63 bytes.")
    settings = _libpq_settings(url)
    return ConnectionOptions(
        own["schema"], max(int(own["pool_size"]), _LEAST_POOL), _defaults(settings) | settings | _REQUIRED
    )


def _libpq_settings(url: str) -> dict[str, Any]:
    with needs_extra("postgres"):
        import psycopg

    try:
        return psycopg.conninfo.conninfo_to_dict(url)
    except psycopg.Error:  # its message quotes the URL, password and all
        shown, known = without_password(url), {each.keyword.decode() for each in psycopg.pq.Conninfo.parse(b"")}
    parameters = parse_qsl(shown.rpartition("@")[2].partition("?")[2], keep_blank_values=True)
    if unknown := [name for name, _ in parameters if name not in known]:
        raise InvalidInputError(
            f"{shown} has the parameter {unknown[0]!r}, which libpq does not know. Take it out. "
            "For TLS the parameter is sslmode, and a transaction pooler needs none."
        )
    raise InvalidInputError(
        f"{shown} is not a PostgreSQL URL. Write postgresql://user:password@host:5432/database, "
        "with any special character percent-encoded."
    )


def _defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns only defaults that override nothing: libpq puts an argument ahead of a variable or a service file."""
    timeouts = {} if "service" in settings or "PGSERVICE" in os.environ else dict(_TIMEOUTS)
    if "PGCONNECT_TIMEOUT" in os.environ:
        timeouts.pop("connect_timeout", None)
    return {"fallback_application_name": "retentive", **timeouts}
