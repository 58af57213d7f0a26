"""Finding the later statements that correct, complete or take back a statement.

Without a language model nothing can be sure of that. So the two are only shown together, and their reader decides.
"""

import numpy as np

from retentive.data.statements.index import StatementIndex
from retentive.search.index import Mask, Slots
from retentive.search.indexing import traits
from retentive.search.language.probe import STATEMENT_KINDS
from retentive.search.ranking.matching import Values

_ANNOUNCES = 0.25
"""How likely a statement must be a change, for a loose likeness to be enough."""
_FAINT, _LOOSE, _CLOSE, _UNANNOUNCED = 0.2, 0.35, 0.75, 0.85
"""Affinities. A loose one counts only between a change and the earlier statement that it is most like."""
_TELLS = 0.35
"""Small talk is much alike, and takes nothing back."""
_AS_GOOD = 0.06
_MOST_DIRECT, _MOST_IN_ALL = 2, 4
_MOST_CARRIED = 32


class Withdrawals:
    """Which of the allowed statements withdraw which. It is worked out on demand, and kept from turn to turn."""

    @classmethod
    def among(cls, index: StatementIndex, allowed: Mask, purpose: str) -> "Withdrawals":
        """Returns the withdrawals among these statements. The latest for each `purpose` is kept."""
        old: Withdrawals | None = index.memo.get(purpose)
        if old and np.array_equal(old._allowed, allowed):
            return old
        new = index.memo[purpose] = cls(index, allowed)
        if old and np.array_equal(old._allowed, allowed[: len(old._allowed)]):
            new._carry_on_from(old)
        return new

    def __init__(self, index: StatementIndex, allowed: Mask) -> None:
        self._index, self._allowed = index, allowed
        told = index.readings
        self._announces = (told.of("change") >= _ANNOUNCES) | (index.traits & (traits.CHANGE | traits.CORRECTS) > 0)
        self._is_plainly_a_change = (told.of("change") >= 0.5) | (index.traits & traits.CORRECTS > 0)
        self._is_surely_a_change = told.of("change") >= 0.85
        """It must be a change of something, however little it is like anything."""
        self._tells = told.of(*STATEMENT_KINDS) >= _TELLS
        self._adds_up = told.of("deed") >= 0.4
        """One coffee does not take back another."""
        self._is_a_task, self._may_complete = told.of("todo") >= 0.4, told.of("deed", "change") >= _ANNOUNCES
        self._topics = told.topics / (np.linalg.norm(told.topics, axis=1, keepdims=True) + 0.1)
        self._affinities: dict[int, Values] = {}
        self._direct: dict[int, list[int]] = {}
        self._best_earlier: dict[int, float] = {}

    def of(self, slot: int) -> list[int]:
        """Returns what may withdraw a statement, and what may withdraw those in turn."""
        found = list(self._directly(slot))
        for later in found:  # the list grows as it is read
            found += (each for each in self._directly(later)[:1] if each not in found and len(found) < _MOST_IN_ALL)
        return found

    def _carry_on_from(self, old: "Withdrawals") -> None:
        """Keeps what was known before the latest statements, except where one of those may bear on it."""
        index, known = self._index, len(old._allowed)
        added = (known + np.flatnonzero(self._allowed[known:])).tolist()
        if len(added) > _MOST_CARRIED or index.at[added].min(initial=np.inf) < index.at[:known].max():
            return
        touched = np.zeros(len(self._allowed), bool)
        for slot in added:
            touched[index.slots_from(index.rows[slot].parent) + index.slots_from(index.rows[slot].lookup)] = True
            if self._tells[slot]:
                loose = self._announces[slot] or self._may_complete[slot]
                touched |= self._affinity(slot) >= (_FAINT if loose else _UNANNOUNCED) - _AS_GOOD
        self._direct = {slot: found for slot, found in old._direct.items() if not touched[slot]}
        self._best_earlier = old._best_earlier

    def _directly(self, slot: int) -> list[int]:
        if slot not in self._direct:
            self._direct[slot] = list(dict.fromkeys([*self._at_once(slot), *self._by_likeness(slot)]))[:_MOST_DIRECT]
        return self._direct[slot]

    def _at_once(self, slot: int) -> list[int]:
        """Finds a correction in the same message or the next, which need share no word: "sorry, that's my dad"."""
        index, source = self._index, self._index.rows[slot].lookup
        near = [each for each in index.slots_from(source) if each > slot] + index.slots_after(source)
        corrections = [each for each in near if self._allowed[each] and index.traits[each] & traits.CORRECTS]
        # What is being corrected may be told in the sentence after "Sorry, my mistake."
        return [*corrections[:1], *(each for first in corrections[:1] for each in near if each == first + 1)]

    def _by_likeness(self, slot: int) -> list[int]:
        if not self._tells[slot]:
            return []
        affinity = self._affinity(slot)
        later = (
            self._tells
            & self._by_same_speaker(slot)
            & ~self._up_to(slot)
            & (affinity >= np.where(self._is_surely_a_change, _FAINT, _LOOSE))
        )
        unannounced = (affinity >= _UNANNOUNCED) & ~self._adds_up & ~self._adds_up[slot]
        announced = self._announces & (self._is_plainly_a_change | ~self._adds_up[slot])
        announced |= self._may_complete & self._is_a_task[slot]
        candidates: Slots = np.flatnonzero(later & (announced | unannounced))
        found = []
        for other in candidates[np.argsort(-affinity[candidates])][: 2 * _MOST_DIRECT].tolist():
            repeats = self._index.rows[other].terms == self._index.rows[slot].terms and not self._announces[other]
            if not repeats and (affinity[other] >= _CLOSE or self._is_best_antecedent(slot, other)):
                found.append(other)
        return found

    def _is_best_antecedent(self, slot: int, change: int) -> bool:
        if change not in self._best_earlier:
            earlier = self._by_same_speaker(change) & self._up_to(change)
            earlier[change] = False
            self._best_earlier[change] = float(self._affinity(change).max(where=earlier, initial=0))
        return bool(self._affinity(slot)[change] >= self._best_earlier[change] - _AS_GOOD)

    def _affinity(self, slot: int) -> Values:
        """Measures how far each statement is about the same thing: by meaning, by topic and by its rarer words."""
        if slot not in self._affinities:
            if len(self._affinities) >= _MOST_CARRIED:
                del self._affinities[next(iter(self._affinities))]
            index, terms = self._index, list(set(self._index.rows[slot].terms.split()))
            term, passage, _ = index.postings(terms)
            rarity = 1 / np.sqrt(np.maximum(np.bincount(term, minlength=len(terms)) - 1, 1))
            shared = np.minimum(np.bincount(passage, rarity[term], len(index.rows)), 1.5)
            cosines = index.likeness(index.vectors(np.array(slot)))
            self._affinities[slot] = cosines + 0.2 * np.vecdot(self._topics, self._topics[slot]) + 0.2 * shared
        return self._affinities[slot]

    def _by_same_speaker(self, slot: int) -> Mask:
        speakers = self._index.speaker
        same: Mask = self._allowed & ((speakers == speakers[slot]) | (speakers == 0) | (speakers[slot] == 0))
        return same

    def _up_to(self, slot: int) -> Mask:
        at = self._index.at
        earlier: Mask = (at < at[slot]) | ((at == at[slot]) & (np.arange(len(at)) <= slot))
        return earlier
