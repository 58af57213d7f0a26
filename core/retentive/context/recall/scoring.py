"""Giving every candidate the probability that the request needs it, on one scale for all requests and users."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retentive.context.recall.long_messages import floor_by_likeness
from retentive.context.recall.signals import offers
from retentive.context.recall.sources import Candidate, Searched
from retentive.context.recall.speakers import blended, stakes
from retentive.context.recall.statements import Statements
from retentive.search.language.network import load_network
from retentive.search.language.reader import Floats, sigmoid

SCORER_FILE = Path(__file__).with_name("scorer.json")
CUT_OFF = 0.018
"""How likely a line of a hundred characters must be needed, to be worth showing. A longer one must be likelier."""
_LINE_OVERHEAD_CHARS = 100
"""What any line costs besides its text: its id, its date, and the attention of its reader."""
_SHORTEST_CHARS = 50
"""A shorter line costs as much, or small talk would get in for being brief."""
_ECHOES = 0.9
"""The share of matching replies that add nothing to a statement which is surely needed."""


class Scored(NamedTuple):
    candidate: Candidate
    score: float
    worth: float
    """The score for its length and for what is at stake, to compare with `CUT_OFF`."""


def worth(scores: NDArray[Any], chars: NDArray[Any]) -> NDArray[Any]:
    """Scales each score by its line's cost, so that a line of a hundred characters keeps it."""
    scaled: NDArray[Any] = scores * (100 + _LINE_OVERHEAD_CHARS) / (chars + _LINE_OVERHEAD_CHARS)
    return scaled


def scored(statements: Statements, searches: Sequence[Searched]) -> list[Scored]:
    """Scores what the sources offer for each ask, and returns each candidate at its best, the most worthwhile first."""
    scorer, offered = load_network(SCORER_FILE), list[Scored]()
    for searched in searches:
        best_statement = 0.0  # how likely it is that the best statement is needed; statements are offered first
        for candidates, signals in offers(statements, searched, searches[0].ask):
            log_odds = blended(scorer.log_odds(scorer.table(len(candidates), signals)), signals)
            scores, at_stake = sigmoid(log_odds), stakes(signals)
            if candidates[0].source == "statement":
                if searched.ask.is_understood and not signals["asks of a speaker"]:
                    floor = floor_by_likeness(statements.index, candidates, np.asarray(signals["cosine"]))
                    scores = sigmoid(np.logaddexp(log_odds, floor))
                best_statement, scores = scores.max(), _explained_away(scores, searched.ask.chance("recall"))
            elif not signals["asks of a speaker"]:
                # A reply or a result often matches only because it echoes what the user told.
                is_reply = np.logical_or(signals.get("from the assistant", False), signals.get("from a tool", False))
                scores = sigmoid(log_odds + np.log1p(-best_statement * _ECHOES) * is_reply)
            chars = np.maximum([candidate.chars for candidate in candidates], _SHORTEST_CHARS)
            offered += map(Scored, candidates, scores.tolist(), worth(scores * at_stake, chars).tolist())
    return _best_first(offered)


def _best_first(offered: Sequence[Scored]) -> list[Scored]:
    """Keeps each row at its best. Of two that are worth about the same the later leads, as it may correct the other."""
    best: dict[str, Scored] = {}
    for each in offered:
        if each.worth > best.setdefault(id := each.candidate.row.id, each).worth:
            best[id] = each
    kept = list(best.values())
    # Four significant digits or so, since the last ones vary with the order in which rows were stored.
    mantissas, exponents = np.frexp([each.worth for each in kept])
    rounded = np.ldexp(mantissas.round(4), exponents)
    times = np.array([each.candidate.row.at for each in kept])
    return [kept[at] for at in np.lexsort((-times, -rounded)).tolist()]


def _explained_away(scores: Floats, wants_one: float) -> Floats:
    """Lowers all scores but the best. A question for one thing needs the others only if that is not its answer."""
    best = scores.max()
    lowered: Floats = np.where(scores < best, scores * (1 - wants_one * best), scores)
    return lowered
