"""Choosing the few statements that bear on almost any request."""

from collections.abc import Iterator
from itertools import chain, zip_longest

import numpy as np

from retentive.data.statements.index import StatementIndex
from retentive.search.index import Mask
from retentive.search.indexing import traits
from retentive.search.indexing.embedders import Vectors
from retentive.search.language.probe import TOPICS
from retentive.storage.labels import Label

_STANDING = 0.5
_TURNS = ("health", "identity", "style")
"""The kinds take turns, so that a long list of allergies leaves room for a name."""
_REPEATS = 0.85


def profile_slots(
    index: StatementIndex, allowed: Mask, *, everything: bool = False, in_sight: Mask | bool = True
) -> Iterator[int]:
    """Yields the profile's statements, the most important first. With `everything`, tastes and other facts follow.

    Those others must also be `in_sight`. The order depends only on what is stored, so the profile changes
    only when that does.
    """
    if index.has_several_speakers(allowed):
        allowed = allowed & (index.speaker == 0)
    allowed = allowed & (index.traits & traits.ENDS_IN_QUESTION == 0)
    told = index.readings
    chances = {kind: told.of(kind) for kind in _TURNS}
    for kind, topic in (("health", "health"), ("identity", "home")):  # "I moved to Oslo" says where they live
        chances[kind] = chances[kind] + 0.6 * told.of("change") * told.topics[:, TOPICS.index(topic)]
    chances["identity"] = np.maximum(chances["identity"], index.having(Label.category("identity")))
    chosen = _by_turns(list(chances.values()), allowed & (sum(chances.values()) >= _STANDING))
    others = [told.of("taste") + index.having(Label.category("preference")), told.of("fact"), told.of(*_TURNS)]
    shown: list[int] = []
    for slot in chain(chosen, _by_turns(others, allowed & in_sight & (sum(others) >= _STANDING)) if everything else ()):
        likeness = index.rescaled(index.vectors(np.array(shown, np.intp)) @ index.vectors(np.array(slot)))
        if slot not in shown and likeness.max(initial=0) < _REPEATS:
            shown.append(slot)
            yield slot


def _by_turns(chances: list[Vectors], eligible: Mask) -> list[int]:
    """Puts each statement with its likeliest kind, and takes the best of each kind in turn."""
    kinds = np.argmax(chances, axis=0)
    queues = [np.flatnonzero(eligible & (kinds == kind)) for kind in range(len(chances))]
    ordered = [queue[np.argsort(-chance[queue], kind="stable")] for queue, chance in zip(queues, chances, strict=True)]
    return [int(slot) for turn in zip_longest(*ordered) for slot in turn if slot is not None]
