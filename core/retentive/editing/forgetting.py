"""Forgetting memories, messages and sentences, with every copy that Retentive made of them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from retentive.data.facts import Facts
from retentive.data.forgotten import in_progress
from retentive.data.forgotten.entries import Retraction, digest
from retentive.data.forgotten.redaction import WORD, Redaction
from retentive.data.space import Space, thread_key
from retentive.data.statements.extraction import extract_statements
from retentive.data.threads.editor import BranchEditor
from retentive.data.threads.entries import FORGOTTEN, ForgottenNode
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.recording.untraced import complete_traces, read_traces
from retentive.editing import copies, framework_copies
from retentive.editing.cutting import Loss, by_source, take_out
from retentive.editing.targets import Part, Target, find_targets, text_of
from retentive.errors import NotFoundError
from retentive.search.language.terms import words
from retentive.storage.batch import Batch
from retentive.storage.ids import new_id
from retentive.storage.owners import nearest_shared
from retentive.storage.partition import Partition
from retentive.types import Message
from retentive.types.limits import checked_name
from retentive.types.times import now


class _Forgotten(NamedTuple):
    redaction: Redaction
    threads: set[str]
    traces: list[str]
    """Those that were deleted or changed, of which the shared space may have copies."""


def forget(space: Space, *ids: str | Part, on_request: bool = False) -> None:
    """Forgets the memories, messages and statements with these ids, all or none.

    `on_request` says that the user has asked for it in the current turn. An unknown id raises `NotFoundError`.
    """
    with space.operation("forget") as forgetting:
        forgetting.records(len(ids))
        named = [id if isinstance(id, Part) else checked_name(id, "The id") for id in ids]
        forgetting.acted_on(_forget(space, named, on_request))


def _forget(space: Space, named: Sequence[str | Part], on_request: bool) -> list[str]:
    """Forgets, and returns the ids of the memories and messages that were named."""
    refs: list[str] = []
    space.require_writable()
    catch_up_for(space, named)

    def plan(batch: Batch) -> _Forgotten:
        targets = find_targets(space, batch.partition, named)
        refs[:] = dict.fromkeys(target.ref for target in targets)
        targets += _asking_words(space, batch.partition, targets) if on_request else []
        # A large partition would otherwise fetch each one's thread and parts with requests of their own.
        batch.partition.fetch_threads(thread_key(target.node.thread) for target in targets if target.node)
        batch.partition.find(*refs)
        return _remove_copies(space, batch, [take_out(space, batch, group) for group in by_source(targets)])

    try:
        # Checkpoints cannot join the commit. They go first, while the text to look for is there for another try.
        if framework_copies.has_checkpoints(space):
            with space.read() as partition:
                rehearsed = plan(Batch(partition, space.store.sanitizer))
            _hold_for_the_turn(space, rehearsed.redaction)
            framework_copies.redact_checkpoints(space, rehearsed.redaction, rehearsed.threads)
        forgotten = space.write(plan)
    except NotFoundError as error:
        raise Facts(space).missing(error.args[0]) from None
    _hold_for_the_turn(space, forgotten.redaction)
    _forget_shared_copies(space, forgotten.traces)
    return refs


def forget_last(space: Space, thread: str, remainder: Callable[[Message], Sequence[Message]]) -> Message | None:
    """Forgets a thread's last message and takes it off the branch, in one write. It returns the message, or None.

    What `remainder` makes of the message takes its place.
    """

    def plan(batch: Batch) -> tuple[Message | None, list[str], list[str]]:
        editor = BranchEditor(batch, thread)
        if not len(editor):
            return None, [], []
        last, node = editor.copy_at(len(editor) - 1), editor.node_at(len(editor) - 1)
        traces = copies.delete_derived(space, batch, take_out(space, batch, [Target(node.id, node)]))
        editor.drop_last()
        editor.add(remainder(last))
        editor.save()
        return last, [node.id], traces

    with space.operation("forget") as forgetting:
        space.store.backlog.require_saved(space.owner)
        complete_traces(space.engine, space.owner)
        last, refs, traces = space.write(plan)
        _forget_shared_copies(space, traces)
        forgetting.acted_on(refs)
    return last


def catch_up_for(space: Space, ids: Iterable[str | Part]) -> None:
    """Makes the writes that wait, completes the traces, and reads any message whose statement an id may name."""
    space.store.backlog.require_saved(space.owner)
    with read_traces(space) as partition:
        targets = find_targets(space, partition, list(ids))
        all_found = all(each.node or text_of(partition, each) for each in targets)
    if not all_found:
        extract_statements(space.engine, space.owner)


def _asking_words(space: Space, partition: Partition, targets: Sequence[Target]) -> list[Target]:
    """Finds the words with which the turn's request names what is to be forgotten: "forget that I have lupus"."""
    tree = MessageTree.of(partition, space.thread or "")
    if not (tree.head and tree.head.prompt in tree.nodes) or isinstance(
        request := tree.source(tree.head.prompt), ForgottenNode
    ):
        return []
    named = {word for each in targets for word in words(text_of(partition, each)[slice(*each.span or (None,))])}
    spans = (match.span() for match in WORD.finditer(request.message.text) if named.intersection(words(match[0])))
    return [Target(request.id, request, span) for span in spans]


def _remove_copies(space: Space, batch: Batch, losses: Sequence[Loss]) -> _Forgotten:
    traces = [id for each in losses for id in copies.delete_derived(space, batch, each)]
    removed = [text for each in losses for text in each.removed]
    nodes = [(node, each.left) for each in losses for node in each.versions]
    threads = {node.thread for node, _ in nodes}
    lost_words, spared = copies.survey(batch, removed, threads)
    redaction = Redaction(
        changes={node.message.text: left or FORGOTTEN for node, left in nodes if node.message.text},
        edits={str(node.message.id): dict.fromkeys(each.removed, "") for each in losses for node in each.versions},
        removed=removed,
        lost_words=lost_words,
        spared=spared,
        masked=batch.sanitizer.text,
    )
    changed_traces, calls = copies.redact_tool_exchanges(batch, redaction)
    framework_copies.redact_sessions(batch, redaction, threads)
    copies.delete_quotations(batch)
    _note_retractions(batch, losses, calls)
    return _Forgotten(redaction, threads, traces + changed_traces)


def _note_retractions(batch: Batch, losses: Sequence[Loss], calls: Collection[str]) -> None:
    gone = tuple(id for id, row in batch.rows.items() if not row.type)
    # A purge goes by tombstones, and cutting a sentence out of a row leaves none of its own.
    batch.delete_ids([] if gone else [new_id()])
    for loss in losses:
        thread = loss.versions[0].thread if loss.versions else None
        if thread is None:
            digests = {digest("", text) for text in loss.texts if text != loss.left}
        else:
            digests = MessageTree.of(batch.partition, thread).digests(loss.versions, unless=loss.left)
        retraction = Retraction(id=new_id(), at=now(), ref=loss.ref, thread=thread, digests=tuple(sorted(digests)))
        # The copies cannot be told apart by their source, so the first keeps the list of them.
        batch.put(replace(retraction, gone=gone, calls=tuple(sorted(calls))) if loss is losses[0] else retraction)


def _hold_for_the_turn(space: Space, redaction: Redaction) -> None:
    if space.thread is not None:
        in_progress.hold(space.store.backend, space.owner, space.thread, redaction)


def _forget_shared_copies(space: Space, traces: list[str]) -> None:
    if traces and not space.shared:
        space.store.write(nearest_shared(space.owner), lambda batch: batch.delete(*batch.partition.get_many(traces)))
