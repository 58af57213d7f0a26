"""Correcting a memory, a message or one statement, and choosing what becomes of a statement."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from retentive.data.browsing import as_record
from retentive.data.facts import Facts
from retentive.data.forgotten.entries import Retraction
from retentive.data.forgotten.redaction import Redaction
from retentive.data.space import Space, names_in
from retentive.data.statements.choices import Choice, Verdict, carry_over, choices_on
from retentive.data.statements.entries import Statement
from retentive.data.threads.editor import BranchEditor
from retentive.data.threads.entries import Node
from retentive.editing import framework_copies
from retentive.editing.forgetting import catch_up_for
from retentive.editing.targets import Part, Target, find_target, text_of
from retentive.errors import InvalidInputError, NotFoundError
from retentive.search.language.sentences import Span
from retentive.storage.batch import Batch
from retentive.storage.ids import new_id
from retentive.types import Record
from retentive.types.limits import checked_name, checked_text
from retentive.types.times import now


def correct(space: Space, id: str | Part, changes: Mapping[str, Any]) -> Record:
    """Stores a new version of the memory or the message that an id names or is in, or raises `NotFoundError`."""
    with space.operation("update") as updating:
        updating.records(1)
        record = _correct(space, id if isinstance(id, Part) else checked_name(id, "The id"), changes)
        updating.acted_on([record.id])
    return record


def _correct(space: Space, id: str | Part, changes: Mapping[str, Any]) -> Record:
    catch_up_for(space, [id])

    def plan(batch: Batch) -> tuple[Record, Redaction | None] | None:
        target = find_target(space, batch.partition, id)
        return (
            _correct_message(batch, target.node, target.span, _in_full(batch, target, changes)) if target.node else None
        )

    with space.read() as partition:
        target = find_target(space, partition, id)
        in_full = _in_full(Batch(partition, space.store.sanitizer), target, changes)
    if not (corrected := space.write(plan) if target.node else None):
        return Facts(space).update(target.ref, in_full)
    record, redaction = corrected
    if redaction and record.thread:
        framework_copies.redact_checkpoints(space, redaction, [record.thread])
    return record


def choose_for(space: Space, id: str, verdict: Verdict, *, holds: bool) -> None:
    """Records that a statement is pinned or is not about the user, or takes that back."""
    catch_up_for(space, [checked_name(id, "The statement's id")])

    def plan(batch: Batch) -> None:
        row = batch.get(id)
        if row is None or row.type != Statement.TYPE:
            raise NotFoundError(f"No statement has the id {id!r}. Use the `statement` of a hit from statements().")
        said = Statement.of(row)
        for old in choices_on(batch.partition, said.source):
            if old.overlaps(said.start, said.end) and (holds or old.verdict == verdict):
                batch.delete_ids([old.index_columns()["id"]])
        if holds:
            batch.put(
                Choice(source=said.source, start=said.start, end=said.end, verdict=verdict, thread_key=row.thread)
            )

    with space.operation("update") as updating:
        updating.records(1)
        space.write(plan)
        updating.acted_on([id])


def _in_full(batch: Batch, target: Target, changes: Mapping[str, Any]) -> Mapping[str, Any]:
    """Puts the new text of a statement in its place within its source."""
    if not (target.span and "text" in changes):
        return changes
    if not checked_text(changes["text"], "The text").strip():
        raise InvalidInputError("The new text is empty. To take the sentence out, forget it.")
    old, (start, end) = text_of(batch.partition, target), target.span
    return {**changes, "text": old[:start] + changes["text"].strip() + old[end:]}


def _correct_message(
    batch: Batch, node: Node, span: Span | None, changes: Mapping[str, Any]
) -> tuple[Record, Redaction | None]:
    editor = BranchEditor(batch, node.thread, node.scope)
    if (position := editor.locate(node.message.id)) is None:
        raise InvalidInputError("That message is on a branch that the thread has left. It can only be forgotten.")
    if other := changes.keys() - {"text", "tags", "metadata"}:
        raise InvalidInputError(f"A message has no {min(other)}. Its text, tags and metadata can be changed.")
    current = editor.node_at(position)
    metadata = dict(changes.get("metadata") or current.message.metadata)
    metadata |= {"tags": list(names_in(changes["tags"], "tag"))} if "tags" in changes else {}
    message, old = replace(current.message, metadata=metadata), current.message.text
    if checked_text(changes.get("text", old), "The text") == old:
        return as_record(batch.put(replace(current, message=message)).hit()), None
    if message.media:
        raise InvalidInputError("That message holds media, which a new text would drop. Forget it instead.")
    # What the provider sent holds the old text too.
    new = editor.revise(position, replace(message, text=changes["text"], native={}))
    editor.save()
    carry_over(batch, current.id, old, new.id, new.message.text)
    versions = map(editor.tree.source, editor.tree.versions(str(message.id)))
    digests = tuple(sorted(editor.tree.digests(versions, unless=new.message.text)))
    batch.put(Retraction(id=new_id(), at=now(), ref=new.id, thread=node.thread, digests=digests, is_correction=True))
    others = {each.text for each in editor.messages_from(0) if each.id != message.id}
    text = new.message.text
    edit = {old[slice(*span)]: text[span[0] : len(text) - len(old[span[1] :])]} if span else {}
    redaction = Redaction({old: text}, {str(message.id): edit}, spared=others, masked=batch.sanitizer.text)
    framework_copies.redact_sessions(batch, redaction, [node.thread])
    return as_record(new.hit()), redaction
