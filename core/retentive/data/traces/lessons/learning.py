"""Noting failures and their fixes as calls are written, so that nobody has to read the past for them."""

from collections.abc import Iterable
from dataclasses import replace

from retentive.data.space import thread_key
from retentive.data.traces.entries import TraceCall
from retentive.data.traces.lessons.bookmarks import bookmark, cause_key
from retentive.data.traces.lessons.fixes import REACH, assessed, fixed_by
from retentive.locks import cached_property
from retentive.storage.batch import Batch
from retentive.storage.partition import Partition
from retentive.storage.rows import Row

_KEPT = 2 * REACH
_BYTES_PER_CALL = 1500


class LatestCalls:
    """The last calls of a thread or a trace, kept current."""

    def __init__(self, calls: Iterable[TraceCall] = ()) -> None:
        self.calls = {entry.id: entry for entry in calls}

    @property
    def size(self) -> int:
        return _BYTES_PER_CALL * len(self.calls)

    def apply(self, row: Row) -> None:
        if row.type == TraceCall.TYPE:
            self.add(TraceCall.of(row))
        else:
            self.calls.pop(row.id, None)

    def add(self, entry: TraceCall) -> None:
        self.calls[entry.id] = entry
        if len(self.calls) > _KEPT:
            self.calls = {each.id: each for each in self._in_order()[-REACH:]}

    def before(self, entry: TraceCall) -> list[TraceCall]:
        """Returns the calls whose fix this one may be."""
        order = entry.order
        return [each for each in self._in_order() if each.order < order][-REACH:]

    def _in_order(self) -> list[TraceCall]:
        return sorted(self.calls.values(), key=lambda entry: entry.order)


class Learner:
    """A writer of one trace's calls, which adds to each failure its cause and, once that is seen, its fix."""

    def __init__(self, batch: Batch, trace: str, thread: str | None) -> None:
        """A fix counts for the failures of the whole `thread`, if one is given."""
        self._batch, self._trace, self._thread = batch, trace, thread

    def write(self, entry: TraceCall, result: str) -> None:
        """Writes a call, and the fix of every earlier failure that it shows to be over."""
        if entry.call.status == "error":
            row = self._batch.get(entry.id)
            entry = replace(entry, failure=TraceCall.of(row).failure if row else None)
            result = self._batch.sanitizer.text(result)  # a secret that is cut short is no longer recognised
        entry = assessed(entry, result)
        self._put(entry)
        for fixed in fixed_by(self._latest.before(entry), entry):
            self._put(fixed)
            bookmark(self._batch, cause_key(fixed), fixed)

    def _put(self, entry: TraceCall) -> None:
        self._batch.update(entry)
        self._latest.add(entry)

    @cached_property
    def _latest(self) -> LatestCalls:
        partition = self._batch.partition
        if self._thread is not None:
            thread = thread_key(self._thread)
            latest = partition.view("latest calls", LatestCalls, thread, lambda: _latest_in(partition, thread))
            return LatestCalls(latest.calls.values())
        rows = [row for row in partition.find(self._trace) if row.type == TraceCall.TYPE]
        return LatestCalls(map(TraceCall.of, rows[-_KEPT:]))


def _latest_in(partition: Partition, thread: str) -> list[Row]:
    """Returns the calls of a thread's latest traces, which are at least as many as are kept."""
    calls = sorted((row for row in partition.in_thread(thread) if row.type == TraceCall.TYPE), key=lambda row: row.at)
    return [row for row in calls if row.at >= calls[-_KEPT:][0].at]
