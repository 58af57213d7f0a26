"""Which statements a request needs: one model orders them, and another says whether any bears on it at all."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from retentive.data.statements.index import StatementIndex
from retentive.search.index import Mask
from retentive.search.indexing import traits
from retentive.search.language.probe import Readings
from retentive.search.query import Query
from retentive.search.ranking.candidates import in_periods
from retentive.search.ranking.matching import Values, match

ORDER_WEIGHTS = {
    "meaning": 5.46,
    "keywords": 0.08,
    "topic": 2.05,
    "topic_strength": 0.29,
    "like_the_best": 1.99,
    "limit_for_advice": 3.77,
    "deed_for_advice": 1.12,
    "taste_for_recall": -0.86,
    "todo_asked_for": 0.66,
    "deed_asked_for": 0.05,
    "chatter": 0.35,
    "change": 0.94,
    "number": 1.84,
    "name": 0.21,
    "first_person": 1.7,
    "in_period": 1.67,
}
BEARING_WEIGHTS = {
    "meaning": 5.19,
    "keywords": 1.61,
    "topic": 2.76,
    "limit_for_advice": 1.16,
    "bias": 5.07,
    "crowd": -2.81,
    "like_the_whole": 7.07,
    "like_the_nearest": 3.88,
    "keywords_anywhere": 6.67,
    "about_us": 1.73,
    "advice": 2.76,
    "recall": 6.02,
    "general": -0.45,
    "about_me": -0.62,
    "specified": -2.72,
}
"""`benchmarks/fit_statements.py` prints both tables."""

_NEARNESS = {"meaning": 1.0, "keywords": 0.5, "topic": 0.3, "in_period": 0.2}
_FEEDBACK_FROM = 5
_OF_THE_BEST = ("meaning", "keywords", "topic", "limit_for_advice")
_WANTS_TODOS = re.compile(
    r"\b(?:to[- ]?dos?|tasks?|chores?|errands?|on my (?:list|plate)|(?:have|need|got|left|meant|supposed) to do"
    r"|outstanding|action items?)\b",
    re.IGNORECASE,
)
_WANTS_DEEDS = re.compile(r"\b(?:have|had|did) (?:i|we)\b|\b(?:spending|spent|happened)\b", re.IGNORECASE)
_ABOUT_US = re.compile(r"\b(?:[Ww]e|[Oo]urs?|us)\b")

Signals = Mapping[str, Values | float]


class Ranking(NamedTuple):
    scores: Values
    """For each slot, the log of how likely it is to be the one that is needed. Those not allowed have -inf."""
    bearing: float
    """The probability that any of them bears on the request."""
    nearness: Values
    """For each slot, how near its subject is to the request's, whatever the other statements are."""


def rank_statements(index: StatementIndex, allowed: Mask, ask: Query, reading: Readings) -> Ranking:
    """Scores the allowed statements for one ask, of which `reading` is the probe's single row."""
    signals = order_signals(index, allowed, ask, reading)
    scores = np.where(allowed, weighed(signals, ORDER_WEIGHTS), -np.inf)
    log_odds = weighed(bearing_signals(index, signals, scores, ask, reading), BEARING_WEIGHTS)
    nearness = weighed(signals, _NEARNESS)
    return Ranking(scores - np.logaddexp.reduce(scores), float(1 / (1 + np.exp(-log_odds))), nearness)


def weighed(signals: Signals, weights: Mapping[str, float]) -> Any:
    return sum(weight * signals[name] for name, weight in weights.items())


def order_signals(index: StatementIndex, allowed: Mask, ask: Query, reading: Readings) -> Signals:
    """Works out, for every slot, what speaks for it."""
    [matched] = match([(index, allowed)], ask)
    told, share = index.readings, matched.share_of(matched.held)
    # Where there is no vector, shared keywords have to stand for likeness of meaning.
    cosine = np.where(index.embedded & (ask.vector is not None), matched.cosine, 0.1 + 0.5 * share)
    advice, recall = float(reading.of("advice")[0]), float(reading.of("recall")[0])
    topics = np.vecdot(told.topics, reading.topics[0])
    topic = topics / (np.linalg.norm(told.topics, axis=1) + 0.1) / (np.linalg.norm(reading.topics) + 0.05)
    return {
        "meaning": cosine,
        "keywords": share,
        "topic": topic,
        "topic_strength": np.log(topics + 0.01),
        "like_the_best": _likeness_to_best(index, allowed, cosine + 0.3 * topic),
        "limit_for_advice": advice * told.of("taste", "health"),
        "deed_for_advice": advice * told.of("deed"),
        "taste_for_recall": recall * told.of("taste"),
        "todo_asked_for": np.log(told.of("todo") + 0.02) * bool(_WANTS_TODOS.search(ask.text)),
        "deed_asked_for": told.of("deed") * bool(_WANTS_DEEDS.search(ask.text)),
        "chatter": told.of("none", "advice", "recall", "general") * recall,
        "change": told.of("change"),
        "number": (index.traits & traits.NUMBER > 0) * recall,
        "name": (index.traits & traits.NAME > 0) * 1.0,
        "first_person": (index.traits & traits.FIRST_PERSON > 0) * 1.0,
        "in_period": in_periods(ask, index.at, 0) * (recall + ask.only_time),
    }


def bearing_signals(index: StatementIndex, signals: Signals, scores: Values, ask: Query, reading: Readings) -> Signals:
    """Works out what tells a request that depends on the user from one that merely shares a subject."""
    allowed = np.isfinite(scores)
    best = np.argsort(-scores)[: min(3, np.count_nonzero(allowed))]
    cosines = np.asarray(signals["meaning"])[allowed]
    # The less alike the statements are, the less it takes to be like them all.
    agreement = float(np.linalg.norm(_centre(index, allowed))) if ask.vector is not None else 0.0
    of_best = {name: float(np.max(np.asarray(signals[name])[best])) for name in _OF_THE_BEST}
    return of_best | {
        "bias": 1.0,
        "crowd": np.log(len(cosines) + 100),
        "like_the_whole": float(cosines.mean()) / agreement if agreement > 0.1 else float(cosines.mean()),
        "like_the_nearest": float(np.sort(cosines)[-_FEEDBACK_FROM:].mean()),
        "keywords_anywhere": float(np.asarray(signals["keywords"])[allowed].max()),
        "about_us": bool(_ABOUT_US.search(ask.text)),
        "advice": float(reading.of("advice")[0]),
        "recall": float(reading.of("recall")[0]),
        "general": float(np.log(reading.of("general")[0] + 0.01)),
        "about_me": ask.about_me,
        "specified": bool(ask.exact or any(map(str.isdigit, ask.text))),
    }


def _likeness_to_best(index: StatementIndex, allowed: Mask, rough: Values) -> Values:
    """Measures how like each statement is to the best few, which name what the request itself leaves unsaid."""
    vectors, count = index.vectors(slice(None)), np.count_nonzero(allowed)
    best = np.argsort(-np.where(allowed, rough, -np.inf))[: min(_FEEDBACK_FROM, (count + 3) // 4)]
    centre = _centre(index, allowed)
    direction = vectors[best].mean(axis=0) - centre
    likeness: Values = (np.vecdot(vectors, direction) - centre @ direction) / (np.linalg.norm(direction) + 1e-6)
    return likeness


def _centre(index: StatementIndex, allowed: Mask) -> Values:
    centre: Values = np.einsum("i,ij->j", allowed.astype(np.float32), index.vectors(slice(None)))
    return centre / np.count_nonzero(allowed)
