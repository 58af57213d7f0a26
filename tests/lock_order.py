"""Checks, in every test, that locks are taken in the order of their levels."""

import random
import threading
import time
import traceback

from retentive.locks import Lock


class LockOrder:
    """Notes each wait for a lock that is out of order, whether or not it deadlocked this time."""

    def __init__(self, monkeypatch):
        self.violations, self.levels_seen = [], set()
        self._local, self._random = threading.local(), None
        enter, leave = Lock.__enter__, Lock.__exit__

        def checked_enter(lock):
            held = vars(self._local).setdefault("held", [])
            if not lock._lock._is_owned() and (later := [each.level.name for each in held if each.level >= lock.level]):
                self.violations.append(f"{lock.level.name} after {later}:\n{''.join(traceback.format_stack(limit=25))}")
            if self._random and self._random.random() < 0.03:
                time.sleep(self._random.random() * 0.004)
            enter(lock)
            held.append(lock)
            self.levels_seen.add(lock.level)

        def checked_leave(lock, *exception):
            if lock in (held := getattr(self._local, "held", [])):  # a background thread may be from an earlier test
                held.remove(lock)
            leave(lock)

        monkeypatch.setattr(Lock, "__enter__", checked_enter)
        monkeypatch.setattr(Lock, "__exit__", checked_leave)

    def shuffle(self, seed):
        """Delays threads at random as they take locks, so that they meet in unusual places."""
        self._random = random.Random(seed)
