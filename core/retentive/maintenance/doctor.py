"""Checking a whole store, and saying what to do about each fault."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from retentive.data.checkpoints import values
from retentive.data.checkpoints.entries import Timeline
from retentive.data.space import Engine
from retentive.data.threads.entries import broken_threads
from retentive.errors import RetentiveError, StoreError
from retentive.maintenance.erasure import unfinished_erasures
from retentive.storage.entry import Entry
from retentive.storage.rows import CHECKPOINTS, PENDING, Where, pages

_RESTORE = "Restore a backup, or erase what is affected."


@dataclass(frozen=True, slots=True)
class Finding:
    """The outcome of one health check."""

    check: str
    problems: tuple[str, ...]
    """Each says what is wrong and what to do."""

    @property
    def ok(self) -> bool:
        """Tells whether the check found no problem."""
        return not self.problems


def examine(engine: Engine) -> list[Finding]:
    """Runs every health check on the store. It reads every row, and changes nothing."""
    return [_finding(name, check, engine) for name, check in _CHECKS.items()]


def _finding(name: str, check: Callable[[Engine], Iterator[str]], engine: Engine) -> Finding:
    try:
        return Finding(name, tuple(check(engine)))
    except RetentiveError as error:
        return Finding(name, (str(error),))


def _files(engine: Engine) -> Iterator[str]:
    yield from engine.store.housekeeping.problems()


def _entries(engine: Engine) -> Iterator[str]:
    unreadable = Counter[str]()

    def readable(owner: str) -> Iterator[Entry]:
        for row in engine.store.scan(owner):
            try:
                yield Entry.of(row)
            except StoreError:
                unreadable[row.type] += 1

    for owner in engine.store.backend.keys(Where()):
        yield from (f"Thread {thread!r} has lost a message. {_RESTORE}" for thread in broken_threads(readable(owner)))
    yield from (f"{count} rows of type {type!r} cannot be read. {_RESTORE}" for type, count in unreadable.items())


def _checkpoints(engine: Engine) -> Iterator[str]:
    damaged = 0
    for owner in engine.store.backend.keys(Where(table=CHECKPOINTS)):
        with engine.store.read(owner) as partition:
            roots = [value for point in Timeline.of(partition).points.values() for _, value in point.values.values()]
            try:
                values.reachable(partition, roots)
            except StoreError:
                damaged += 1
    if damaged:
        yield f"The checkpoints of {damaged} threads have lost a value. {_RESTORE}"


def _vectors(engine: Engine) -> Iterator[str]:
    recorded = engine.indexer.recorded()
    if recorded is None:
        return
    owners = engine.store.backend.keys(Where(not_embedded_by=recorded.mark))
    if lacking := sum(_lacking_vectors(engine, owner, ids, recorded.mark) for owner, ids in owners.items()):
        yield f"{lacking} items have no vector from {recorded} and are found by keyword alone. Run `retentive reindex`."


def _lacking_vectors(engine: Engine, owner: str, ids: list[str], mark: str) -> int:
    """Leaves out pending rows, which are no fault: the next search indexes them."""
    rows = (row for page in pages(ids) for row in engine.store.backend.select(Where(owner=owner, ids=page)))
    return sum(row.model not in (mark, PENDING) for row in rows)


def _erasures(engine: Engine) -> Iterator[str]:
    if orders := unfinished_erasures(engine.store):
        yield f"{len(orders)} erasures are unfinished. Fix any other problem here, then open the store again."


_CHECKS = {
    "files": _files,
    "entries": _entries,
    "checkpoints": _checkpoints,
    "vectors": _vectors,
    "erasures": _erasures,
}
