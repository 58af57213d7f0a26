"""Linking a statement to the earlier ones that it may correct, complete or take back.

Without a language model nothing can be sure of that. So the two are only shown together, and their reader decides.
"""

from dataclasses import replace

import numpy as np

from retentive.data.statements.entries import LINKER_FILE, StatementCursor
from retentive.data.statements.index import StatementIndex
from retentive.search.columns import highest
from retentive.search.index import Slots
from retentive.search.indexing import traits
from retentive.search.indexing.indexer import Indexer
from retentive.search.language.network import Signals, load_network
from retentive.search.language.reader import STATEMENT_KINDS
from retentive.storage.batch import Batch

LIKELY_ENOUGH = 0.1
"""It is low: a wrong link costs a line, where a missed one leaves a falsehood standing."""
_COMPARED, _MOST_LINKS = 16, 4
_PER_BATCH = 200
_SAID_AGAIN = 0.98
"""The cosine above which a statement with the same keywords only repeats. A denial has them too, but is less alike."""


def link_statements(indexer: Indexer, batch: Batch) -> bool:
    """Links the next of the statements that are due, and tells whether any are left.

    All those after a new statement are due, since an import may bring what they were withdrawing.
    """
    row = batch.get(StatementCursor.TYPE)
    if row is None or (cursor := StatementCursor.of(row)).unlinked_from is None:
        return False
    index = StatementIndex.of(batch.partition, indexer)
    due = index.in_order(index.alive & (index.at >= cursor.unlinked_from))
    # Statements of one time go in one batch, as the cursor could not tell them apart.
    left = due[index.at[due] > index.at[due[:_PER_BATCH]].max(initial=-np.inf)]
    for slot in due[: len(due) - len(left)].tolist():
        if (withdraws := _withdrawn_by(index, slot)) != index.statements[slot].withdraws:
            body = batch.sanitizer.serialize(replace(index.statements[slot], withdraws=withdraws))
            batch.put_verbatim(index.rows[slot]._replace(body=body, cuts=b""))
    batch.put(replace(cursor, unlinked_from=float(index.at[left[0]]) if len(left) else None))
    return bool(len(left))


def _withdrawn_by(index: StatementIndex, slot: int) -> dict[str, float]:
    (earlier, signals), linker = link_signals(index, slot), load_network(LINKER_FILE)
    chances = linker.probabilities(linker.table(len(earlier), signals))
    same_words = np.array([index.rows[other].terms == index.rows[slot].terms for other in earlier], bool)
    chances[same_words & (np.asarray(signals.get("cosine", 0)) > _SAID_AGAIN)] = 0
    likeliest = np.argsort(-chances, kind="stable")[:_MOST_LINKS]
    return {
        index.rows[earlier[at]].id: round(float(chances[at]), 2) for at in likeliest if chances[at] >= LIKELY_ENOUGH
    }


def link_signals(index: StatementIndex, slot: int) -> tuple[Slots, Signals]:
    """Returns the earlier statements that are most like this one or just before it, and what speaks for each link."""
    row, speakers = index.rows[slot], index.speaker
    before = index.before(slot) & ((speakers == speakers[slot]) | (speakers == 0) | (speakers[slot] == 0))
    if not before.any():
        return np.zeros(0, np.intp), {}
    terms = sorted(set(row.terms.split()))
    term, holder, _ = index.postings(terms)
    term, holder = term[before[holder]], holder[before[holder]]
    rarity = 1 / np.sqrt(np.maximum(np.bincount(term, minlength=len(terms)), 1))
    rare_words = np.minimum(np.bincount(holder, rarity[term], len(before)), 3)
    cosine = index.likeness(index.vectors(np.array(slot)))
    field = np.vecdot(index.readings.fields, index.readings.fields[slot])
    affinity = cosine + 0.5 * field + 0.2 * rare_words

    ordered = index.in_order(before)[::-1]
    closest = ordered[highest(affinity[ordered], _COMPARED)]
    same_message, last_message = index.slots_from(row.lookup), index.slots_from(row.parent)
    slots = ordered[np.isin(ordered, [*closest, *same_message, *last_message])]
    new, old = index.readings[[slot]], index.readings[slots]
    shared, numbered = np.bincount(holder, minlength=len(before))[slots], index.traits & traits.NUMBER > 0
    return slots, {
        "cosine": cosine[slots],
        "field": field[slots],
        "rare words": rare_words[slots],
        "behind the closest": affinity[closest[0]] - affinity[slots],
        "closer ones": np.log1p((affinity[closest] > affinity[slots, None]).sum(axis=1)),
        "share of the new": shared / max(len(terms), 1),
        "share of the old": shared / np.maximum(index.length[slots], 1),
        "same message": np.isin(slots, same_message),
        "last message": np.isin(slots, last_message),
        "just before": (slots == ordered[0]) & np.isin(slots, [*same_message, *last_message]),
        "same kind": sum(new.of(kind) * old.of(kind) for kind in STATEMENT_KINDS),
        "both have numbers": numbered[slots] & numbered[slot],
        "new length": np.log1p(len(terms)),
        "no vector": ~(index.embedded[slots] & index.embedded[slot]),
        **{f"new {name}": new.of(name) for name in (*STATEMENT_KINDS, "change", "leans", "foreign")},
        **{f"old {name}": old.of(name) for name in (*STATEMENT_KINDS, "change")},
    }
