"""Finding the statements in what has been stored. It is done after a write, or else before the next recall."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from retentive.data.facts import StoredFact
from retentive.data.space import Engine
from retentive.data.statements.entries import LASTING, Statement, StatementCursor
from retentive.data.threads.entries import Node, is_sub_thread
from retentive.data.threads.tree import MessageTree
from retentive.search.indexing.embedders import Vectors
from retentive.search.indexing.indexer import Indexer, unpacked
from retentive.search.indexing.probing import read_sentences
from retentive.search.indexing.terms import terms
from retentive.search.indexing.traits import CORRECTS, traits
from retentive.search.language import probe
from retentive.search.language.own_words import is_in_role, sincere_sentences
from retentive.search.language.probe import STATEMENT_KINDS
from retentive.search.language.sentences import LONGEST_SENTENCE, Span, clauses
from retentive.storage.batch import Batch
from retentive.storage.labels import Label, labelled
from retentive.storage.owners import is_shared
from retentive.storage.partition import Partition
from retentive.storage.rows import Row
from retentive.storage.store import SETTINGS
from retentive.types.actions import is_observation

MOST_AT_ONCE = 12_000
"""Reading more messages than this, as after a large import, would hold a caller up for minutes."""
_SOURCES_PER_BATCH = 200
_ROLE_PLAY_TURNS = 20
_INHERITED = ("in:", "category:", Label.SPEAKER, Label.FACT)
_MOST_PER_MESSAGE = 12
_WORTH_EMBEDDING, _WORTH_KEEPING, _FACT_WORTH_KEEPING = 0.04, 0.08, 0.4
"""How likely a sentence must be a statement: by its words alone, and then by its vector too."""
_ONLY_ASKS = 0.6
"""How likely a sentence must be a question about the past, as "Where do I live?" is, to tell nothing."""
_WHOLENESS = 0.3
"""How much likelier a clause must be a statement than its whole sentence is, to be taken for the gist."""
_PERSONAL = ("identity", "health", "style", "taste", "change")
"""The kinds for which a stored fact is read as a statement. A knowledge base is full of the others."""
_ASKS = re.compile(
    r"\W*(?:(?:but|so|and) )?(?:what|whats|where|when|who|which|why|how|any|do|does|did|can|could|would|should|is|are)"
    r"\b(?! not\b)",
    re.IGNORECASE,
)
_FIRST_PERSON = re.compile(r"\b(?:i|im|ive|my|we|our)\b", re.IGNORECASE)


class _Candidate(NamedTuple):
    source: Row
    span: Span
    gist: Span
    text: str
    """That of the gist."""
    after: str
    vector: bytes
    """The source's own, if the sentence is all of it."""


def extract_statements(
    engine: Engine, owner: str, unneeded: Collection[str] = (), stop: Callable[[], bool] = bool, most: float = math.inf
) -> None:
    """Catches up with a user's writes, unless all that is unread is among the `unneeded` ids or `stop` says so.

    If more than `most` are unread, they are left to upkeep.
    """
    while owner != SETTINGS and not is_shared(owner) and not stop():
        with engine.store.read(owner) as partition:
            cursor, unread = _unread(engine, partition)
        if all(row.id in unneeded for row in unread):
            return
        if len(unread) > most:
            engine.store.wrote(owner, 0)
            return
        for start in range(0, len(unread), _SOURCES_PER_BATCH):
            sources = unread[start : start + _SOURCES_PER_BATCH]
            with engine.store.read(owner) as partition:
                candidates = [each for row in sources for each in _candidates(partition, row)]
            model, found = _judged(engine, candidates)
            if stop() or not (moved := engine.store.write(owner, partial(_replace, sources, found, cursor, model))):
                break
            cursor = moved


def _unread(engine: Engine, partition: Partition) -> tuple[StatementCursor, list[Row]]:
    row, model = partition.get(StatementCursor.TYPE), engine.indexer.current_mark()
    cursor = StatementCursor.of(row) if row else StatementCursor()
    start = cursor.seq
    if model and not engine.indexer.unavailable:
        start = 0 if model != cursor.model else start if cursor.embedded_to is None else cursor.embedded_to
    rows = partition.written_after(start, [Node.TYPE], Label.USER) + partition.written_after(start, [StoredFact.TYPE])
    rows.sort(key=lambda row: row.seq)
    return cursor, [row for row in rows if row.has(Label.USER) or row.has(Label.kind("knowledge_base"))]


def _candidates(partition: Partition, row: Row) -> Iterator[_Candidate]:
    own_vector = row.vectors if len(row.cuts) == 8 and not row.label_after(Label.SPEAKER) else b""
    if row.type == StoredFact.TYPE:
        record = StoredFact.of(row).record
        if len(record.text) <= LONGEST_SENTENCE and record.tier != "archive":
            yield _Candidate(row, whole := (0, len(record.text)), whole, record.text, "", own_vector)
        return
    node = Node.of(row)
    if node.revised or is_sub_thread(node.thread):  # a sub-agent's requests come from another agent
        return
    text, tree = node.message.text, MessageTree.of(partition, node.thread)
    if node.parent in tree.nodes and is_observation(tree.message(node.parent), node.message):
        return
    after, in_role = _earlier_turns(tree, node.parent)
    for start, end in sincere_sentences(text, in_role=in_role)[:_MOST_PER_MESSAGE]:
        if gist := _gist(text, (start, end)):
            told = text[slice(*gist)]
            yield _Candidate(row, (start, end), gist, told, after, own_vector if told == text.strip() else b"")


def _earlier_turns(tree: MessageTree, id: str) -> tuple[str, bool]:
    """Returns the user's latest message up to a node, and whether a role-play is on there."""
    earlier = list(islice((each for each in tree.ancestors(id) if each.message.role == "user"), _ROLE_PLAY_TURNS))
    in_role = False
    for node in reversed(earlier):
        in_role = is_in_role(node.message.text, before=in_role)
    return earlier[0].id if earlier else "", in_role


def _gist(text: str, sentence: Span) -> Span | None:
    """Finds the part of a sentence that most reads like a statement. A plain question has none."""
    if traits(text[slice(*sentence)]) & CORRECTS:
        return sentence
    parts = clauses(text, sentence)
    asks = text[sentence[1] - 1] in "?？"
    telling = [
        at for at, part in enumerate(parts) if _FIRST_PERSON.search(text, *part) and not _ASKS.match(text, *part)
    ]
    options = [(parts[at][0], parts[last][1]) for at in telling for last in range(at, min(at + 3, len(parts) - asks))]
    options += [sentence] if not asks or _FIRST_PERSON.search(text, *sentence) else []
    if not options:
        return None
    told = probe.read([text[start:end] for start, end in options]).of(*STATEMENT_KINDS)
    lengths = np.array([end - start for start, end in options]) / (sentence[1] - sentence[0])
    best = int((told + _WHOLENESS * lengths).argmax())
    return options[best] if told[best] >= _WORTH_EMBEDDING else None


def _judged(engine: Engine, candidates: list[_Candidate]) -> tuple[str, list[tuple[Statement, dict[str, Any]]]]:
    """Returns the embedder's mark, and each statement with the other columns of its row."""
    model, vectors = _vectors(engine.indexer, candidates)
    readings = read_sentences(engine.store, engine.indexer, [each.text for each in candidates], vectors)
    told, personal = readings.of(*STATEMENT_KINDS), readings.of(*_PERSONAL)
    quizzes = readings.of("recall")
    found = []
    for at, (source, (start, end), gist, text, after, _) in enumerate(candidates):
        chosen = source.has(Label.category("identity")) or source.has(Label.category("preference"))
        said = (told[at] >= _WORTH_KEEPING and quizzes[at] < _ONLY_ASKS) or traits(text) & CORRECTS
        if said if source.is_message else chosen or personal[at] >= _FACT_WORTH_KEEPING:
            inherited = (label for label in source.labels.split() if label.startswith(_INHERITED))
            columns = {
                **{name: getattr(source, name) for name in ("thread", "at", "due")},
                "labels": labelled(*inherited, LASTING if personal[at] >= _FACT_WORTH_KEEPING else None),
                "parent": after,
                "terms": " ".join(terms(text)),
                "traits": traits(text),
                "blob": np.concatenate([readings.kinds[at], readings.topics[at]]).astype(np.float16).tobytes(),
                "vectors": b"" if vectors is None else vectors[at].astype(np.float16).tobytes(),
                "model": "" if vectors is None else model,
            }
            found.append((Statement(source=source.id, start=start, end=end, gist=gist), columns))
    return model, found


def _vectors(indexer: Indexer, candidates: list[_Candidate]) -> tuple[str, Vectors | None]:
    model = "" if indexer.unavailable else indexer.current_mark()
    if not (model and candidates):
        return model, None
    known = {each.text: each.vector for each in candidates if each.vector and each.source.model == model}
    missing = list(dict.fromkeys(each.text for each in candidates if each.text not in known))
    known |= indexer.embed(missing, None, survive=True)
    return (model, unpacked([known[each.text] for each in candidates])) if known.keys() >= set(missing) else ("", None)


def _replace(
    sources: list[Row], found: list[tuple[Statement, dict[str, Any]]], old: StatementCursor, model: str, batch: Batch
) -> StatementCursor | None:
    held = batch.get(StatementCursor.TYPE)
    if (StatementCursor.of(held) if held else StatementCursor()) != old:  # someone else has done this meanwhile
        return None
    batch.partition.fetch([row.id for row in sources])
    unchanged = {row.id for row in sources if (now := batch.get(row.id)) and now.seq == row.seq}
    if unchanged:  # otherwise they are all erased, or due to be read again
        batch.delete(*(row for row in batch.partition.find(*unchanged) if row.type == Statement.TYPE))
        for statement, columns in found:
            if statement.source in unchanged:
                batch.put(statement, **columns)
        embedded_to = None if model or not old.model else old.seq if old.embedded_to is None else old.embedded_to
        return batch.put(StatementCursor(seq=sources[-1].seq, model=model or old.model, embedded_to=embedded_to))
    return None
