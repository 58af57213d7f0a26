"""Rows that bear on another row: close memories, and later statements that may correct it."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from retentive.search.index import Index, Mask
from retentive.search.indexing import traits
from retentive.search.ranking.ranker import Ranked
from retentive.storage.labels import Label
from retentive.storage.rows import Row

_CLOSE = 0.5
_ANNOUNCED, _UNANNOUNCED = 0.15, 0.42
"""How far above the ordinary a later statement's cosine must be, with a word of change in it and without."""
_SAME_REQUEST, _SAME_STATEMENT = 0.7, 0.93
_RAMBLING = 0.12
"""Added when a statement is long: it touches on many things, so a likeness says less."""
_IDENTICAL = 0.98
_BRIEF_TERMS = 12
_MOST_CORRECTIONS, _MOST_CANDIDATES = 2, 3000


def close_memories(index: Index, allowed: Mask, row: Row, limit: int) -> list[Row]:
    """Finds up to `limit` other rows whose vectors are close to this row's."""
    slot = index.slot(row.id)
    cosines = index.best_of_each(index.cosines(index.vectors(index.first_passage[slot])))
    close = np.flatnonzero(allowed & (cosines >= _CLOSE))
    return [index.rows[other] for other in close[np.argsort(-cosines[close])][: limit + 1] if other != slot][:limit]


def repeats(one: Ranked, other: Ranked) -> bool:
    """Tells whether one message is the other in slightly different words, and adds no name, number or identifier."""
    mine, theirs = one.row, other.row
    if not mine.is_message or len(mine.cuts) > 8 or not mine.vectors or len(mine.vectors) != len(theirs.vectors):
        return False
    own, said = _term_set(mine.terms), _term_set(theirs.terms)
    added = own - said
    if len(added) > len(own) / 2 or mine.traits & traits.NAME or not all(map(str.isalpha, added)):
        return False
    vectors = np.frombuffer(mine.vectors + theirs.vectors, np.float16).astype(np.float32).reshape(2, -1)
    return bool(vectors[0] @ vectors[1] >= (_SAME_REQUEST if mine.traits & traits.REQUEST else _SAME_STATEMENT))


@lru_cache(256)
def _term_set(terms: str) -> frozenset[str]:
    return frozenset(terms.split())


class Corrections:
    """A finder of later statements that may correct an earlier one.

    Without a language model nothing can be sure that one statement replaces another. So these are only shown together,
    and the model that reads them decides.
    """

    def __init__(self, index: Index, allowed: Mask) -> None:
        self._index = index
        stated = index.having(Label.FACT, Label.USER) | (index.speaker > 0)
        self._correctable = (stated | index.having(Label.ANSWER)) & index.embedded
        terms = index.length[index.first_passage]
        announces = index.traits & traits.CHANGE > 0
        asks = index.traits & (traits.QUESTION | traits.REQUEST) > 0
        brief = terms <= _BRIEF_TERMS
        self._slots = np.flatnonzero(allowed & stated & index.embedded & (announces | (brief & ~asks)))
        self._slots = self._slots[-_MOST_CANDIDATES:]
        self._vectors = index.vectors(index.first_passage[self._slots])
        self._needed = np.where(announces, np.where(brief, _ANNOUNCED, _ANNOUNCED + _RAMBLING), _UNANNOUNCED)[
            self._slots
        ]

    def of(self, statements: Sequence[tuple[Row, int]]) -> list[list[Row]]:
        """Returns the possible corrections of each row and passage, the likeliest first.

        The tables within have a line for each statement, and a column for each candidate.
        """
        index, candidates = self._index, self._slots
        slots = np.array([index.slot(row.id) for row, _ in statements], np.intp)
        first = index.first_passage[slots]
        cosines = index.rescaled(
            np.vecdot(self._vectors[:, None], index.vectors(first + [passage for _, passage in statements])).T
        )
        voices, speakers = index.speaker[slots, None], index.speaker[candidates]
        same_voice = (speakers == voices) | (speakers == 0) | (voices == 0)
        ordinary = (cosines * same_voice).sum(axis=1) / (same_voice.sum(axis=1) + 20)
        lines, columns = np.nonzero((cosines > ordinary[:, None] + _ANNOUNCED) & same_voice)
        # From here on there is an entry for each pair that is close enough to be worth a look.
        slot, other, cosine, needed = slots[lines], candidates[columns], cosines[lines, columns], self._needed[columns]
        later = (index.at[other] > index.at[slot]) | ((index.at[other] == index.at[slot]) & (other > slot))
        brief = index.length[first[lines]] <= _BRIEF_TERMS
        margin = (
            cosine
            - ordinary[lines]
            - np.where(brief, needed, np.where(needed == _UNANNOUNCED, 1, needed + 2 * _RAMBLING))
        )
        pairs = np.flatnonzero((margin > 0) & later & (cosine < _IDENTICAL) & self._correctable[slot])
        found: list[list[int]] = [[] for _ in statements]
        for pair in pairs[np.argsort(-margin[pairs])].tolist():
            best = found[lines[pair]]
            if len(best) < _MOST_CORRECTIONS and (not best or margin[pair] >= margin[best[0]] - 0.1):
                best.append(pair)
        return [[index.rows[other[pair]] for pair in best] for best in found]
