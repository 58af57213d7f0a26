"""How well a query matches every row of the indexes that a user can read, on one scale."""

from collections.abc import Callable, Sequence
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retentive.search.index import Index, Mask
from retentive.search.query import Query

Values = NDArray[Any]

K1, _B = 1.2, 0.6
_PRIOR_ROWS = 20
_PRIOR_COSINE = (0.15, 0.12)
_PRIOR_BM25 = (0.02, 0.08)
"""Mean and spread of a typical store. They steady the z-scores of one that holds only a few rows."""


class Match:
    """The match of one query against one index. Arrays have a value for each slot, unless they say otherwise."""

    shares: Values
    """For each keyword, its rarity as a share of all the query's."""
    bm25_by_passage: Values
    bm25: Values
    """About 1 for a row that has every keyword."""
    meaning: Values
    """The cosine's z-score."""
    wording: Values
    """BM25's z-score."""

    def __init__(self, index: Index, allowed: Mask, query: Query) -> None:
        self.index, self.allowed = index, allowed
        self.cosine_by_passage = index.cosines(query.vector)
        self.cosine = index.best_of_each(self.cosine_by_passage)
        keyword, passage, count = index.postings(query.keywords)
        slot = index.owner[passage]
        kept = allowed[slot]
        # One entry for each occurrence of a keyword in an allowed passage.
        self.keyword, self.passage, self.count, self.slot = keyword[kept], passage[kept], count[kept], slot[kept]
        self.held = np.zeros(len(allowed), np.int64)
        """Bit n is set if the row has the query's keyword n."""
        np.bitwise_or.at(self.held, self.slot, 1 << self.keyword)

    def weigh(self, shares: Values, mean_length: float) -> None:
        """Computes the BM25 scores, given each keyword's share of the query's weight."""
        gains = shares[self.keyword] * bm25_gains(self.count, self.index.length[self.passage], mean_length)
        self.shares = shares
        self.bm25_by_passage = np.bincount(self.passage, gains, len(self.index.length)).astype(np.float32)
        self.bm25 = self.index.best_of_each(self.bm25_by_passage)

    def share_of(self, held: Values, shares: Values | None = None) -> Values:
        """Returns how much of the query's weight the keywords in each bit set carry."""
        shares = self.shares if shares is None else shares
        total: Values = (held[..., None] >> np.arange(len(shares)) & 1) @ shares
        return total


class Sample(NamedTuple):
    """Rows that count towards the statistics, each as `weight` rows, and are not ranked."""

    rows: Index
    allowed: Mask
    weight: float
    holders: Callable[[str], float]
    """How many of all the passages that it stands for have a term. A sample is too small to tell."""


def match(pools: Sequence[tuple[Index, Mask]], query: Query, samples: Sequence[Sample] = ()) -> list[Match]:
    """Matches a query against each pool.

    Statistics come from the allowed rows of all `pools` and `samples` together, so that their scores compare.
    """
    matches = [Match(index, allowed, query) for index, allowed in pools]
    weighted = [(each, 1.0) for each in matches] + [
        (Match(each.rows, each.allowed, query), each.weight) for each in samples
    ]
    passages = length = 0.0
    for each, weight in weighted:
        searched = each.allowed[each.index.owner]
        passages += weight * np.count_nonzero(searched)
        length += weight * float(each.index.length.sum(where=searched))
    holders = sum(np.bincount(each.keyword, minlength=len(query.keywords)) for each in matches)
    for sample in samples:
        holders = np.maximum(holders, np.minimum([*map(sample.holders, query.keywords)], passages))
    rarity = np.log((passages + _PRIOR_ROWS + 1) / (holders + 0.5))
    for each, _ in weighted:
        each.weigh(rarity / rarity.sum(), max(length / passages, 1))
    cosines = [(each.cosine[each.allowed & each.index.embedded], weight) for each, weight in weighted]
    cosine_mean, cosine_spread = _scale(cosines, *_PRIOR_COSINE)
    bm25_mean, bm25_spread = _scale([(each.bm25[each.allowed], weight) for each, weight in weighted], *_PRIOR_BM25)
    for each in matches:
        each.meaning = (each.cosine - cosine_mean) / cosine_spread * (each.index.embedded & each.allowed)
        each.wording = (each.bm25 - bm25_mean) / bm25_spread * each.allowed
    return matches


def bm25_gains(counts: Values, lengths: Values, mean_length: float) -> Values:
    """Returns what BM25 gives a term for occurring so often in passages of these lengths. It is below `K1 + 1`."""
    gains: Values = (K1 + 1) * counts / (counts + (K1 * (1 - _B) + (K1 * _B / mean_length) * lengths))
    return gains


def _scale(groups: list[tuple[Values, float]], prior_mean: float, prior_spread: float) -> tuple[float, float]:
    count, total, squares = (
        float(_PRIOR_ROWS),
        _PRIOR_ROWS * prior_mean,
        _PRIOR_ROWS * (prior_mean**2 + prior_spread**2),
    )
    for values, weight in groups:
        count += weight * len(values)
        total += weight * float(values.sum())
        squares += weight * float(np.einsum("i,i", values, values))
    return total / count, sqrt(squares / count - (total / count) ** 2)
