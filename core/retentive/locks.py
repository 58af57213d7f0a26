"""Every lock in Retentive, and the one order in which they are taken."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from enum import IntEnum, auto
from functools import cache, wraps
from typing import Any, Generic, ParamSpec, TypeVar
from weakref import WeakValueDictionary

P = ParamSpec("P")
T = TypeVar("T")


class Level(IntEnum):
    """A lock's place in the order. A thread may wait only for a lock of a later level than all that it holds.

    A partition has a lock for its cache in this process, and next one that keeps out other processes' writers.
    """

    HOOK_ANSWER = auto()
    LIVE_TRACE = auto()
    BACKLOG = auto()
    STATEMENTS = auto()
    INDEXING = auto()
    INCOGNITO = auto()
    STAND_IN = auto()
    USER = auto()
    """A user's partition, or a thread's checkpoints."""
    USER_WRITERS = auto()
    TENANT = auto()
    TENANT_WRITERS = auto()
    SHARED = auto()
    SHARED_WRITERS = auto()
    UPKEEP = auto()
    SETTINGS = auto()
    SETTINGS_WRITERS = auto()
    COMMIT = auto()
    WRITING_CONNECTION = auto()
    CONNECTION = auto()
    LOADING = auto()
    MODEL = auto()
    LAST = auto()
    """Held for a moment, around code that takes no other lock."""


_DROPPED_AT_FORK = frozenset(
    (
        *(Level.HOOK_ANSWER, Level.LIVE_TRACE, Level.BACKLOG, Level.STATEMENTS, Level.INDEXING),
        *(Level.USER, Level.TENANT, Level.SHARED, Level.SETTINGS),
    )
)
"""A child starts without what these guard, so a fork need not wait for them."""
_all: "WeakValueDictionary[int, Lock]" = WeakValueDictionary()


class Lock:
    """A re-entrant lock with a place in the order. A forked child never finds it held by another thread."""

    __slots__ = ("__weakref__", "_lock", "level")

    def __init__(self, level: Level) -> None:
        self.level, self._lock = level, threading.RLock()
        _all[id(self)] = self

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    @contextmanager
    def if_free(self) -> Iterator[bool]:
        """Holds the lock if that takes no waiting, and yields whether it does."""
        taken = self._lock.acquire(blocking=False)
        try:
            yield taken
        finally:
            if taken:
                self._lock.release()


@contextmanager
def held_for_fork() -> Iterator[None]:
    """Holds, in order, each lock whose files, connections or data a child goes on using."""
    with ExitStack() as stack:
        for level in sorted(set(Level) - _DROPPED_AT_FORK):
            for lock in _existing():
                if lock.level == level:
                    stack.enter_context(lock._lock)
        yield


_model_runs = [Lock(Level.MODEL) for _ in range(32)]


@contextmanager
def running_a_model() -> Iterator[None]:
    """Makes a fork wait, or its child would find the native library's locks held for good. Other threads still run."""
    for lock in _model_runs:
        with lock.if_free() as taken:
            if taken:
                yield
                return
    with random.choice(_model_runs):
        yield


def free_inherited() -> None:
    """Frees, in a forked child, each lock that was held by a thread which the child lacks."""
    for lock in _existing():
        with lock.if_free() as is_free:
            if not is_free:
                lock._lock = threading.RLock()


def loaded_once(load: Callable[P, T]) -> Callable[P, T]:
    """Caches a slow load, such as a model's. Other threads and a fork wait for it, and later calls take no lock."""
    lock, cached = Lock(Level.LOADING), cache(load)

    @cache
    @wraps(load)
    def locked(*args: Any) -> T:
        with lock:
            return cached(*args)

    return locked  # type: ignore[return-value]  # `cache` hides the signature


class cached_property(Generic[T]):
    """Works as `functools.cached_property` does since Python 3.12. Before that, all instances shared a hidden lock."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value: T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


def _existing() -> list[Lock]:
    return [lock for reference in _all.valuerefs() if (lock := reference())]
