"""Fuses meaning and wording into one order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from retentive.recall.cues import Query
from retentive.recall.matching import Match
from retentive.store.rows import Row


class Ranked(NamedTuple):
    row: Row
    passage: int
    score: float
    why: dict[str, float]


def rank(matches: Sequence[Match], query: Query, k: int) -> list[Ranked]:
    found = []
    for match in matches:
        slots = np.flatnonzero(match.allowed & ((match.coverage > 0) | (match.cosine != 0)))
        fused = match.meaning[slots] + match.wording[slots]
        found += [(float(fused[at]), match, int(slots[at])) for at in np.argsort(-fused)[:k]]
    ranked, ceiling = [], 1.0
    for _, match, slot in sorted(found, key=lambda each: -each[0])[:k]:
        passages = match.index.owner == slot
        passage = int((match.cosine_by_passage[passages] + match.coverage_by_passage[passages]).argmax())
        ceiling = min(ceiling, max(0.0, float(match.cosine[slot]), float(match.coverage[slot])))
        why = {"meaning": float(match.meaning[slot]), "wording": float(match.wording[slot])}
        ranked.append(Ranked(match.index.rows[slot], passage, ceiling, why))
    return ranked
