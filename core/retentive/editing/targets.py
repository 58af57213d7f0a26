"""Finding what an id names: a message, a memory, or one statement within a message."""

from collections.abc import Sequence
from typing import NamedTuple

from retentive.data.facts import StoredFact
from retentive.data.space import Space
from retentive.data.statements.entries import Statement, models_version
from retentive.data.threads.entries import Node, message_lookup
from retentive.errors import InvalidInputError
from retentive.search.language.sentences import Span, sentences
from retentive.storage.partition import Partition


class Target(NamedTuple):
    """A message or a memory, or a part of one."""

    ref: str
    node: Node | None = None
    """None for a memory."""
    span: Span | None = None
    """None for all of it."""


class Part(NamedTuple):
    """Names the sentences of a message or a memory that hold a quotation."""

    id: str
    quotation: str


def find_target(space: Space, partition: Partition, id: str | Part) -> Target:
    """Returns what an id names. One that names nothing else is taken for a memory's."""
    if isinstance(id, Part):
        whole = find_target(space, partition, id.id)
        return (
            whole._replace(span=_quoted(text_of(partition, whole), id.quotation)) if partition.get(whole.ref) else whole
        )
    row = partition.get(id)
    if row and row.type == Statement.TYPE and row.has(models_version()):
        statement = Statement.of(row)
        if (source := partition.get(statement.source)) and source.seq == statement.written:
            node = Node.of(source) if source.type == Node.TYPE else None
            return Target(source.id, node, None if statement.whole else (statement.start, statement.end))
    node = find_message(space, partition, id)
    return Target(node.id if node else id, node)


def find_targets(space: Space, partition: Partition, ids: Sequence[str | Part]) -> list[Target]:
    """Returns what each id names. Their rows are fetched together."""
    partition.fetch([id.id if isinstance(id, Part) else id for id in ids])
    return [find_target(space, partition, id) for id in ids]


def text_of(partition: Partition, target: Target) -> str:
    """Returns the whole text of a target's message or memory, or "" if there is none."""
    if target.node:
        return target.node.message.text
    row = partition.get(target.ref)
    return StoredFact.of(row).record.text if row and row.type == StoredFact.TYPE else ""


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


def _quoted(text: str, quotation: str) -> Span:
    quotation = quotation.strip("… \n")
    start = text.find(quotation) if quotation else -1
    spans = [span for span in sentences(text) if start >= 0 and span[0] < start + len(quotation) and start < span[1]]
    if not spans:
        raise InvalidInputError(f"It does not say {quotation!r:.80}. Copy the sentence exactly as it was shown.")
    return spans[0][0], spans[-1][1]
