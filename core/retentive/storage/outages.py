"""Noticing once, for the whole process, that a store's server is down, so that later calls need not wait for it."""

import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar
from weakref import WeakValueDictionary

from retentive.concurrency import start_thread
from retentive.errors import StoreError
from retentive.locks import Level, Lock

T = TypeVar("T")

PATIENCE_SECONDS = 8.0
"""How long a store may give no answer before it counts as down."""
SILENCE_SECONDS = 2.0
"""After so long, a call that still waits checks whether the server is busy with it or gone."""
_BRIEF_SECONDS, _POLL_SECONDS = 1.0, 0.1
_PAUSE_PER_SECOND = 10
"""Runs spend at most a tenth of their time on probes that fail."""
_VERDICT_SECONDS = 30.0
"""A server that nobody has asked about for so long may well be back, and is waited for again."""

_IMPATIENT = ContextVar("impatient", default=False)
_monitors: "WeakValueDictionary[Hashable, ServerMonitor]" = WeakValueDictionary()


@contextmanager
def impatient() -> Iterator[None]:
    """Marks work that can do without the store, as a run can, and so should not wait for one that is down."""
    token = _IMPATIENT.set(True)
    try:
        yield
    finally:
        _IMPATIENT.reset(token)


def is_impatient() -> bool:
    """Tells whether the caller is within `impatient`."""
    return _IMPATIENT.get()


class ServerMonitor:
    """What this process knows of whether one server answers. It finds out by probes, which run in the background."""

    def __init__(self, probe: Callable[[], object], explain: Callable[[BaseException], StoreError]) -> None:
        """`probe` asks the server something on a new connection. `explain` words a failure for the user."""
        self._ask, self._explain = probe, explain
        self._lock = Lock(Level.LAST)
        self._failure: BaseException | None = None
        self._probe: Future[object] | None = None
        self._started = self._ended = self._took = 0.0

    def shared_as(self, key: Hashable) -> "ServerMonitor":
        """Returns the process's monitor for a server, which is this one unless another store has made one."""
        return _monitors.setdefault(key, self)

    def require_up(self) -> None:
        """Raises `StoreError` if the server is known to be down, unless it is quick to show that it is back."""
        if self._failure is None:
            return
        now, hurried = time.monotonic(), is_impatient()
        if now > self._started + _VERDICT_SECONDS:
            self._failure = None
        elif not hurried or now >= self._ended + min(_PAUSE_PER_SECOND * self._took, _BRIEF_SECONDS):
            answers_quickly, probe = self._took < _BRIEF_SECONDS, self._current_probe()
            if answers_quickly or not hurried:
                wait([probe], self._started + _BRIEF_SECONDS - now)
        if failure := self._failure:
            raise self._explain(failure) from failure

    def await_answer(self, since: float, is_answer: Callable[[BaseException], bool] = lambda error: False) -> None:
        """Returns once the server answers a probe. If it stays silent too long after `since`, it is down for all.

        `is_answer` tells which of a probe's errors still show that the server is there.
        """
        failure: BaseException = TimeoutError(f"no answer in {PATIENCE_SECONDS:g} seconds")
        probe = self._current_probe()
        while self._failure is None:
            if wait([probe], _POLL_SECONDS).done:
                if (error := probe.exception()) is None or is_answer(error):
                    return
                time.sleep(_POLL_SECONDS)
                failure, probe = error, self._current_probe()
            if time.monotonic() >= since + PATIENCE_SECONDS:
                self._failure, self._took = failure, max(self._took, time.monotonic() - self._started)
        failure = self._failure or failure
        raise self._explain(failure) from failure

    def call(self, request: Callable[[], T], is_answer: Callable[[BaseException], bool]) -> T:
        """Makes a request that has no timeout of its own, and gives it up only if the server is down."""
        self.require_up()
        since, answer = time.monotonic(), start_thread(request)
        while not wait([answer], SILENCE_SECONDS).done:
            self.await_answer(since, is_answer)
            since = time.monotonic()
        return answer.result()

    def _current_probe(self) -> Future[object]:
        """Returns the probe that is under way, or starts one. One that has hung is left behind."""
        with self._lock:
            now = time.monotonic()
            if self._probe is None or self._probe.done() or now > self._started + PATIENCE_SECONDS:
                self._started, self._probe = now, start_thread(self._run_probe)
            return self._probe

    def _run_probe(self) -> None:
        started = time.monotonic()
        try:
            self._ask()
            self._failure = None
        finally:
            self._ended = time.monotonic()
            self._took = self._ended - started
