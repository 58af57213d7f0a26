"""Redacting what is kept for frameworks in their own form: LangGraph's checkpoints, and ADK's events and state."""

import json
import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from retentive.data.checkpoints.entries import CLAIM
from retentive.data.checkpoints.rewriting import rewrite_rows
from retentive.data.forgotten.redaction import Redaction
from retentive.data.sessions import AppState, SessionEvent, SessionHead
from retentive.data.space import Space, thread_key
from retentive.data.threads.entries import main_thread
from retentive.errors import RetentiveWarning
from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.rows import CHECKPOINTS, Row, Where


def has_checkpoints(space: Space) -> bool:
    """Tells whether any thread of checkpoints is the user's."""
    return bool(_claims(space))


def redact_checkpoints(space: Space, redaction: Redaction, threads: Collection[str]) -> None:
    """Redacts the user's checkpoints. `threads` are those that the changed messages are in."""
    keys = _keys_of(threads)

    def plan(in_thread: bool, batch: Batch) -> bool:
        return rewrite_rows(batch, batch.partition.rows(), partial(redaction.of_state, in_thread=in_thread))

    for claim in _claims(space):
        if not space.store.write(claim.owner, partial(plan, claim.thread in keys)) and claim.thread in keys:
            warnings.warn(
                f"Thread {claim.body} has encrypted or pickled checkpoints, which may still hold the old text. "
                "The saver's delete_thread removes them.",
                RetentiveWarning,
                stacklevel=2,
            )


def redact_sessions(batch: Batch, redaction: Redaction, threads: Collection[str]) -> None:
    """Redacts the events and the state of the user's sessions."""
    keys = _keys_of(threads)
    for row in (row for kind in (SessionEvent, SessionHead, AppState) for row in batch.partition.of_type(kind.TYPE)):
        entry = Entry.of(row)
        assert isinstance(entry, SessionEvent | SessionHead | AppState)
        old = json.loads(entry.verbatim)
        if (new := redaction.of_state(old, in_thread=row.thread in keys or not row.thread)) != old:
            batch.put(replace(entry, verbatim=json.dumps(new, ensure_ascii=False)))


def _keys_of(threads: Collection[str]) -> set[str]:
    return {thread_key(main_thread(thread)) for thread in threads}


def _claims(space: Space) -> list[Row]:
    return space.store.backend.select(Where(table=CHECKPOINTS, types=[CLAIM], lookups=[space.owner]))
