"""Choosing the few statements that bear on almost any request."""

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from retentive.context.recall.repeats import repeats
from retentive.context.recall.scoring import worth
from retentive.context.recall.statements import Statements
from retentive.data.statements.extraction import stored_cursor
from retentive.search.language.reader import PROFILE_KINDS
from retentive.search.language.terms import words
from retentive.storage.labels import Label

SURE_ENOUGH = 0.5
"""Every request pays for a line of the profile, so a doubtful one stays out and is left to recall."""
LIKELY_WITHDRAWN = 0.2
"""For the same reason, a less likely withdrawal is shown only to a request that needs the line."""
_MOST_CONSIDERED = 60


def profile_statements(statements: Statements, user: str) -> Iterator[tuple[int, float]]:
    """Yields the slot of each statement of the profile with how sure that is, pinned ones first.

    The order depends only on what is stored, so the profile changes only when that does.
    """
    index, allowed = statements.index, statements.in_any_project
    shown = [slot for slot in sorted(statements.pinned, key=index.moment, reverse=True) if allowed[slot]]
    yield from ((slot, 1.0) for slot in list(shown))
    allowed = allowed & ~index.having(Label.kind("entity"), Label.kind("workflow"))
    if len(stored_cursor(statements.partition).speakers) > 1:  # in a group, only the user's own name is theirs
        allowed &= (index.speaker == 0) | index.having(Label.speaker(words(user)))
    # Most statements are of other kinds altogether, and a long past has thousands.
    may_be = (index.profiling >= SURE_ENOUGH - 0.01) | index.having(Label.category("identity"))
    slots = index.in_order(allowed & may_be)[::-1]
    told = index.readings[slots]
    # A sentence that leans on an earlier message would lose its sense here.
    chances = np.column_stack([told.of(kind) for kind in PROFILE_KINDS]) * (1 - told.of("leans"))[:, None]
    chances[index.having(Label.category("identity"))[slots]] = [kind == "who" for kind in PROFILE_KINDS]
    sure, kinds = chances.sum(axis=1).round(2), chances.argmax(axis=1)
    value = np.where(sure >= SURE_ENOUGH, worth(sure, (index.end - index.start)[slots]), 0)
    ranked = [at for at in np.argsort(-value, kind="stable")[:_MOST_CONSIDERED].tolist() if value[at]]
    # The kinds take turns, so that a long list of allergies leaves room for a name.
    queues = ([at for at in ranked if kinds[at] == kind] for kind in range(len(PROFILE_KINDS)))
    for at in (at for turn in zip_longest(*queues) for at in turn if at is not None):
        if slots[at] not in shown and not any(repeats(index.rows[slots[at]], index.rows[other]) for other in shown):
            shown.append(int(slots[at]))
            yield shown[-1], float(sure[at])
