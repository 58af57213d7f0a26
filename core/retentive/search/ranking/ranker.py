"""One order for every kind of row: a weighted sum of signals, and beside it an absolute measure of relevance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from retentive.search.query import Query
from retentive.search.ranking.candidates import Candidates
from retentive.search.ranking.matching import Match, Values
from retentive.search.ranking.signals import SIGNALS
from retentive.search.ranking.weights import Weights
from retentive.storage.labels import Label
from retentive.storage.rows import Row, dimension_of

SHORTLIST = 150
RELEVANT = 0.3
"""The relevance from which a hit is worth a model's attention."""
EVIDENCE = ("cosine", "cosine before", "keywords", "keywords with previous", "identifiers", "in period")
"""The measures of a match that mean the same for every query."""


class Ranked(NamedTuple):
    """A ranked row, with its best passage, its scores and each signal's part in them."""

    row: Row
    passage: int
    relevance: float
    """From 0 to 1, judged on this row alone."""
    score: float
    """The highest relevance from here down, so that it never rises along the list."""
    why: dict[str, float]
    evidence: Values
    """A value for each of `EVIDENCE`."""


def rank(matches: Sequence[Match], query: Query, k: int, weights: Weights) -> list[Ranked]:
    """Returns the best `k` rows of all the matches, by the weighted sum of their signals."""
    names = [name for name, weight in weights.items() if weight and name in SIGNALS]
    groups = [found for match in matches if len((found := Candidates(match, query, max(k, SHORTLIST))).slots)]
    if not groups:
        return []
    parts = np.concatenate([_signals(group, names) for group in groups], axis=1)
    parts *= np.array([weights[name] for name in names])[:, None]
    places = [(group.match, slot) for group in groups for slot in group.slots.tolist()]
    # Of two equal rows the later comes first, as it may correct the earlier.
    order = np.lexsort((-np.concatenate([group.index.at[group.slots] for group in groups]), -parts.sum(axis=0)))
    evidence = [_evidence(group) for group in groups]
    relevance = np.concatenate(list(map(_relevance, groups, evidence)))[order]
    scores = np.maximum.accumulate(relevance[::-1])[::-1]
    best = order[:k]
    return [
        Ranked(
            places[at][0].index.rows[places[at][1]],
            _best_passage(*places[at]),
            own,
            score,
            {name: value for name, value in zip(names, values, strict=True) if value},
            measures,
        )
        for at, own, score, values, measures in zip(
            best.tolist(),
            relevance[:k].tolist(),
            scores[:k].tolist(),
            parts.T[best].tolist(),
            np.concatenate(evidence)[best],
            strict=True,
        )
    ]


def _signals(candidates: Candidates, names: Sequence[str]) -> Values:
    table = np.empty((len(names), len(candidates.slots)))
    for row, name in enumerate(names):
        table[row] = SIGNALS[name](candidates)
    return table


def _evidence(c: Candidates) -> Values:
    cosine = c.match.cosine
    before = np.maximum(cosine[c.before], cosine[c.index.request[c.slots]])
    measures = (cosine[c.slots], before, c.share, c.share_with_previous, c.identifiers, c.during)
    return np.column_stack(np.broadcast_arrays(*measures))


def _relevance(c: Candidates, measures: Values) -> Values:
    """Estimates each candidate's relevance, from 0 to 1.

    Z-scores call the best of an unrelated lot good, so this uses absolute measures only.
    Chat needs a cosine of about 0.45 with no keyword in common. A remembered fact needs about 0.2: facts are few,
    short and worded unlike the questions that they answer.
    """
    cosine, before = measures.T[:2]
    evidence = np.maximum(cosine, 0.9 * before) + 0.35 * np.maximum(c.share, 0.8 * c.share_with_previous)
    evidence += 0.24 * c.labelled(Label.FACT) + 0.1 * c.during + 0.5 * c.identifiers
    if c.query.only_time:
        evidence += 0.7 * c.during
    elif c.query.vector is None:
        evidence += 0.6 * c.share
    else:
        evidence += 0.6 * c.share * ~c.index.embedded[c.slots]
    relevance: Values = 1 / (1 + np.exp((0.55 - evidence) / 0.12))
    return relevance


def _best_passage(match: Match, slot: int) -> int:
    row = match.index.rows[slot]
    count = len(row.cuts) // 8
    if count == 1:
        return 0
    start = int(match.index.first_passage[slot])
    span = slice(start, start + count)
    cosines = match.cosine_by_passage[span].copy()
    if match.index.embedded[slot]:  # a passage that has no vector must not lose for that
        cosines[len(row.vectors) // (2 * dimension_of(row.model)) :] = cosines.max()
    return int((cosines + 1.5 * match.bm25_by_passage[span]).argmax())
