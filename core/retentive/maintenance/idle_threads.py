"""Closing and distilling the threads that have gone quiet. A lease in each one's head keeps that to one process."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from retentive.context.llm.distilling import distil
from retentive.context.window.compaction import close
from retentive.data.space import Engine, Space
from retentive.data.threads.entries import DUE_FOR_A_MODEL, IDLE_AFTER, Lease, ThreadHead
from retentive.storage.batch import Batch
from retentive.storage.rows import Row, Where

_DAY = 24 * 3600
_FIRST_RETRY_SECONDS = 300
_SPARE_LEASE_SECONDS = 60
_GIVE_UP_SECONDS = 30 * _DAY
"""Otherwise an application that gains a model would send it every thread that it ever closed."""
_ERRORS_PER_ROUND = 5


@dataclass(frozen=True, kw_only=True)
class IdleThreads:
    """One round of work on a store's threads."""

    engine: Engine
    now: float
    quiet_since: float
    """With an `llm`, an open thread that was last written by then is distilled without waiting for it to close."""
    background: bool
    """Whether to survive errors, and to wait before trying a failed thread again."""

    def tend(self) -> bool:
        """Sees to every thread that is due and that no other process holds. Tells whether it got to the end."""
        store, settings, errors = self.engine.store, self.engine.settings, 0
        due_by = DUE_FOR_A_MODEL if settings.extractor or settings.llm else self.now
        rows = store.backend.select(Where(types=[ThreadHead.TYPE], due_by=due_by))
        # A user's threads stay together, so that their partition loads once. Each process has its own order of users.
        places = {row.owner: random.random() for row in rows}
        for row in sorted(rows, key=lambda row: places[row.owner]):
            if errors >= _ERRORS_PER_ROUND or (self.background and store.worker.give_way()):
                return False
            try:
                self._tend(row)
            except Exception as error:
                if not self.background:
                    raise
                errors += 1
                store.report("Closing a thread", error)
        return True

    def _tend(self, row: Row) -> None:
        space = Space(self.engine, partition=row.owner)
        if not (self._is_due(ThreadHead.of(row)) and (head := space.write(partial(self._claim, row.id)))):
            return
        lease = head.lease

        def change(how: Callable[[ThreadHead], ThreadHead], batch: Batch) -> Lease | None:
            """Changes the head if the lease is still this one, and returns the lease that this process then has."""
            current = ThreadHead.of(found) if (found := batch.get(row.id)) else None
            return batch.put(how(current)).lease if current and lease and current.lease == lease else None

        def renew() -> None:
            nonlocal lease
            lease = space.write(partial(change, lambda head: _held_until(head, self._lease_end())))

        if self._is_idle(head):
            close(space, head.thread, renew)
        elif not _is_given_up(head):
            distil(space, head.thread, renew)
        if lease:
            space.write(partial(change, partial(self._released, head.tip)))

    def _is_idle(self, head: ThreadHead) -> bool:
        return not head.closed and (head.updated + IDLE_AFTER).timestamp() <= self.now

    def _is_due(self, head: ThreadHead) -> bool:
        settings, lease = self.engine.settings, head.lease
        if lease and time.time() < max(lease.until, lease.retry_at if self.background else 0):
            return False
        if head.closed:
            return head.undistilled_since is not None and bool(settings.extractor or settings.llm)
        quiet = head.updated.timestamp() <= self.quiet_since and head.distilled != head.tip
        return self._is_idle(head) or (quiet and bool(settings.llm) and not settings.extractor)

    def _claim(self, id: str, batch: Batch) -> ThreadHead | None:
        """Returns the head if the thread is still due, with a lease if a model is to be called."""
        if (row := batch.get(id)) is None or not self._is_due(head := ThreadHead.of(row)):
            return None
        if not has_model(self.engine):
            return replace(head, lease=None)
        # The attempt is counted now, so that a thread which kills its worker is backed off from too.
        attempts = head.lease.attempts if head.lease else 0
        retry_at = time.time() + min(_FIRST_RETRY_SECONDS * 2**attempts, _DAY)
        return batch.put(replace(head, lease=Lease(until=self._lease_end(), attempts=attempts + 1, retry_at=retry_at)))

    def _lease_end(self) -> float:
        """Allows for a summary and one call of the extractor."""
        return time.time() + 2 * min(self.engine.settings.model_timeout or _DAY, _DAY) + _SPARE_LEASE_SECONDS

    def _released(self, tip: str, head: ThreadHead) -> ThreadHead:
        if head.distilled == head.tip or _is_given_up(head):
            return replace(head, lease=None, undistilled_since=None)
        failed = (self.engine.settings.extractor or self.engine.settings.llm) and head.distilled != tip
        return _held_until(head, 0.0) if failed else replace(head, lease=None)


def has_model(engine: Engine) -> bool:
    """Tells whether closing a thread would call the application's model."""
    return bool(engine.settings.summarizer or engine.settings.extractor or engine.settings.llm)


def _held_until(head: ThreadHead, until: float) -> ThreadHead:
    return replace(head, lease=replace(head.lease or Lease(), until=until))


def _is_given_up(head: ThreadHead) -> bool:
    since = head.undistilled_since
    return head.closed and since is not None and time.time() - since > _GIVE_UP_SECONDS
