"""A floor under the score of a sentence in a long message, of which the scorer has seen few."""

from collections.abc import Sequence

import numpy as np

from retentive.context.recall.sources import Candidate
from retentive.data.statements.finding import MANY_PARTS
from retentive.data.statements.index import StatementIndex
from retentive.search.language.reader import Floats

_EVEN_AT, _LOG_ODDS_PER_COSINE = 0.525, 20
"""At that cosine, a sentence of a message that is all the user's own telling is as likely needed as not."""


def floor_by_likeness(index: StatementIndex, candidates: Sequence[Candidate], cosines: Floats) -> Floats:
    """Returns the least log-odds of each statement. They are low in a paste, which tells nothing of the user."""
    telling = {}
    for source in {candidate.row.lookup for candidate in candidates}:
        if len(slots := index.slots_from(source)) >= MANY_PARTS:
            telling[source] = np.log(index.telling[slots].mean() + 1e-9) / 2
    of_message = np.array([telling.get(candidate.row.lookup, -np.inf) for candidate in candidates], np.float32)
    floor: Floats = _LOG_ODDS_PER_COSINE * (cosines - _EVEN_AT) + of_message
    return floor
