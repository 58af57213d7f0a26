"""Forgetting one memory or one message, with every copy that Retentive made of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from retentive.data.facts import Facts, StoredFact
from retentive.data.space import Space, thread_key
from retentive.data.threads.editor import BranchEditor
from retentive.data.threads.entries import ForgottenNode, Node, message_lookup
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.entries import TraceHead, load_trace
from retentive.data.traces.recorder import OUTCOME_CHARS, outcome_of, task_of
from retentive.errors import InvalidInputError, NotFoundError
from retentive.search.language.terms import words
from retentive.storage.batch import Batch
from retentive.storage.owners import nearest_shared
from retentive.storage.partition import Partition
from retentive.telemetry import operation
from retentive.types import Message, Trace
from retentive.types.actions import written_call
from retentive.types.limits import checked_name
from retentive.types.plain import as_text
from retentive.types.text import clip


@operation("forget")
def forget(space: Space, *ids: str) -> None:
    """Forgets the facts and messages with these ids, all or none. An unknown id raises `NotFoundError`."""
    ids = tuple(checked_name(id, "The id") for id in ids)
    space.store.backlog.require_made_up(space.owner)

    def plan(batch: Batch) -> list[str]:
        traces, messages = list[str](), dict[tuple[str, str | None], Node]()
        for id in ids:
            if node := find_message(space, batch.partition, id):
                messages[node.thread, node.message.id] = node
            elif not Facts(space).plan_forget(batch, id):
                raise NotFoundError(id)
        for node in messages.values():
            traces += _forget_message(batch, node)
        return traces

    try:
        traces = space.write(plan)
    except NotFoundError as error:
        raise Facts(space).missing(error.args[0]) from None
    _forget_shared_copies(space, traces)


@operation("forget")
def forget_last(space: Space, thread: str, remainder: Callable[[Message], Sequence[Message]]) -> Message | None:
    """Forgets a thread's last message and takes it off the branch, in one write. It returns the message, or None.

    What `remainder` makes of the message takes its place.
    """

    def plan(batch: Batch) -> tuple[Message | None, list[str]]:
        editor = BranchEditor(batch, thread)
        if not len(editor):
            return None, []
        last = editor.copy_at(len(editor) - 1)
        traces = _forget_message(batch, editor.node_at(len(editor) - 1))
        editor.drop_last()
        editor.add(remainder(last))
        editor.save()
        return last, traces

    space.store.backlog.require_made_up(space.owner)
    last, traces = space.write(plan)
    _forget_shared_copies(space, traces)
    return last


def _forget_shared_copies(space: Space, traces: list[str]) -> None:
    if traces and not space.shared:
        space.store.write(nearest_shared(space.owner), lambda batch: batch.delete(*batch.partition.get_many(traces)))


def _forget_message(batch: Batch, found: Node) -> list[str]:
    """Deletes a message in all its versions, and returns the traces that went with it."""
    partition, tree = batch.partition, MessageTree.of(batch.partition, found.thread)
    nodes = [tree.source(each) for each in tree.versions[str(found.message.id)]]
    ids = {node.id for node in nodes}
    summaries = [
        fold.summary.id
        for fold in tree.folds.values()
        if any(tree.source(each).id in ids for each in tree.path(fold.first, fold.last))
    ]
    in_thread = partition.in_thread(thread_key(found.thread))
    traces = [
        row.id
        for row in in_thread
        if row.type == TraceHead.TYPE and any(_copies(load_trace(partition, row), node.message) for node in nodes)
    ]
    facts = [
        row.id
        for row in in_thread
        if row.type == StoredFact.TYPE and found.message.id in StoredFact.of(row).record.metadata.get("source_ids", ())
    ]
    head = tree.head
    if head and head.title and {*words(head.title)} & {word for node in nodes for word in words(node.message.text)}:
        batch.put(replace(head, title=None))  # an imported title sums up what was said
    # Its statements and its own recalled block are parts of it. Other blocks go as any that quote a deleted row do.
    batch.delete(*partition.get_many([*ids, *summaries, *traces, *facts]))
    for node in nodes:
        if not isinstance(node, ForgottenNode):
            batch.put(ForgottenNode.of_node(node))
    return traces


def find_message(space: Space, partition: Partition, id: str) -> Node | None:
    """Finds a message by the id that models are shown, or by its own, which is unique only within its thread."""
    rows = [row] if (row := partition.get(id)) else partition.find(message_lookup(id))
    by_thread = {node.thread: node for node in (Node.of(row) for row in rows if row.type == Node.TYPE)}
    if len(by_thread) > 1 and space.thread not in by_thread:
        raise InvalidInputError(
            f"{len(by_thread)} threads have a message with the id {id!r}. Name one with memory.bind(thread=…), "
            "or use the `ref` of a search hit."
        )
    return by_thread.get(space.thread or "") or next(iter(by_thread.values()), None)


def _copies(trace: Trace, message: Message) -> bool:
    """Tells whether a trace holds a message's text or calls."""
    held = {trace.task, trace.outcome, *(step.thought for step in trace.steps)}
    texts = {task_of(message), clip(message.text, OUTCOME_CHARS), clip(message.reasoning, OUTCOME_CHARS)}
    texts = {*texts, outcome_of([message]) or ""} - {""}
    made = [(call.id, call.name, call.args) for call in (*message.tool_calls, *message.server_calls)]
    written = written_call(message)
    may_be_result = message.role == "tool" or (message.role == "user" and message.text)
    return not held.isdisjoint(texts) or any(
        (call.id, call.name, call.args) in made
        or (written and (call.name, call.args) == (written.name, written.args))
        or (may_be_result and as_text(call.result) == message.text)
        for call in trace.tool_calls
    )
