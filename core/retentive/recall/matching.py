"""How well a query matches every row of the indexes that a user can read, on one scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from retentive.recall.embedders import Vectors
from retentive.recall.index import Index, Mask, Slots

_K1, _B = 1.2, 0.6
_PRIOR_ROWS = 20
_PRIOR_COSINE = (0.15, 0.12)
_PRIOR_COVERAGE = (0.02, 0.08)
"""Mean and spread of a typical store. They steady the z-scores of one that holds only a few rows."""


@dataclass(slots=True)
class Match:
    """One query against one index. Arrays have a value for each slot, unless named by passage."""

    index: Index
    allowed: Mask
    cosine_by_passage: Vectors
    coverage_by_passage: Vectors
    cosine: Vectors
    coverage: Vectors
    """BM25 as a share of the query's total weight: about 1 when a row has every keyword."""
    keywords: list[tuple[float, Slots, Slots]]
    """For each keyword: its share of that weight, the passages that hold it, and how often."""
    meaning: Vectors
    """The cosine's z-score."""
    wording: Vectors
    """The coverage's z-score."""


def match(pools: Sequence[tuple[Index, Mask]], keywords: Sequence[str], vector: Vectors | None) -> list[Match]:
    """Statistics come from the allowed rows of all `pools` together, so that their scores compare."""
    searched = [allowed[index.owner] for index, allowed in pools]
    passages = sum(map(np.count_nonzero, searched))
    length = sum(float(index.length @ mask) for (index, _), mask in zip(pools, searched, strict=True))
    postings = [[index.postings(keyword) for keyword in keywords] for index, _ in pools]
    holders = [
        sum(np.count_nonzero(mask[found[term][0]]) for mask, found in zip(searched, postings, strict=True))
        for term in range(len(keywords))
    ]
    rarity = [log(1 + (passages + _PRIOR_ROWS - count + 0.5) / (count + 0.5)) for count in holders]
    total = sum(rarity)
    matches = []
    for (index, allowed), found in zip(pools, postings, strict=True):
        weighted = [(weight / total, *each) for weight, each in zip(rarity, found, strict=True)]
        cosines, coverages = index.cosines(vector), _bm25(index, weighted, max(length / max(passages, 1), 1))
        cosine, coverage = index.best_of_each(cosines), index.best_of_each(coverages)
        matches.append(Match(index, allowed, cosines, coverages, cosine, coverage, weighted, cosine, coverage))
    cosine_mean, cosine_spread = _scale([m.cosine[m.allowed & m.index.embedded] for m in matches], *_PRIOR_COSINE)
    coverage_mean, coverage_spread = _scale([m.coverage[m.allowed] for m in matches], *_PRIOR_COVERAGE)
    for each in matches:
        each.meaning = (each.cosine - cosine_mean) / cosine_spread * (each.index.embedded & each.index.alive)
        each.wording = (each.coverage - coverage_mean) / coverage_spread * each.index.alive
    return matches


def _bm25(index: Index, keywords: list[tuple[float, Slots, Slots]], mean_length: float) -> Vectors:
    scores = np.zeros(len(index.length), np.float32)
    for share, passages, counts in keywords:
        if len(passages):
            damping = _K1 * (1 - _B) + (_K1 * _B / mean_length) * index.length[passages]
            scores[passages] += share * (_K1 + 1) * counts / (counts + damping)
    return scores


def _scale(samples: list[Vectors], prior_mean: float, prior_spread: float) -> tuple[float, float]:
    count = sum(map(len, samples)) + _PRIOR_ROWS
    mean = (sum(float(sample.sum()) for sample in samples) + _PRIOR_ROWS * prior_mean) / count
    squares = sum(float(sample @ sample) for sample in samples) + _PRIOR_ROWS * (prior_mean**2 + prior_spread**2)
    return mean, sqrt(squares / count - mean**2)
