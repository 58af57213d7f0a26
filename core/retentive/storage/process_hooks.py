"""Keeps open stores safe when the process forks or exits."""

import atexit
import logging
import os
import sys
import threading
import time
import traceback
from contextlib import ExitStack
from functools import cache
from typing import Protocol
from weakref import WeakSet

from retentive import locks
from retentive.storage.backends.protocol import Housekeeping
from retentive.storage.backlog import Backlog
from retentive.storage.worker import Worker


class OpenStore(Protocol):
    """The parts of a store that the fork and exit hooks use."""

    worker: Worker
    backlog: Backlog
    housekeeping: Housekeeping

    def clear_cache(self) -> None: ...


_IMPORT_SECONDS = 10
"""A thread of the application's may run for good from within an import."""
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
        if not store.backlog.replay_all(at_once=True):
            logging.getLogger("retentive").error("%d writes are lost: the store still fails.", len(store.backlog))


def _quiesce() -> None:
    """Suspends every store before a fork: a child must inherit no SQLite connection, held lock or half-run import."""
    stack, stores = ExitStack(), list(_stores)
    for store in stores:
        stack.enter_context(store.worker.paused())
    stack.enter_context(locks.held_for_fork())
    for store in stores:
        stack.enter_context(store.housekeeping.suspended())
    _held.append(stack)
    deadline = time.monotonic() + _IMPORT_SECONDS
    while _another_thread_is_importing() and time.monotonic() < deadline:
        time.sleep(0.005)


def _another_thread_is_importing() -> bool:
    """Tells whether a module's own lock is held. Retentive imports its larger dependencies on first use."""
    others = (frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident())
    frames = (frame for top in others for frame, _ in traceback.walk_stack(top))
    return any("importlib._bootstrap" in frame.f_code.co_filename for frame in frames)


def _resume() -> None:
    _held.pop().close()


def _start_afresh() -> None:
    for store in list(_stores):
        store.worker.reset()
    _resume()
    locks.free_inherited()
    for store in list(_stores):
        store.backlog = Backlog()  # the parent makes those writes
        store.clear_cache()
