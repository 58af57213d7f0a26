"""Giving way to the application's model, which reads a message better than Retentive's own reader."""

from collections.abc import Iterable

from retentive.data.statements.choices import choices_on
from retentive.data.statements.entries import EVENT, Statement
from retentive.data.threads.tree import MessageTree
from retentive.storage.batch import Batch
from retentive.storage.rows import Row

MODEL_READS_CHARS = 1500
"""How much of a message the model is shown."""


def drop_superseded(batch: Batch, tree: MessageTree, read_to: str, rows: Iterable[Row]) -> None:
    """Deletes those of `rows` that are statements of what the model has read, which is a thread up to `read_to`.

    Statements of what the user did are kept, since the model is only asked for what lasts.
    """
    if (last := tree.position(read_to)) is None:
        return
    for row in rows:
        position = tree.position(row.lookup) if row.type == Statement.TYPE and not row.has(EVENT) else None
        was_read = position is not None and position <= last and Statement.of(row).end <= MODEL_READS_CHARS
        if was_read and not choices_on(batch.partition, row.lookup):
            batch.delete_ids([row.id])
