"""Listing the checkpoints of many threads, newest first, without opening each thread."""

import math
from collections.abc import Callable, Iterator, Mapping

from retentive.data.checkpoints.entries import POINT, StoredCheckpoint, Timeline
from retentive.storage.rows import CHECKPOINTS, Where
from retentive.storage.store import Store

_FEW_THREADS = 20
_FIRST_ROWS, _GROWTH = 100, 10


def newest_first(
    store: Store, threads: Mapping[str, str], made_at: Callable[[str], float | None]
) -> Iterator[tuple[str, str, str]]:
    """Yields the id, namespace and thread of each checkpoint, by falling id. `threads` has their names by partition.

    Rows are read by when they were saved, which for a copy is long after `made_at` says that its id was made. So an id
    is yielded only once every row that was saved since it was made has been read.
    """
    if len(threads) <= _FEW_THREADS:
        found = []
        for owner, name in threads.items():
            with store.read(owner) as partition:
                found += [(point.id, point.namespace, name) for point in Timeline.of(partition).visible()]
        yield from sorted(found, reverse=True)
        return
    count, last = _FIRST_ROWS, None
    while True:
        rows = store.backend.select(Where(table=CHECKPOINTS, types=[POINT], latest=count))
        read_back_to = min(row.at for row in rows) if len(rows) >= count else -math.inf
        points = ((StoredCheckpoint.of(row), threads[row.owner]) for row in rows if row.owner in threads)
        for each in sorted(((one.id, one.namespace, name) for one, name in points if not one.hidden), reverse=True):
            if last is None or each < last:
                if (made_at(each[0]) or 0.0) <= read_back_to:
                    break
                yield (last := each)
        if len(rows) < count:
            return
        count *= _GROWTH
