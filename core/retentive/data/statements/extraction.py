"""Storing the statements of what has been written. It is done after a write, or else before the next recall."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from retentive.data.facts import StoredFact
from retentive.data.space import Engine
from retentive.data.statements.choices import choices_on
from retentive.data.statements.entries import (
    EVENT,
    LASTING,
    ImportUnderWay,
    Statement,
    StatementCursor,
    models_version,
    statement_id,
)
from retentive.data.statements.finding import Draft, FoundStatement
from retentive.data.statements.linking import link_statements
from retentive.data.statements.superseding import drop_superseded
from retentive.data.threads.entries import Node, is_sub_thread
from retentive.data.threads.tree import MessageTree
from retentive.search.indexing.alignment import meanings_of
from retentive.search.indexing.embedders import Vectors
from retentive.search.indexing.indexer import Indexer, unpacked
from retentive.search.indexing.pending import index_pending
from retentive.search.indexing.traits import traits
from retentive.search.language.reader import PROFILE_KINDS
from retentive.search.language.sentences import LONGEST_SENTENCE
from retentive.search.language.terms import terms
from retentive.storage.batch import Batch
from retentive.storage.ids import derived_id
from retentive.storage.labels import Label, labelled
from retentive.storage.owners import SETTINGS, is_shared
from retentive.storage.partition import Partition
from retentive.storage.rows import Row, Where
from retentive.storage.store import Store

MOST_AT_ONCE = 12_000
"""Reading more messages than this, as after a large import, would hold a caller up for minutes."""
EARLIER_MESSAGES = 3
"""How many of the user's messages are read ahead of one, which may have begun a role-play or asked for a paste."""
_SOURCES_PER_BATCH = 200
_INHERITED = ("in:", "category:", "kind:", Label.SPEAKER, Label.FACT)
_PERSONAL = (Label.category("identity"), Label.category("preference"))
_FACT_KINDS = tuple(map(Label.kind, ("knowledge_base", "entity", "workflow")))


class _Source(NamedTuple):
    row: Row
    text: str
    thread: str | None = None
    earlier: tuple[Node, ...] = ()
    """The user's messages before it, the latest first."""
    message_id: str | None = None
    has_choices: bool = False
    """Whether the user has chosen for any of its statements, which a new reading must then not lose."""


class _Stored(NamedTuple):
    statement: Statement
    columns: dict[str, Any]
    thread: str | None


def extract_statements(
    engine: Engine, owner: str, unneeded: Collection[str] = (), stop: Callable[[], bool] = bool, most: float = math.inf
) -> None:
    """Catches up with a user's writes, unless all that is unread is among the `unneeded` ids or `stop` says so.

    Given `most`, they are left to upkeep if more than that are unread or a large import is adding to them.
    """
    index_pending(engine.store, engine.indexer, owner)  # which moves them in the feed, so it comes first
    while owner != SETTINGS and not is_shared(owner) and not stop():
        with engine.store.read(owner) as partition:
            cursor = stored_cursor(partition)
            unread = None if most < math.inf and _is_importing(partition) else _unread(engine, partition, cursor, most)
        if unread is None:
            engine.store.wrote(owner, 0)
            return
        if any(row.id not in unneeded for row in unread):
            with partition.deriving:
                _read_all(engine, owner, unread, cursor, stop)
        elif cursor.unlinked_from is not None:
            engine.store.write(owner, partial(link_statements, engine.indexer))
        else:
            return
    if stop():
        engine.store.written.add(owner)


def owners_read_by_older_models(store: Store) -> set[str]:
    """Lists the partitions whose statements were made by another release's models."""
    cursors = store.backend.select(Where(types=[StatementCursor.TYPE]))
    return {row.owner for row in cursors if StatementCursor.of(row).version != models_version()}


def stored_cursor(partition: Partition) -> StatementCursor:
    row = partition.get(StatementCursor.TYPE)
    return StatementCursor.of(row) if row else StatementCursor()


def _is_importing(partition: Partition) -> bool:
    return any(ImportUnderWay.of(row).until > time.time() for row in partition.of_type(ImportUnderWay.TYPE))


def _unread(engine: Engine, partition: Partition, cursor: StatementCursor, most: float) -> list[Row] | None:
    """Returns the rows to read, or None if there are more than `most`."""
    model = engine.indexer.current_mark()
    start = cursor.seq if cursor.version == models_version() else 0
    if model and not engine.indexer.unavailable:
        start = 0 if model != cursor.model else start if cursor.embedded_to is None else min(start, cursor.embedded_to)
    if (messages := partition.few_written_after(start, [Node.TYPE], Label.USER, most)) is None:
        return None
    rows = messages + partition.written_after(start, [StoredFact.TYPE])
    rows.sort(key=lambda row: row.seq)
    unread = [row for row in rows if row.has(Label.USER) or any(map(row.has, _FACT_KINDS))]
    return unread if len(unread) <= most else None


def _read_all(engine: Engine, owner: str, unread: list[Row], cursor: StatementCursor, stop: Callable[[], bool]) -> None:
    for start in range(0, len(unread), _SOURCES_PER_BATCH):
        rows = unread[start : start + _SOURCES_PER_BATCH]
        with engine.store.read(owner) as partition:
            if stored_cursor(partition) != cursor:  # someone else has read them meanwhile
                return
            sources = [source for row in rows if (source := _source(partition, row))]
        model, found = _read(engine, sources)
        if stop() or not (moved := engine.store.write(owner, partial(_replace, rows, found, cursor, model))):
            return
        cursor = moved


def _source(partition: Partition, row: Row) -> _Source | None:
    """Returns what there is to read in a row, if it may hold the user's own words."""
    has_choices = bool(choices_on(partition, row.id))
    if row.type == StoredFact.TYPE:
        record = StoredFact.of(row).record
        is_read = len(record.text) <= LONGEST_SENTENCE and record.tier != "archive"
        return _Source(row, record.text, has_choices=has_choices) if is_read else None
    node = Node.of(row)
    if node.revised or is_sub_thread(node.thread):  # a sub-agent's requests come from another agent
        return None
    tree = MessageTree.of(partition, node.thread)
    if node.id in tree.nodes and tree.is_result(node.id):
        return None
    spoken = (each for each in tree.ancestors(node.parent) if each.message.role == "user")
    earlier = tuple(islice(spoken, EARLIER_MESSAGES))
    return _Source(row, node.message.text, node.thread, earlier, node.message.id, has_choices)


def _read(engine: Engine, sources: list[_Source]) -> tuple[str, list[_Stored]]:
    """Returns the embedder's mark, and the statements of the sources."""
    drafts = [
        Draft(
            each.text,
            [node.message.text for node in reversed(each.earlier)],
            engine.indexer.word_states,
            is_fact=each.thread is None,
            surely=each.has_choices or any(map(each.row.has, _PERSONAL)),
        )
        for each in sources
    ]
    model, vectors = _vectors(engine.indexer, sources, [text for draft in drafts for text in draft.texts_to_embed])
    meanings = partial(meanings_of, engine.store, engine.indexer)
    return model, [
        _stored(source, found, model)
        for source, draft in zip(sources, drafts, strict=True)
        for found in draft.statements(vectors, meanings)
    ]


def _vectors(indexer: Indexer, sources: list[_Source], texts: list[str]) -> tuple[str, dict[str, Vectors]]:
    model = "" if indexer.unavailable else indexer.current_mark()
    if not (model and texts):
        return model, {}
    known = {each.text: each.row.vectors for each in sources if _has_own_vector(each, model)}
    known |= indexer.embed([text for text in dict.fromkeys(texts) if text not in known], None, survive=True)
    if not known.keys() >= set(texts):
        return "", {}
    return model, dict(zip(texts, unpacked([known[text] for text in texts]), strict=True))


def _has_own_vector(source: _Source, model: str) -> bool:
    """Tells whether a row's one vector is of its text alone, with no speaker or title ahead of it."""
    row = source.row
    return row.model == model and len(row.cuts) == 8 and row.terms == " ".join(terms(source.text))


def _stored(source: _Source, found: FoundStatement, model: str) -> _Stored:
    row, (start, end), reading = source.row, found.span, found.reading
    text = source.text[start:end]
    whole = len(text) >= len(source.text.strip())
    id = statement_id((source.thread, source.message_id or row.id), source.text, start, end)
    statement = Statement(id=id, source=row.id, start=start, end=end, gist=found.gist, whole=whole, written=row.seq)
    lasts = reading.of(*PROFILE_KINDS, "taste", "rule")[0] >= 0.5 or row.has(Label.category("identity"))
    columns = {
        **{name: getattr(row, name) for name in ("thread", "at", "due")},
        "labels": labelled(
            *(label for label in row.labels.split() if label.startswith(_INHERITED)),
            LASTING if lasts else None,
            EVENT if reading.of("event")[0] >= 0.5 else None,
            models_version(),
        ),
        "parent": source.earlier[0].id if source.earlier else "",
        "terms": " ".join(terms(text)),
        "traits": traits(text),
        "blob": reading.values.astype(np.float16).tobytes(),
        "vectors": b"" if found.vector is None else found.vector.astype(np.float16).tobytes(),
        "model": "" if found.vector is None else model,
    }
    return _Stored(statement, columns, source.thread)


def _replace(
    sources: list[Row], found: list[_Stored], old: StatementCursor, model: str, batch: Batch
) -> StatementCursor | None:
    if stored_cursor(batch.partition) != old:  # someone else has done this meanwhile
        return None
    batch.partition.fetch([row.id for row in sources])
    unchanged = {row.id for row in sources if (now := batch.get(row.id)) and now.seq == row.seq}
    if not unchanged:  # they are all erased, or due to be read again
        return None
    batch.delete(*(row for row in batch.partition.find(*unchanged) if row.type == Statement.TYPE))
    found = [each for each in found if each.statement.source in unchanged]
    for statement, columns, _ in found:
        batch.put(statement, **columns)
    for thread in {each.thread for each in found if each.thread}:
        tree = MessageTree.of(batch.partition, thread)
        drop_superseded(batch, tree, tree.head.read_by_model if tree.head else "", list(batch.rows.values()))
    times = [each.columns["at"] for each in found] + [old.unlinked_from] * (old.unlinked_from is not None)
    return batch.put(
        replace(
            old,
            seq=sources[-1].seq,
            model=model or old.model,
            version=models_version(),
            embedded_to=None if model or not old.model else old.seq if old.embedded_to is None else old.embedded_to,
            unlinked_from=min(times, default=None),
            speakers=tuple(dict.fromkeys([*old.speakers, *_speakers(sources)]))[:2],
        )
    )


def _speakers(rows: list[Row]) -> Iterator[str]:
    return (derived_id(name) for row in rows if (name := row.label_after(Label.SPEAKER)))
