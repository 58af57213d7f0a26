"""Keeps open stores safe when the process forks or exits."""

import atexit
import logging
import os
from contextlib import ExitStack
from functools import cache
from typing import Protocol
from weakref import WeakSet

from retentive.storage.backends.protocol import Housekeeping
from retentive.storage.backlog import Backlog
from retentive.storage.worker import Worker


class OpenStore(Protocol):
    """The parts of a store that the fork and exit hooks use."""

    worker: Worker
    backlog: Backlog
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
    """Stops upkeep, so that the interpreter does not end in the middle of a flush."""
    for store in list(_stores):
        store.worker.stop()
        if not store.backlog.make_up_all(at_once=True):
            logging.getLogger("retentive").error("%d writes are lost: the store still fails.", len(store.backlog))


def _quiesce() -> None:
    """Suspends every store before a fork: a child must inherit neither a SQLite connection nor a held file lock."""
    stack = ExitStack()
    for store in sorted(_stores, key=id):
        stack.enter_context(store.worker.paused())
        stack.enter_context(store.housekeeping.suspended())
    _held.append(stack)


def _resume() -> None:
    _held.pop().close()


def _start_afresh() -> None:
    for store in list(_stores):
        store.worker.reset()
    _resume()
    for store in list(_stores):
        store.backlog = Backlog()  # the parent makes those writes
        store.clear_cache()
