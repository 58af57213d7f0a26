"""Finding the copies that Retentive made of what is being forgotten. Each function works within that one write."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from retentive.data.facts import Facts, StoredFact
from retentive.data.forgotten.redaction import Redaction, redacted_call, redacted_exchange, words_in
from retentive.data.space import Space, thread_key
from retentive.data.threads.entries import Advice, Node, Recalled, ThreadHead, quoted_by
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.entries import TraceCall, TraceHead, load_traces
from retentive.data.traces.recording.recorder import OUTCOME_CHARS, outcome_of, task_of
from retentive.editing.cutting import Loss
from retentive.search.language.terms import STOP_WORDS, words
from retentive.storage.batch import Batch
from retentive.storage.ids import derived_id
from retentive.storage.labels import Label
from retentive.storage.partition import Partition
from retentive.storage.rows import Row
from retentive.types import Message, ToolCall, Trace
from retentive.types.memory_tools import is_memory_tool
from retentive.types.plain import as_text
from retentive.types.text import clip
from retentive.workspace.text_actions import written_call

_SHORTEST_WORD, _FEW_WORDS = 3, 30


def delete_derived(space: Space, batch: Batch, loss: Loss) -> list[str]:
    """Deletes the summaries, traces, facts and title that were made from a message, and returns the traces' ids."""
    versions, removed, left = loss.versions, loss.removed, loss.left
    if not versions:
        return []
    partition, thread, message_id = batch.partition, versions[0].thread, versions[0].message.id
    in_thread, lost = partition.in_thread(thread_key(thread)), {*words(" ".join(removed))} - {*words(left)}
    held = load_traces(partition, [row for row in in_thread if row.type == TraceHead.TYPE])
    traces = [trace.id for trace in held if any(_copies(trace, node.message) for node in versions)]
    records = (StoredFact.of(row).record for row in in_thread if row.type == StoredFact.TYPE)
    facts = [
        record.id
        for record in records
        if message_id in record.metadata.get("source_ids", ()) and not _is_of_what_stays(record.text, lost, left)
    ]
    if row := batch.get(derived_id("head", thread)):
        head = ThreadHead.of(row)
        if head.title and lost.intersection(words(head.title)):  # an imported title sums up what was said
            batch.put(replace(head, title=None))
    batch.delete(*partition.get_many([*_summaries_of(partition, versions), *traces, *facts]))
    Facts(space).plan_reinstate(batch, facts)
    return traces


def survey(batch: Batch, removed: Iterable[str], threads: Collection[str]) -> tuple[set[str], set[str]]:
    """Returns the words of `removed` that no message or memory will have, and the texts that stay in `threads`."""
    lost = {word for text in removed for word in words_in(text) if len(word.encode()) >= _SHORTEST_WORD} - STOP_WORDS
    staying, keys = set(), set(map(thread_key, threads))
    results = {node.id for node, _ in memory_tool_exchanges(batch.partition) if node.message.role == "tool"}
    for row in (*_as_written(batch, Node.TYPE), *_as_written(batch, StoredFact.TYPE)):
        if row.id in results or not (row.thread in keys or _has_any(row.body, lost)):
            continue
        text = StoredFact.of(row).record.text if row.type == StoredFact.TYPE else _own_words(Node.of(row).message)
        lost.difference_update(words_in(text))
        if row.type == Node.TYPE and row.thread in keys:
            staying.add(Node.of(row).message.text)
    return lost, staying


def redact_tool_exchanges(batch: Batch, redaction: Redaction) -> tuple[list[str], set[str]]:
    """Redacts the memory tools' arguments and results, and returns the ids of the traces and calls that changed."""
    partition, traces, calls = batch.partition, [], set[str]()
    for node, asked in memory_tool_exchanges(partition):
        if not (row := batch.get(node.id)):
            continue
        node = Node.of(row)
        if (message := redacted_exchange(node.message, asked, redaction.of_copy)) is not node.message:
            batch.put(node.rewritten(message))
            calls.update(filter(None, (message.tool_call_id, *(call.id for call in message.tool_calls))))
            batch.delete(*partition.get_many(_summaries_of(partition, [node])))
    for entry in map(TraceCall.of, _as_written(batch, TraceCall.TYPE)):
        if not is_memory_tool(entry.call.name):
            continue
        call, failure = redacted_call(entry.call, redaction.of_copy), entry.failure
        if failure:  # an error message quotes the argument that it refuses
            failure = replace(
                failure, pattern=redaction.of_copy(failure.pattern), example=redaction.of_copy(failure.example)
            )
        if (call, failure) != (entry.call, entry.failure) or entry.result_node in batch.rows:
            batch.put(replace(entry, call=call, failure=failure))
            traces.append(entry.trace)
    return traces, calls


def delete_quotations(batch: Batch) -> None:
    """Deletes the recalled blocks and the advice that quote a row which the batch deletes or changes."""
    changed = {*batch.rows, *(row.lookup for row in batch.rows.values() if row.type == TraceCall.TYPE)}
    quoting = (*batch.partition.of_type(Recalled.TYPE), *batch.partition.of_type(Advice.TYPE))
    batch.delete_ids(row.id for row in quoting if not changed.isdisjoint(quoted_by(row)))


def memory_tool_exchanges(partition: Partition) -> Iterator[tuple[Node, Sequence[ToolCall]]]:
    """Yields each message that calls a memory tool or answers such a call, with the thread's calls of those tools."""
    rows = partition.of_type(Node.TYPE)
    acting = (Node.of(row) for row in rows if row.has(Label.role("assistant")) and not row.has(Label.ANSWER))
    calls: dict[tuple[str, str | None], ToolCall] = {}
    for node in acting:
        if made := {(node.thread, call.id): call for call in node.message.tool_calls if is_memory_tool(call.name)}:
            calls |= made
            yield node, ()
    threads = {thread_key(thread) for thread, _ in calls}
    for node in (Node.of(row) for row in rows if row.thread in threads and row.has(Label.role("tool"))):
        if call := calls.get((node.thread, node.message.tool_call_id)):
            yield node, [call]


def _as_written(batch: Batch, type: str) -> list[Row]:
    """Lists the rows of a type as they will be once the batch is committed."""
    return [now for row in batch.partition.of_type(type) if (now := batch.get(row.id))]


def _has_any(text: str, wanted: set[str]) -> bool:
    """Tells whether a text has any of these words. Looking for a few is far quicker than splitting it."""
    if len(wanted) <= _FEW_WORDS:
        folded = text.casefold() if wanted else ""
        if not any(word.casefold() in folded for word in wanted):
            return False
    return not wanted.isdisjoint(words_in(text))


def _own_words(message: Message) -> str:
    calls = (f"{call.arguments} {as_text(call.result)}" for call in message.tool_calls if not is_memory_tool(call.name))
    return " ".join((message.text, *calls))


def _is_of_what_stays(fact: str, lost: set[str], left: str) -> bool:
    """Tells whether a fact was plainly distilled from the rest of its message. In doubt, it goes."""
    return lost.isdisjoint(words(fact)) and not {*words(left)}.isdisjoint(words(fact))


def _summaries_of(partition: Partition, nodes: Sequence[Node]) -> list[str]:
    tree, ids = MessageTree.of(partition, nodes[0].thread), {node.id for node in nodes}
    return [
        fold.summary.id
        for fold in tree.folds.values()
        if any(tree.source(each).id in ids for each in tree.path(fold.first, fold.last))
    ]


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
