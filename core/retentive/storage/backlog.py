"""Writes that a run has made and the store has yet to take, kept in memory until it does."""

import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from retentive.errors import StoreError
from retentive.locks import Level, Lock
from retentive.storage.outages import impatient

Key = tuple[str, str]
"""A partition, and the hash of a thread in it."""

MOST_WRITES = 100_000
_SLOW_SECONDS, _PAUSE_PER_SECOND = 1.0, 5
"""A store that is slow to fail is left alone for a while, or every step of a run would wait for it."""


@dataclass(slots=True)
class Pending:
    """One thread's unsaved writes, oldest first."""

    stand_in: Any
    """Where the thread can be read with those writes in it."""
    writes: deque[Callable[[], object]] = field(default_factory=deque)
    lock: Lock = field(default_factory=lambda: Lock(Level.BACKLOG))
    retry_at: float = 0.0
    error: Exception | None = None


class Backlog:
    """The unsaved writes of one open store, by thread."""

    def __init__(self) -> None:
        self._pending: dict[Key, Pending] = {}

    def __len__(self) -> int:
        return sum(len(pending.writes) for pending in list(self._pending.values()))

    def add(
        self, key: Key, stand_in: Callable[[], Any], apply: Callable[[Any], Any], write: Callable[[], object]
    ) -> Any:
        """Queues `write` for later, applies it to the thread's stand-in now, and returns the result of that."""
        if len(self) >= MOST_WRITES:
            raise StoreError(f"{MOST_WRITES:,} writes are waiting for the store, and no more can. See stats().")
        while True:
            pending = self._pending.get(key) or self._pending.setdefault(key, Pending(stand_in()))
            with pending.lock:
                if self._pending.get(key) is pending:  # otherwise it was replayed meanwhile
                    result = apply(pending.stand_in)
                    pending.writes.append(write)
                    return result

    def replay(self, key: Key, *, at_once: bool = False) -> Pending | None:
        """Saves a thread's queued writes in order. Returns those that are still unsaved, or None."""
        if (pending := self._pending.get(key)) is None:
            return None
        with pending.lock, impatient():
            started = time.monotonic()
            if started < pending.retry_at and not at_once:
                return pending
            try:
                while pending.writes:
                    pending.writes[0]()
                    pending.writes.popleft()
            except Exception as error:
                took, pending.error = time.monotonic() - started, error
                pending.retry_at = started + _PAUSE_PER_SECOND * took if took > _SLOW_SECONDS else 0.0
                return pending
            if self._pending.get(key) is pending:
                del self._pending[key]
        return None

    def replay_all(self, at_once: bool) -> bool:
        """Saves every queued write that the store will take, and tells whether none is left."""
        left = [self.replay(key, at_once=at_once) for key in list(self._pending)]
        return not any(left)

    def require_saved(self, owner: str | None = None, thread: str | None = None) -> None:
        """Saves the queued writes of a thread, a partition or all, and raises `StoreError` if the store still fails."""
        for key in [key for key in list(self._pending) if owner in (None, key[0]) and thread in (None, key[1])]:
            if left := self.replay(key, at_once=True):
                raise StoreError(
                    f"{len(self)} writes of agents' runs are held only in memory, because the store fails: "
                    f"{left.error}. Mend that, and try again before the process ends."
                ) from left.error

    def discard(self, owner: str, threads: Collection[str] | None) -> None:
        """Drops the writes of some threads, or of a whole partition, so that they cannot undo an erasure."""
        for key in [key for key in list(self._pending) if key[0] == owner and (threads is None or key[1] in threads)]:
            if pending := self._pending.pop(key, None):
                with pending.lock:
                    pending.writes.clear()
