"""Telling when one line would only say again what another says."""

from functools import lru_cache

import numpy as np

from retentive.data.statements.entries import EVENT
from retentive.storage.labels import Label
from retentive.storage.rows import Row

_SAME_MEANING = 0.85


def repeats(row: Row, shown: Row) -> bool:
    """Tells whether a statement or a short row has no keyword that `shown` lacks, and means the same."""
    if row.has_several_passages or shown.has_several_passages or not _keywords(row.terms) <= _keywords(shown.terms):
        return False
    if row.label_after(Label.SPEAKER) != shown.label_after(Label.SPEAKER):
        return False
    if row.has(EVENT) and row.at != shown.at:  # the same purchase on two days is two purchases
        return False
    if not row.vectors or len(row.vectors) != len(shown.vectors):
        return bool(row.terms) and row.terms == shown.terms
    one, other = np.frombuffer(row.vectors + shown.vectors, np.float16).astype(np.float32).reshape(2, -1)
    return bool(one @ other >= _SAME_MEANING)


@lru_cache(512)
def _keywords(terms: str) -> frozenset[str]:
    return frozenset(terms.split())
