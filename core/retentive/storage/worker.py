"""Background work that starts after a write and stops when nothing is left to do."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PAUSE_SECONDS = 5.0
QUIET_SECONDS, _LONGEST_WAIT = 0.01, 50
"""Follow-ups begin once the store has gone unused for this long, or after this many such waits."""
_URGENT_ROWS = 4000
_RETRIES = 7
"""Each waits twice as long as the last. After them, the next write starts the work again."""


class _Stopped(BaseException):
    """Ends background work whose store was closed while it waited."""


class Worker:
    """Background threads: one for upkeep after writes, one for quick follow-ups, and one for a slow errand."""

    def __init__(self, work: Callable[[], bool], report: Callable[[Exception], None]) -> None:
        """Sets up an idle worker. `work` says whether it finished."""
        self._work, self._report = work, report
        self.stopped = False
        self.reset()

    def reset(self) -> None:
        """Starts afresh, as a forked child must: it inherits the locks but not the threads."""
        self._changed = threading.Condition()
        self._running = False
        self._rows = self._pauses = 0
        self._at_work: set[int] = set()
        self._errand: threading.Thread | None = None
        self._follow_ups: dict[str, Callable[[], bool]] = {}
        self._following = False
        self._last_activity = 0.0

    def note_activity(self) -> None:
        """Notes that the store is in use. Background work would slow that use down, since they share an interpreter."""
        self._last_activity = time.monotonic()

    def follow_up(self, key: str, task: Callable[[], bool]) -> None:
        """Runs a short task at the next lull, as when a model is called. It replaces any that waits under this key."""
        with self._changed:
            if not self._follow_ups:
                self._changed.notify_all()
            self._follow_ups[key] = task
            if not self._following and not self.stopped:
                self._following = True
                threading.Thread(target=self._follow, name="retentive-follow-up", daemon=True).start()

    def wrote(self, rows: int) -> None:
        """Notes that rows were written, and starts the thread if it is not running."""
        with self._changed:
            self._rows += rows
            if self.is_behind:
                self._changed.notify_all()
            if not self._running and not self.stopped:
                self._running = True
                threading.Thread(target=self._run, name="retentive-upkeep", daemon=True).start()

    @property
    def is_behind(self) -> bool:
        """Tells whether so much has been written since this round of upkeep began that the next is due at once."""
        return self._rows >= _URGENT_ROWS

    @property
    def on_errand(self) -> bool:
        return self._errand is not None and self._errand.is_alive()

    def start_errand(self, errand: Callable[[], bool]) -> None:
        """Runs a task in a thread of its own, so that flushes do not wait for it."""
        self._errand = threading.Thread(target=self._attempt, args=[errand], name="retentive-errand", daemon=True)
        self._errand.start()

    def give_way(self) -> bool:
        """Lets a fork go first, and tells whether to stop. Long work calls it between steps, with no lock held."""
        if self._pauses:
            with self.waiting():
                pass
        return self.stopped

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Marks a wait that no exit or fork need see out. If the worker stops meanwhile, the work ends there."""
        if threading.get_ident() not in self._at_work:
            yield
            return
        self._leave()
        try:
            yield
        finally:
            self._enter()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Waits for the step in progress to end, and starts no other while the block runs."""
        changed = self._changed
        try:
            with changed:
                self._pauses += 1
                changed.wait_for(lambda: self._at_work <= {threading.get_ident()})
            yield
        finally:
            if changed is self._changed:  # otherwise this is a forked child, which was reset
                with changed:
                    self._pauses -= 1
                    changed.notify_all()

    def stop(self) -> None:
        """Stops the worker, and returns once the step in progress has ended."""
        self.stopped = True
        with self.paused():
            pass

    def _enter(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._pauses)
            if self.stopped:
                raise _Stopped
            self._at_work.add(threading.get_ident())

    def _leave(self) -> None:
        with self._changed:
            self._at_work.discard(threading.get_ident())
            self._changed.notify_all()

    def _run(self) -> None:
        failures = 0
        while True:
            with self._changed:
                pause = _PAUSE_SECONDS * 2**failures
                self._changed.wait_for(lambda: self.stopped or self.is_behind, pause)
                self._rows = 0
            finished = self._work_once()
            failures = failures + 1 if finished is None else 0
            with self._changed:
                if self.stopped or failures > _RETRIES or (finished and not self._rows):
                    self._running = False
                    return

    def _follow(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.stopped or self._follow_ups, _PAUSE_SECONDS)
                if self.stopped or not self._follow_ups:
                    self._following = False
                    return
                for _ in range(_LONGEST_WAIT):
                    if self.stopped or (left := self._last_activity + QUIET_SECONDS - time.monotonic()) <= 0:
                        break
                    self._changed.wait(left)
                tasks, self._follow_ups = self._follow_ups, {}
            for task in tasks.values():
                self._attempt(task)

    def _work_once(self) -> bool | None:
        return self._attempt(self._work)

    def _attempt(self, work: Callable[[], bool]) -> bool | None:
        """Tells whether the work finished, or returns None if it failed."""
        try:
            self._enter()
            return work()
        except _Stopped:
            return True
        except Exception as error:
            # The process is ending under the work, which loses nothing: the next process takes it up.
            if not any(sign in str(error) for sign in ("interpreter shutdown", "after shutdown")):
                self._report(error)
            return None
        finally:
            self._leave()
