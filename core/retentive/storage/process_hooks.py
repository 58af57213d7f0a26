"""Keeps open stores safe when the process forks or exits."""

import atexit
import os
from contextlib import ExitStack
from functools import cache
from typing import Protocol
from weakref import WeakSet

from retentive.storage.backends.protocol import Housekeeping
from retentive.storage.worker import Worker


class OpenStore(Protocol):
    """The parts of a store that the fork and exit hooks use."""

    worker: Worker
    housekeeping: Housekeeping

    def clear_cache(self) -> None: ...


_stores: WeakSet[OpenStore] = WeakSet()
_held: list[ExitStack] = []


def watch(store: OpenStore) -> None:
    """Registers a store with the fork and exit hooks."""
    _install()
    _stores.add(store)


@cache
def _install() -> None:
    atexit.register(_stop_workers)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_quiesce, after_in_parent=_resume, after_in_child=_start_afresh)


def _stop_workers() -> None:
    """Stops upkeep, so that the interpreter does not end in the middle of a flush. Every write is already safe."""
    for store in list(_stores):
        store.worker.stop()


def _quiesce() -> None:
    """Suspends every store before a fork: a child must inherit neither a SQLite connection nor a held file lock."""
    stack = ExitStack()
    for store in sorted(_stores, key=id):
        stack.enter_context(store.worker.busy)
        stack.enter_context(store.housekeeping.suspended())
    _held.append(stack)


def _resume() -> None:
    _held.pop().close()


def _start_afresh() -> None:
    _resume()
    for store in list(_stores):
        store.worker.reset()
        store.clear_cache()
