"""Letting one of a store's processes take each round of a periodic job."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.ids import derived_id
from retentive.storage.lifecycle import BOOKKEEPING
from retentive.storage.owners import SETTINGS
from retentive.storage.store import Store
from retentive.telemetry import operation

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 60, 3600


@dataclass(frozen=True, kw_only=True)
class Round(Entry, type="round", lifecycle=BOOKKEEPING):
    """The latest round of a job: when it was taken, and how long the next must wait."""

    id: str
    at: float
    seconds: float
    failures: int = 0

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.id}

    def is_within(self, seconds: float) -> bool:
        """Tells whether it is that recent. One from far in the future is not: the clock must have been wrong."""
        return abs(time.time() - self.at) < seconds


def last_round(store: Store, job: str) -> Round | None:
    """Returns the latest round of a job, by whichever process."""
    with store.read(SETTINGS) as settings:
        row = settings.get(derived_id(Round.TYPE, job))
    return Round.of(row) if row else None


def run_round(store: Store, job: str, seconds: float, work: Callable[[], bool]) -> None:
    """Does `work`, unless some process has begun it within `seconds`.

    `work` tells whether it finished, and if not, any process may go on with it. After an error the job is due again
    in a minute, then in two, and so on.
    """
    id = derived_id(Round.TYPE, job)

    def take(batch: Batch) -> Round | None:
        last = Round.of(row) if (row := batch.get(id)) else None
        if last and last.is_within(last.seconds):
            return None
        return batch.put(Round(id=id, at=time.time(), seconds=seconds, failures=last.failures if last else 0))

    if (taken := store.write(SETTINGS, take)) is None:
        return
    try:
        with operation("upkeep", job):
            ended = replace(taken, failures=0, seconds=seconds if work() else 0)
    except Exception as error:
        store.report(f"Upkeep ({job})", error)
        pause = min(_FIRST_RETRY_SECONDS * 2**taken.failures, _LONGEST_RETRY_SECONDS)
        ended = replace(taken, at=time.time(), seconds=pause, failures=taken.failures + 1)
    if ended != taken:
        store.write(SETTINGS, lambda batch: batch.put(ended))
