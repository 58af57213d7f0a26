"""Listing all that a user has told of themselves, for them to look over."""

import time
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Unpack

import numpy as np

from retentive.context.recall.block import Block
from retentive.context.recall.profile import LIKELY_WITHDRAWN
from retentive.context.recall.quoting import statement_hit
from retentive.context.recall.statements import Statements
from retentive.data.searching import Filters, filter_for, has_metadata, query_for
from retentive.data.space import Space
from retentive.data.statements.choices import Choice
from retentive.data.statements.entries import Statement, models_version
from retentive.data.statements.extraction import extract_statements
from retentive.search.indexing.indexer import unpacked
from retentive.search.language.reader import STATEMENT_KINDS, Readings
from retentive.search.query import Query
from retentive.storage.filters import Filter
from retentive.storage.labels import Label
from retentive.storage.partition import Partition
from retentive.storage.rows import Row
from retentive.types import Hit
from retentive.types.hit import Reason
from retentive.types.limits import checked_count

LIKELY_TOLD = 0.2
"""It is low, since a line too many costs the reader less than one that is recalled and cannot be seen."""
_ROWS_PER_LISTED, _ROWS_PER_FETCH = 8, 400


def told(
    space: Space,
    limit: int | None,
    offset: int,
    profile_tokens: int,
    *,
    disowned: bool = False,
    about: str | None = None,
    **filters: Unpack[Filters],
) -> list[Hit]:
    """Lists the user's statements, or those that they have `disowned`: newest first, or closest to `about`."""
    wanted, metadata = filter_for(space, **filters), filters.get("metadata")
    checked_count(offset, "offset", 0)
    end = None if limit is None else offset + checked_count(limit, "limit", 0)
    query = None if about is None else query_for(space, about)
    extract_statements(space.engine, space.owner)
    model = space.engine.indexer.current_mark()
    with space.read() as partition:
        listing = _Listing(space, partition, profile_tokens)
        # Only a later statement can withdraw one, so a page of the newest needs none that is older.
        reach = None if query or end is None else _ROWS_PER_LISTED * end + _ROWS_PER_FETCH
        while True:
            rows = partition.latest(Statement.TYPE, reach)
            closeness = _closeness(rows, query, model) if query else {}
            found = listing.hits(rows, wanted, closeness, disowned=disowned)
            hits = list(islice((hit for hit in found if has_metadata(hit.metadata, metadata)), end))
            if reach is None or len(hits) == end or len(rows) < reach:
                return hits[offset:]
            reach *= 8


class _Listing:
    """What is known of a user's statements besides their text. Use it only while the partition is being read."""

    def __init__(self, space: Space, partition: Partition, profile_tokens: int) -> None:
        self._partition = partition
        block = Block(space, Statements(space, partition), profile_tokens)
        block.add_profile(profile_tokens)
        self._in_profile = {hit.statement for hit in block.budget.close()[0].items}
        self._choices: dict[str, list[Choice]] = {}
        for row in partition.of_type(Choice.TYPE):
            self._choices.setdefault(row.lookup, []).append(Choice.of(row))

    def hits(self, rows: list[Row], wanted: Filter, closeness: dict[str, float], *, disowned: bool) -> Iterator[Hit]:
        """Yields those of the rows that are to be listed, the closest first and then the newest."""
        rows = [row for row in rows if row.has(models_version())]
        withdrawn_by = _withdrawn_by(rows)
        notable = self._in_profile.union(*withdrawn_by.values())
        in_thread = [row for row in rows if wanted.thread in (None, row.thread)]
        ordered = sorted(_newest_first(in_thread), key=lambda row: -closeness[row.id]) if closeness else None
        remaining = iter(ordered or _newest_first(in_thread))
        while page := list(islice(remaining, _ROWS_PER_FETCH)):
            chosen = {row.id: self._chosen(row) for row in page}
            page = [row for row in page if chosen[row.id] or row.id in notable or _chance_told(row) >= LIKELY_TOLD]
            page = [row for row in page if ("disowned" in chosen[row.id]) == disowned]
            self._partition.fetch([row.lookup for row in page])
            for row in page:
                if (source := self._partition.get(row.lookup)) and wanted.admits(source) and source.due > time.time():
                    hit = statement_hit(Statement.of(row), source)
                    yield hit._with(
                        reason=Reason.TOLD,
                        score=closeness[row.id] if closeness else _chance_told(row),
                        in_profile=row.id in self._in_profile,
                        pinned=hit.pinned or "pinned" in chosen[row.id],
                        withdrawn_by=tuple(withdrawn_by.get(row.id, ())),
                    )

    def _chosen(self, row: Row) -> set[str]:
        if row.lookup not in self._choices:
            return set()
        statement = Statement.of(row)
        return {each.verdict for each in self._choices[row.lookup] if each.overlaps(statement.start, statement.end)}


def _newest_first(rows: list[Row]) -> Iterator[Row]:
    """Orders rows that are sorted by time already. Only those of one time, such as one message's, need decoding."""
    for _, tied in groupby(rows, key=lambda row: row.at):
        group = list(tied)
        yield from sorted(group, key=_place, reverse=True) if len(group) > 1 else group


def _place(row: Row) -> tuple[int, int]:
    statement = Statement.of(row)
    return statement.written, statement.start


def _withdrawn_by(rows: list[Row]) -> dict[str, list[str]]:
    withdrawn_by: dict[str, list[str]] = {}
    # An entry's empty fields are not stored, so most rows need not be decoded.
    for later in map(Statement.of, _newest_first([row for row in rows if '"withdraws":' in row.body])):
        for id in (id for id, chance in later.withdraws.items() if chance >= LIKELY_WITHDRAWN):
            withdrawn_by.setdefault(id, []).append(later.id)
    return withdrawn_by


def _closeness(rows: list[Row], query: Query, model: str) -> dict[str, float]:
    """Scores each row by the cosine of its vector, or by its share of the query's keywords if that is more."""
    keywords = set(query.keywords)
    scores = {row.id: len(keywords.intersection(row.terms.split())) / max(len(keywords), 1) for row in rows}
    embedded = [row for row in rows if row.vectors and row.model == model]
    if embedded and query.vector is not None:
        for row, cosine in zip(embedded, unpacked([row.vectors for row in embedded]) @ query.vector, strict=True):
            scores[row.id] = min(max(scores[row.id], float(cosine)), 1.0)
    return scores


def _chance_told(row: Row) -> float:
    """Returns how likely a statement is the user's own telling. A memory was saved on purpose."""
    reading = Readings(np.frombuffer(row.blob, np.float16).astype(np.float32)[None])
    return 1.0 if row.has(Label.FACT) else round(float(reading.of(*STATEMENT_KINDS)[0]), 2)
