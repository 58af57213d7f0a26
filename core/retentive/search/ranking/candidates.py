"""The rows worth ranking closely, and what the signals need to know about them."""

import numpy as np

from retentive.search.index import Slots
from retentive.search.indexing import traits
from retentive.search.query import Query
from retentive.search.ranking.matching import Match, Values

_WEEK = 7 * 24 * 3600.0
_ECHO_FROM, _ECHO_BY = 0.65, 0.85
"""The cosines between which an earlier question turns into the same question."""


class Candidates:
    """The rows of one index that are worth ranking closely.

    Arrays have a value for each candidate, unless they say otherwise.
    A row that is not a message has no neighbours and stands in for them itself, so that it competes on equal terms.
    """

    def __init__(self, match: Match, query: Query, count: int) -> None:
        index = match.index
        self.match, self.query, self.index = match, query, index
        named = index.speakers_named(query.keywords)
        self.meaning = _without_names(match, named)
        """For each slot."""
        self.slots = slots = self._shortlist(named, count)
        self.named = [speaker[slots] for speaker in named]
        self.is_message = index.previous[slots] != slots
        self.before, self.after = index.previous[slots], index.next[slots]
        self.two_before, self.two_after = index.previous[self.before], index.next[self.after]
        self.traits = index.traits[slots]
        own, before = match.held[slots], match.held[self.before]
        near = own | before | match.held[self.after] | match.held[self.two_before] | match.held[self.two_after]
        self.share, self.share_with_previous, self.share_nearby = match.share_of(np.stack([own, own | before, near]))
        exact = match.shares * [keyword in query.exact for keyword in query.keywords]
        self.identifiers = match.share_of(own, exact / exact.sum()) if exact.any() else 0.0
        self.during = in_periods(query, index.at[slots], 0)
        self.during_or_soon_after = in_periods(query, index.at[slots], _WEEK)

    def has(self, trait: int) -> Values:
        """Tells which candidates have a trait. Traits describe conversation, so only messages have them here."""
        present: Values = (self.traits & trait > 0) & self.is_message
        return present

    def labelled(self, label: str) -> Values | float:
        """Tells which candidates have a label."""
        return self.index.having(label)[self.slots] if label in self.index.labels else 0.0

    def echo(self, slots: Slots) -> Values:
        """Measures how strongly each row matches by being the same question, asked before and answered."""
        index, match = self.index, self.match
        asked = (index.traits[slots] & traits.QUESTION > 0) & (index.request[slots] == slots) & (index.next[slots] > 0)
        likeness = np.minimum(np.maximum(match.cosine[slots] - _ECHO_FROM, 0) / (_ECHO_BY - _ECHO_FROM), 1)
        echo: Values = asked * likeness * (self.meaning[slots] + 4 * match.bm25[slots])
        return echo

    def _shortlist(self, named: list[Values], count: int) -> Slots:
        match, query, index = self.match, self.query, self.index
        own = self.meaning + 0.5 * match.wording
        rough = own + 0.5 * np.maximum(own[index.previous], own[index.request]) + 0.2 * own[index.next]
        found = match.bm25 > 0 if query.vector is None else match.allowed
        for speaker in named:
            rough = rough + 2.5 * speaker
        if query.periods:
            timely = in_periods(query, index.at, 0 if query.only_time else _WEEK)
            rough = rough + (1000 if query.only_time else 4) * timely
            found = found | (timely > 0) if query.only_time else found
        if exact := sum(1 << bit for bit, keyword in enumerate(query.keywords) if keyword in query.exact):
            rough = rough + 100 * (match.held & exact > 0)
        slots = np.flatnonzero(found & match.allowed)
        return slots if len(slots) <= count else slots[np.argpartition(rough[slots], -count)[-count:]]


def _without_names(match: Match, named: list[Values]) -> Values:
    """Removes the lift that a speaker's name in the query gives all they said.

    It is counted once, as its own signal.
    """
    meaning = match.meaning
    for speaker in named:
        spoken = speaker & match.allowed
        meaning = meaning - spoken * (float(meaning @ spoken) / (np.count_nonzero(spoken) + 20))
    return meaning


def in_periods(query: Query, at: Values, slack: float) -> Values:
    weights = np.zeros(len(at))
    for start, end, weight in query.periods:
        weights = np.maximum(weights, weight * ((at >= start) & (at < end + slack)))
    return weights
