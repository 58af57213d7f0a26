"""Finding all that a user has stored on a subject, so that it can be looked over and then forgotten."""

from collections.abc import Iterator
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
        for row, text in _texts(partition):
            if row.id in copies or not wanted.admits(row):
                continue
            if keywords <= set(terms(text)):
                found[row.id] = whole_hit(row)._with(score=1.0, reason="has the words")
            elif row.id not in found and (closeness := _closeness(row, vector, indexer)) >= _CLOSE_IN_MEANING:
                found[row.id] = whole_hit(row)._with(score=closeness, reason="close in meaning")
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


def _closeness(row: Row, vector: Vectors | None, indexer: Indexer) -> float:
    """Compares a row's own passages with the query. A search's score would also lift its innocent neighbours."""
    if vector is None or not row.vectors or row.model != indexer.mark(len(vector)):
        return 0.0
    cosine = float((np.frombuffer(row.vectors, np.float16).reshape(-1, len(vector)) @ vector).max())
    unrelated = indexer.unrelated_cosine(row.model)
    return (cosine - unrelated) / (1 - unrelated)


def _texts(partition: Partition) -> Iterator[tuple[Row, str]]:
    """Yields each memory and message with its text, and a memory again for each of its earlier versions."""
    for row in (*partition.of_type(StoredFact.TYPE), *partition.of_type(Node.TYPE)):
        hit = whole_hit(row)
        yield row, f"{hit.title or ''} {hit.text}"
    for old in partition.of_type(EarlierVersion.TYPE):
        if current := partition.get(old.lookup):
            yield current, EarlierVersion.of(old).record.text
