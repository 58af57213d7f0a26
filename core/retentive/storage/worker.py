"""Background work that starts after a write and stops when nothing is left to do."""

import threading
from collections.abc import Callable

_PAUSE_SECONDS = 5.0
_URGENT_ROWS = 4000


class Worker:
    """A background thread that runs upkeep after writes."""

    def __init__(self, work: Callable[[], bool], report: Callable[[Exception], None]) -> None:
        """Sets up an idle worker.

        `work` says whether it finished. After a failure it is tried again at the next write.
        """
        self._work, self._report = work, report
        self.stopped = False
        self.reset()

    def reset(self) -> None:
        """Starts afresh, as a forked child must: it inherits the locks but not the thread."""
        self.busy = threading.RLock()
        self._changed = threading.Condition()
        self._running = False
        self._rows = 0

    def wrote(self, rows: int) -> None:
        """Notes that rows were written, and starts the thread if it is not running."""
        with self._changed:
            self._rows += rows
            if self._rows >= _URGENT_ROWS:
                self._changed.notify()
            if not self._running and not self.stopped:
                self._running = True
                threading.Thread(target=self._run, name="retentive-upkeep", daemon=True).start()

    def stop(self) -> None:
        """Stops the worker, and returns once any work in progress has ended."""
        with self._changed:
            self.stopped = True
            self._changed.notify()
        with self.busy:
            pass

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.stopped or self._rows >= _URGENT_ROWS, _PAUSE_SECONDS)
                self._rows = 0
            finished = self._work_once()
            with self._changed:
                if self.stopped or (finished and not self._rows):
                    self._running = False
                    return

    def _work_once(self) -> bool:
        with self.busy:
            try:
                return self.stopped or self._work()
            except Exception as error:
                # The process is ending under the work, which loses nothing: the next process takes it up.
                if not any(sign in str(error) for sign in ("interpreter shutdown", "after shutdown")):
                    self._report(error)
                return True
