"""Finding all that a user has stored on a subject, so that it can be looked over and then forgotten."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Unpack

import numpy as np

from retentive.data.facts import EarlierVersion, StoredFact
from retentive.data.searching import Filters, filter_for, has_metadata, query_for
from retentive.data.space import Names, Space
from retentive.data.statements.extraction import extract_statements
from retentive.data.statements.index import StatementIndex
from retentive.data.threads.entries import Node
from retentive.editing.copies import memory_tool_exchanges
from retentive.errors import InvalidInputError
from retentive.search.indexing.embedders import Vectors
from retentive.search.indexing.indexer import Indexer
from retentive.search.indexing.pending import index_pending
from retentive.search.language.terms import terms, words
from retentive.search.searcher import whole_hit
from retentive.storage.filters import Filter
from retentive.storage.partition import Partition
from retentive.storage.rows import Row
from retentive.types import Hit
from retentive.types.limits import QUERY_CHARS, checked_text

_CLOSE_IN_MEANING = 0.55
_KIND_NAMED = {"health": "health", "medical conditions": "health", "preferences": "taste", "plans": "plan"}
"""The kinds of statement that a user may ask for. Only the very name counts: "health insurance" is another subject."""
_MAY_BE_OF_KIND = 0.3
_ROWS_AT_ONCE = 500
_SURELY_INDEXED_CHARS = 50_000
"""A far longer text may have more different keywords than are stored."""


def matching(space: Space, query: str, kind: Names = None, **filters: Unpack[Filters]) -> list[Hit]:
    """Returns every memory and message that has all of the query's words, then those that are close in meaning."""
    if not (keywords := set(words(checked_text(query, "The query", QUERY_CHARS)))):
        raise InvalidInputError(f"{query!r:.80} has no word to match by. Name the person, thing or subject.")
    filters.setdefault("scope", "all")
    wanted, found = filter_for(space, kind, **filters), dict[str, Hit]()
    vector, indexer = query_for(space, query).vector, space.engine.indexer
    index_pending(space.store, indexer, space.owner)
    needed = list(_of_the_kind_named(space, keywords, wanted))
    with space.read() as partition:
        # The memory tools' own calls and results are only copies, which any forgetting sees to.
        exchanges = (node for node, _ in memory_tool_exchanges(partition))
        copies = {node.id for node in exchanges if node.message.role == "tool" or not node.message.text}
        rows = [*partition.of_type(StoredFact.TYPE), *partition.of_type(Node.TYPE)]
        scored = chain(
            ((row, 1.0, "has the words") for row in _with_the_words(partition, rows, keywords)),
            ((row, closeness, "close in meaning") for row, closeness in _close_in_meaning(rows, vector, indexer)),
        )
        for row, score, reason in scored:
            if row.id not in found and row.id not in copies and wanted.admits(row):
                found[row.id] = whole_hit(row)._with(score=score, reason=reason)
    for hit in needed:
        found.setdefault(hit.ref, hit)
    hits = (hit for hit in found.values() if has_metadata(hit.metadata, filters.get("metadata")))
    return sorted(hits, key=lambda hit: (-hit.score, hit.at, hit.order))


def _of_the_kind_named(space: Space, keywords: set[str], wanted: Filter) -> Iterator[Hit]:
    """Yields the sources of all the statements of a kind, if the query names it. Few of them have its name."""
    if not (kinds := [kind for name, kind in _KIND_NAMED.items() if {*words(name)} == keywords]):
        return
    extract_statements(space.engine, space.owner)
    with space.read() as partition:
        index = StatementIndex.of(partition, space.engine.indexer)
        chances = index.readings.of(*kinds)
        for slot in np.flatnonzero(index.alive & (chances >= _MAY_BE_OF_KIND)).tolist():
            if (row := partition.get(index.rows[slot].lookup)) and wanted.admits(row):
                yield whole_hit(row)._with(score=float(chances[slot]) / 2, reason="of that kind")


def _close_in_meaning(rows: Sequence[Row], vector: Vectors | None, indexer: Indexer) -> Iterator[tuple[Row, float]]:
    """Compares each row's own passages with the query. A search's score would also lift its innocent neighbours."""
    if vector is None:
        return
    model = indexer.mark(len(vector))
    embedded, unrelated = [row for row in rows if row.vectors and row.model == model], indexer.unrelated_cosine(model)
    for start in range(0, len(embedded), _ROWS_AT_ONCE):
        page = embedded[start : start + _ROWS_AT_ONCE]
        passages = np.frombuffer(b"".join(row.vectors for row in page), np.float16).reshape(-1, len(vector))
        firsts = np.cumsum([0, *(len(row.vectors) for row in page[:-1])]) // passages[0].nbytes
        # A matrix product rounds by a row's place, and equal texts must tie.
        cosines = np.maximum.reduceat(np.einsum("ij,j->i", passages.astype(np.float32), vector), firsts)
        for row, cosine in zip(page, cosines.tolist(), strict=True):
            if (closeness := (cosine - unrelated) / (1 - unrelated)) >= _CLOSE_IN_MEANING:
                yield row, closeness


def _with_the_words(partition: Partition, rows: Sequence[Row], keywords: set[str]) -> Iterator[Row]:
    """Yields the memories and messages that have all of the keywords, or had them in an earlier version."""
    for row in rows:
        if row.type != Node.TYPE or _may_have(row, keywords):
            hit = whole_hit(row)
            if keywords.issubset(terms(f"{hit.title or ''} {hit.text}")):
                yield row
    for old in partition.of_type(EarlierVersion.TYPE):
        if keywords.issubset(terms(EarlierVersion.of(old).record.text)) and (current := partition.get(old.lookup)):
            yield current


def _may_have(message: Row, keywords: set[str]) -> bool:
    """Tells without decoding a message whether it may have all of the keywords."""
    if not message.terms or len(message.body) > _SURELY_INDEXED_CHARS:  # search skips some, such as a replaced version
        return True
    # A long word that lies across the end of a passage is not among the stored keywords.
    return all(
        word in message.terms or (message.has_several_passages and word in message.body.lower()) for word in keywords
    )
