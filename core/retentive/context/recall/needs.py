"""Choosing the statements that a request needs."""

from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import TypeVar

import numpy as np

from retentive.context.recall.quoting import Quotes
from retentive.context.recall.request import Request
from retentive.data.space import Space
from retentive.data.statements.extraction import MOST_AT_ONCE, extract_statements
from retentive.data.statements.ranking import rank_statements
from retentive.errors import EmbedderError, StoreError
from retentive.search.ranking.candidates import in_periods

T = TypeVar("T")

MOST_STATEMENTS = 150
_BEARS = 0.12
"""How likely it must be that anything bears on a request. It is low, since a missed allergy costs more than a line."""
_NEAR_ENOUGH, _NAMES_THE_TIME = 0.35, 1.0
_GAP_FOR_A_QUESTION, _GAP_FOR_ADVICE, _GAP_FOR_A_LIST = 2.0, 4.0, 5.0
"""How far a statement's score may be behind the best. Advice may rest on any of several tastes."""


def catch_up(space: Space, in_view: Collection[str] = ()) -> None:
    """Extracts the statements of any recent writes that are not in view. A fault costs only those."""
    try:
        extract_statements(space.engine, space.owner, in_view, most=MOST_AT_ONCE)
    except (StoreError, EmbedderError) as error:
        space.store.report("Extracting statements", error)


def needed_statements(quotes: Quotes, request: Request) -> list[tuple[int, float]]:
    """Returns their slots, the most needed first, each with how likely its ask is to depend on the user."""
    gap = _GAP_FOR_A_LIST if request.gathers else _GAP_FOR_A_QUESTION if request.looks_back else _GAP_FOR_ADVICE
    by_ask = []
    for number, ask in enumerate(request.asks if quotes.allowed.any() else ()):
        scores, bearing, nearness = rank_statements(quotes.index, quotes.allowed, ask, request.reading_of(number))
        if request.wants_one_answer:  # the best of a bad lot is no answer
            scores[nearness < max(_NEAR_ENOUGH, nearness.max(where=quotes.allowed, initial=0) / 2)] = -np.inf
        ranked = np.argsort(-scores)[: min(MOST_STATEMENTS, np.count_nonzero(np.isfinite(scores)))]
        best = ranked.tolist() if bearing >= _BEARS else []
        if ask.only_time:
            # "Where are we going in August?" is answered by what names that time, whenever it was said.
            then = (in_periods(ask, quotes.index.at, 0) == 1) | (nearness >= _NAMES_THE_TIME)
            best = np.flatnonzero(quotes.allowed & then)[-MOST_STATEMENTS:].tolist()
        by_ask.append([(slot, bearing) for slot in best if ask.only_time or scores[slot] >= scores[best[0]] - gap])
    chosen = in_turns(by_ask)
    if request.gathers:  # what is done with or taken back belongs on a list only if there is room
        chosen.sort(key=lambda each: quotes.is_withdrawn(each[0]))
    return chosen


def in_turns(lists: Sequence[Sequence[T]]) -> list[T]:
    """Takes the first of each list, then the second of each, so that every ask gets its share."""
    return [each for turn in zip_longest(*lists) for each in turn if each is not None]
