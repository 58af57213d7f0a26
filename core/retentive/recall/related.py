"""Rows that bear on another row: close memories, and later statements that may correct it."""

import numpy as np

from retentive.recall import traits
from retentive.recall.index import Index, Mask
from retentive.recall.ranker import Ranked
from retentive.store.rows import Row

_CLOSE = 0.5
_ANNOUNCED, _UNANNOUNCED = 0.15, 0.42
"""How far above the ordinary a later statement's cosine must be, with a word of change in it and without."""
_SAME_REQUEST, _SAME_STATEMENT = 0.7, 0.93
_RAMBLING = 0.12
"""Added when a statement is long: it touches on many things, so a likeness says less."""
_IDENTICAL = 0.98
_BRIEF_TERMS = 12
_MOST_CORRECTIONS = 2


def close_memories(index: Index, allowed: Mask, row: Row, limit: int) -> list[Row]:
    slot = index.slot(row.id)
    cosines = index.best_of_each(index.cosines(index.vectors(index.first_passage[slot])))
    close = np.flatnonzero(allowed & (cosines >= _CLOSE))
    return [index.rows[other] for other in close[np.argsort(-cosines[close])][: limit + 1] if other != slot][:limit]


def repeats(one: Ranked, other: Ranked) -> bool:
    """Whether one message is the other in slightly different words, and adds no name, number or identifier."""
    mine, theirs = one.row, other.row
    if "role:" not in mine.labels or len(mine.cuts) > 8 or not mine.vectors or len(mine.vectors) != len(theirs.vectors):
        return False
    own, said = set(mine.terms.split()), set(theirs.terms.split())
    added = own - said
    if len(added) > len(own) / 2 or mine.traits & traits.NAME or not all(map(str.isalpha, added)):
        return False
    vectors = np.frombuffer(mine.vectors + theirs.vectors, np.float16).astype(np.float32).reshape(2, -1)
    return bool(vectors[0] @ vectors[1] >= (_SAME_REQUEST if mine.traits & traits.REQUEST else _SAME_STATEMENT))


class Corrections:
    """Without a language model nothing can be sure that one statement replaces another. So these are only shown
    together, and the model that reads them decides."""

    def __init__(self, index: Index, allowed: Mask) -> None:
        self._index = index
        self._stated = index.having("is:record", "role:user") | (index.speaker > 0)
        terms = index.length[index.first_passage]
        announces = index.traits & traits.CHANGE > 0
        asks = index.traits & (traits.QUESTION | traits.REQUEST) > 0
        brief = terms <= _BRIEF_TERMS
        self._slots = np.flatnonzero(allowed & self._stated & index.embedded & (announces | (brief & ~asks)))
        self._vectors = index.vectors(index.first_passage[self._slots])
        self._needed = np.where(announces, np.where(brief, _ANNOUNCED, _ANNOUNCED + _RAMBLING), _UNANNOUNCED)[
            self._slots
        ]

    def of(self, row: Row, passage: int) -> list[Row]:
        """The likeliest first."""
        index, slots = self._index, self._slots
        slot = index.slot(row.id)
        if not ((self._stated[slot] or "is:answer" in row.labels) and index.embedded[slot] and len(slots)):
            return []
        cosines = index.rescaled(self._vectors @ index.vectors(index.first_passage[slot] + passage))
        speakers = index.speaker[slots]
        same_voice = (speakers == index.speaker[slot]) | (speakers == 0) | (index.speaker[slot] == 0)
        ordinary = float(cosines @ same_voice) / (np.count_nonzero(same_voice) + 20)
        later = (index.at[slots] > row.at) | ((index.at[slots] == row.at) & (slots > slot))
        brief = index.length[index.first_passage[slot]] <= _BRIEF_TERMS
        needed = self._needed if brief else np.where(self._needed == _UNANNOUNCED, 1, self._needed + 2 * _RAMBLING)
        margin = (cosines - ordinary - needed) * (later & same_voice & (cosines < _IDENTICAL))
        best = np.argsort(-margin)[:_MOST_CORRECTIONS]
        return [index.rows[slots[at]] for at in best if margin[at] > 0 and margin[at] >= margin[best[0]] - 0.1]
