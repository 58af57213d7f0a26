"""Correcting one memory or one message."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from retentive.data.facts import Facts
from retentive.data.listing import as_record
from retentive.data.space import Space, names_in
from retentive.data.threads.editor import BranchEditor
from retentive.errors import InvalidInputError
from retentive.maintenance.forgetting import find_message
from retentive.storage.batch import Batch
from retentive.types import Record
from retentive.types.limits import checked_name, checked_text


def correct(space: Space, id: str, changes: Mapping[str, Any]) -> Record:
    """Stores a new version of the memory or the message with this id, or raises `NotFoundError`."""
    id = checked_name(id, "The id")

    def plan(batch: Batch) -> Record | None:
        if (node := find_message(space, batch.partition, id)) is None:
            return None
        editor, old = BranchEditor(batch, node.thread, node.scope), node.message
        if (position := editor.locate(old.id)) is None:
            raise InvalidInputError("That message is on a branch that the thread has left. It can only be forgotten.")
        if other := changes.keys() - {"text", "tags", "metadata"}:
            raise InvalidInputError(f"A message has no {min(other)}. Its text, tags and metadata can be changed.")
        current = editor.node_at(position)
        metadata = dict(changes.get("metadata") or current.message.metadata)
        metadata |= {"tags": list(names_in(changes["tags"], "tag"))} if "tags" in changes else {}
        message = replace(current.message, metadata=metadata)
        if checked_text(changes.get("text", message.text), "The text") == message.text:
            return as_record(batch.put(replace(current, message=message)).hit())
        if message.media:
            raise InvalidInputError("That message holds media, which a new text would drop. Forget it instead.")
        # What the provider sent holds the old text too.
        editor.add([replace(message, text=changes["text"], native={})])
        editor.save()
        return as_record(editor.node_at(position).hit())

    with space.read() as partition:
        is_message = find_message(space, partition, id) is not None
    return (space.write(plan) if is_message else None) or Facts(space).update(id, changes)
