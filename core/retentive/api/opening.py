"""Checking the arguments of `Memory`, and putting an open store together from them."""

import os
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta, tzinfo
from weakref import WeakSet
from zoneinfo import ZoneInfo

from retentive.api import entry_kinds  # noqa: F401
from retentive.data.settings import Settings
from retentive.data.space import Engine
from retentive.errors import InvalidInputError, StoreError
from retentive.maintenance.erasure import resume_erasures
from retentive.maintenance.schedule import Schedule
from retentive.search.indexing.embedders import Embedder
from retentive.search.indexing.indexer import Indexer
from retentive.search.ranking.rerankers import Reranker, cross_encoder
from retentive.search.ranking.weights import Weights
from retentive.search.searcher import Searcher
from retentive.storage import process_hooks
from retentive.storage.locations import backend_for, locate
from retentive.storage.migration import migrate
from retentive.storage.sanitizer import Sanitizer
from retentive.storage.secrets import Masker
from retentive.storage.store import Store
from retentive.storage.urls import without_password
from retentive.types.limits import checked_count, one_of

OPEN_ENGINES: WeakSet[Engine] = WeakSet()
"""Only for `reopen`: a framework that restores a saved adapter has no way to hand it a `Memory`."""


def open_store(
    path: str | os.PathLike[str] | None,
    *,
    redact: bool | Iterable[str | re.Pattern[str]],
    durability: str,
    cache_mb: int,
    options: Mapping[str, str],
) -> Store:
    """Opens or creates the store at a place, and brings it up to the current format."""
    location, cache_bytes = locate(path), checked_count(cache_mb, "cache_mb") << 20
    patterns = () if isinstance(redact, bool) else [redact] if isinstance(redact, str | re.Pattern) else redact
    sanitizer = Sanitizer(None if redact is False else Masker(patterns))
    sync_each_write = one_of(durability, ("normal", "full"), "durability") == "full"
    backend = backend_for(location)(location, options=options, sync_each_write=sync_each_write)
    store = Store(without_password(location), backend, backend, backend, sanitizer, cache_bytes)
    process_hooks.watch(store)
    migrate(store)
    return store


def start_engine(
    store: Store, settings: Settings, embedder: Embedder | None, weights: Weights, reranker: Reranker | str | None
) -> Engine:
    """Adds search and upkeep to a store, and finishes any erasure that was cut short."""
    indexer = Indexer(store, embedder)
    searcher = Searcher(store, indexer, weights, cross_encoder(reranker) if isinstance(reranker, str) else reranker)
    engine = Engine(store=store, indexer=indexer, searcher=searcher, settings=settings)
    try:
        resume_erasures(engine)
    except StoreError as error:  # the store is still of use, and stats() and doctor() tell of it
        store.report("Finishing an erasure", error)
    store.add_job(Schedule(engine).when_due)
    return engine


def time_zone(timezone: str | tzinfo) -> tzinfo:
    """Returns the time zone with this name, or raises `InvalidInputError`."""
    try:
        return timezone if isinstance(timezone, tzinfo) else ZoneInfo(timezone)
    except (KeyError, ValueError, TypeError, OSError) as error:
        raise InvalidInputError(f"Unknown time zone {timezone!r}. Use a name such as 'Europe/Oslo'.") from error


def checked_retention(retention: timedelta | None) -> timedelta | None:
    """Returns `retention` if it is None or a positive timedelta, and raises `InvalidInputError` otherwise."""
    if retention is not None and not (isinstance(retention, timedelta) and retention > timedelta(0)):
        raise InvalidInputError(
            f"retention must be a positive timedelta, such as timedelta(days=90), not {retention!r}."
        )
    return retention
