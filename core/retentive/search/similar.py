"""Finding the memories that say much the same as another."""

import numpy as np

from retentive.search.index import Index, Mask
from retentive.storage.rows import Row

_CLOSE = 0.5


def close_memories(index: Index, allowed: Mask, row: Row, limit: int) -> list[Row]:
    """Finds up to `limit` other rows whose vectors are close to this row's."""
    slot = index.slot(row.id)
    cosines = index.best_of_each(index.cosines(index.vectors(index.first_passage[slot])))
    close = np.flatnonzero(allowed & (cosines >= _CLOSE))
    return [index.rows[other] for other in close[np.argsort(-cosines[close])][: limit + 1] if other != slot][:limit]
