"""Forgetting memories, messages and sentences, with every copy that Retentive made of them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from retentive.data.facts import EarlierVersion, Facts, StoredFact
from retentive.data.forgotten import in_progress
from retentive.data.forgotten.entries import Retraction, digest
from retentive.data.forgotten.redaction import GAP, Redaction, with_text
from retentive.data.space import Space
from retentive.data.statements.choices import carry_over
from retentive.data.statements.extraction import extract_statements
from retentive.data.threads.editor import BranchEditor
from retentive.data.threads.entries import FORGOTTEN, ForgottenNode, Node, fingerprint, text_with_calls
from retentive.data.threads.tree import MessageTree
from retentive.errors import NotFoundError
from retentive.maintenance import copies, frameworks
from retentive.maintenance.targets import Part, Target, find_target, text_of
from retentive.search.language.sentences import Span
from retentive.storage.batch import Batch
from retentive.storage.ids import new_id
from retentive.storage.owners import nearest_shared
from retentive.telemetry import operation
from retentive.types import Message
from retentive.types.limits import checked_name
from retentive.types.times import now


class _Loss(NamedTuple):
    """What one message or memory loses."""

    ref: str
    versions: list[Node]
    """Empty for a memory."""
    texts: list[str]
    """Those of all its versions."""
    removed: list[str]
    left: str


class _Forgotten(NamedTuple):
    redaction: Redaction
    threads: set[str]
    traces: list[str]
    """Those that were deleted or changed, of which the shared space may have copies."""


@operation("forget")
def forget(space: Space, *ids: str | Part) -> None:
    """Forgets the memories, messages and statements with these ids, all or none.

    An unknown id raises `NotFoundError`.
    """
    named = [id if isinstance(id, Part) else checked_name(id, "The id") for id in ids]
    space.require_writable()
    catch_up_for(space, named)

    def plan(batch: Batch) -> _Forgotten:
        targets = [find_target(space, batch.partition, id) for id in named]
        losses = [_take_out(space, batch, group) for group in _by_source(targets)]
        forgotten = _remove_copies(space, batch, losses)
        gone = tuple(id for id, row in batch.rows.items() if not row.type)
        for at, loss in enumerate(losses):
            digests = tuple(filter(None, map(digest, {*loss.texts} - {loss.left})))
            thread = loss.versions[0].thread if loss.versions else None
            ref = next((node.id for node in loss.versions if not node.revised), loss.ref)
            batch.put(
                Retraction(id=new_id(), at=now(), ref=ref, thread=thread, digests=digests, gone=() if at else gone)
            )
        return forgotten

    try:
        # Checkpoints cannot join the commit. They go first, while the text to look for is there for another try.
        if frameworks.has_checkpoints(space):
            with space.read() as partition:
                rehearsed = plan(Batch(partition, space.store.sanitizer))
            _hold_for_the_turn(space, rehearsed.redaction)
            frameworks.redact_checkpoints(space, rehearsed.redaction, rehearsed.threads)
        forgotten = space.write(plan)
    except NotFoundError as error:
        raise Facts(space).missing(error.args[0]) from None
    _hold_for_the_turn(space, forgotten.redaction)
    _forget_shared_copies(space, forgotten.traces)


@operation("forget")
def forget_last(space: Space, thread: str, remainder: Callable[[Message], Sequence[Message]]) -> Message | None:
    """Forgets a thread's last message and takes it off the branch, in one write. It returns the message, or None.

    What `remainder` makes of the message takes its place.
    """

    def plan(batch: Batch) -> tuple[Message | None, list[str]]:
        editor = BranchEditor(batch, thread)
        if not len(editor):
            return None, []
        last, node = editor.copy_at(len(editor) - 1), editor.node_at(len(editor) - 1)
        loss = _take_out(space, batch, [Target(node.id, node)])
        traces = copies.delete_derived(space, batch, loss.versions, loss.removed, "")
        editor.drop_last()
        editor.add(remainder(last))
        editor.save()
        return last, traces

    space.store.backlog.require_made_up(space.owner)
    last, traces = space.write(plan)
    _forget_shared_copies(space, traces)
    return last


def catch_up_for(space: Space, ids: Iterable[str | Part]) -> None:
    """Makes the writes that wait, and reads any message again whose statement one of the ids may name."""
    space.store.backlog.require_made_up(space.owner)
    with space.read() as partition:
        targets = [find_target(space, partition, id) for id in ids]
        all_found = all(each.node or text_of(partition, each) for each in targets)
    if not all_found:
        extract_statements(space.engine, space.owner)


def _by_source(targets: Iterable[Target]) -> Collection[list[Target]]:
    groups: dict[object, list[Target]] = {}
    for target in targets:
        groups.setdefault((target.node.thread, target.node.message.id) if target.node else target.ref, []).append(
            target
        )
    return groups.values()


def _take_out(space: Space, batch: Batch, targets: Sequence[Target]) -> _Loss:
    """Deletes a message or a memory in all its versions, or cuts some spans out of it."""
    partition, first = batch.partition, targets[0]
    text, spans = text_of(partition, first), [each.span for each in targets if each.span]
    left = _without(text, spans) if len(spans) == len(targets) else ""
    if first.node:
        tree = MessageTree.of(partition, first.node.thread)
        versions = [tree.source(each) for each in tree.versions[str(first.node.message.id)]]
        texts = [node.message.text for node in versions]
        whole = [text_with_calls(node.message) for node in versions]
    else:
        earlier = (EarlierVersion.of(row) for row in partition.find(first.ref) if row.type == EarlierVersion.TYPE)
        versions, whole = [], (texts := [text, *(each.record.text for each in earlier)])
        if not Facts(space).plan_forget(batch, first.ref):
            raise NotFoundError(first.ref)
    # Its statements and its own recalled block are parts of it, and go too.
    batch.delete(*partition.get_many([node.id for node in versions]))
    for node in (node for node in versions if not isinstance(node, ForgottenNode)):
        batch.put(_cut_down(node, left) if left else ForgottenNode.of_node(node))
    if left:
        if not versions and (row := partition.get(first.ref)):
            Facts(space).plan_cut_down(batch, StoredFact.of(row), left)
        carry_over(batch, first.ref, text, first.ref, left)
    elif not versions:
        Facts(space).plan_reinstate(batch, [first.ref])
    return _Loss(first.ref, versions, texts, [text[slice(*span)] for span in spans] if left else whole, left)


def _without(text: str, spans: Iterable[Span]) -> str:
    """Cuts spans out of a text, each with the spaces after it. Returns "" if no word is left."""
    kept, position = [], 0
    for start, end in sorted(spans):
        kept.append(text[position:start])
        position = max(position, len(text) - len(text[end:].lstrip(" ")))
    left = "".join((*kept, text[position:])).strip()
    return left if any(map(str.isalnum, left)) else ""


def _cut_down(node: Node, left: str) -> Node:
    """Leaves only this text in a version of a message. An earlier one may have said the rest in other words."""
    old = node.message.text
    message = with_text(node.message, left, lambda part: left if part == old else part if part in left else GAP)
    return replace(node, message=message, earlier=(*node.earlier, fingerprint(node.id, node.message)))


def _remove_copies(space: Space, batch: Batch, losses: Sequence[_Loss]) -> _Forgotten:
    traces = [
        id for each in losses for id in copies.delete_derived(space, batch, each.versions, each.removed, each.left)
    ]
    nodes, removed = (
        [node for each in losses for node in each.versions],
        [text for each in losses for text in each.removed],
    )
    threads = {node.thread for node in nodes}
    lost_words, spared = copies.survey(batch, removed, threads)
    redaction = Redaction(
        changes={
            node.message.text: each.left or FORGOTTEN for each in losses for node in each.versions if node.message.text
        },
        message_ids={str(node.message.id) for node in nodes},
        removed=removed,
        lost_words=lost_words,
        spared=spared,
        masked=batch.sanitizer.text,
    )
    traces += copies.redact_tool_exchanges(space, batch, redaction)
    frameworks.redact_sessions(batch, redaction, threads)
    copies.delete_quotations(batch)
    return _Forgotten(redaction, threads, traces)


def _hold_for_the_turn(space: Space, redaction: Redaction) -> None:
    if space.thread is not None:
        in_progress.hold(space.store.backend, space.owner, space.thread, redaction)


def _forget_shared_copies(space: Space, traces: list[str]) -> None:
    if traces and not space.shared:
        space.store.write(nearest_shared(space.owner), lambda batch: batch.delete(*batch.partition.get_many(traces)))
