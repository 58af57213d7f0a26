"""Listing all that a user has told of themselves, for them to look over."""

import time
from typing import Unpack

import numpy as np

from retentive.context.recall.block import Block
from retentive.context.recall.profile import LIKELY_WITHDRAWN
from retentive.context.recall.quoting import statement_hit
from retentive.context.recall.statements import Statements
from retentive.data.searching import Filters, filter_for, has_metadata
from retentive.data.space import Space
from retentive.data.statements.choices import Choice
from retentive.data.statements.entries import Statement, models_version
from retentive.data.statements.extraction import extract_statements
from retentive.search.language.reader import STATEMENT_KINDS, Readings
from retentive.storage.labels import Label
from retentive.storage.rows import Row
from retentive.types import Hit
from retentive.types.hit import Reason
from retentive.types.limits import checked_count

_LIKELY_TOLD = 0.2
"""It is low, since a line too many costs the reader less than one that is recalled and cannot be seen."""


def told(
    space: Space,
    limit: int | None,
    offset: int,
    profile_tokens: int,
    *,
    disowned: bool = False,
    **filters: Unpack[Filters],
) -> list[Hit]:
    """Lists the user's statements, newest first, or else those that they have `disowned`."""
    wanted, metadata = filter_for(space, **filters), filters.get("metadata")
    checked_count(offset, "offset", 0)
    end = None if limit is None else offset + checked_count(limit, "limit", 0)
    extract_statements(space.engine, space.owner)
    with space.read() as partition:
        statements = Statements(space, partition)
        block = Block(space, statements, profile_tokens)
        block.add_profile(profile_tokens)
        in_profile = {hit.statement for hit in block.budget.close()[0].items}
        choices: dict[str, list[Choice]] = {}
        for row in partition.of_type(Choice.TYPE):
            choices.setdefault(row.lookup, []).append(Choice.of(row))
        rows = [row for row in partition.of_type(Statement.TYPE) if row.has(models_version())]
        every = sorted(((row, Statement.of(row)) for row in rows), key=lambda each: _moment(*each), reverse=True)
        withdrawn_by: dict[str, list[str]] = {}
        for _, later in every:
            for id in (id for id, chance in later.withdraws.items() if chance >= LIKELY_WITHDRAWN):
                withdrawn_by.setdefault(id, []).append(later.id)
        notable = in_profile.union(*withdrawn_by.values())
        hits: list[Hit] = []
        for row, statement in every:
            if len(hits) == end:
                break
            chosen = {
                each.verdict for each in choices.get(row.lookup, ()) if each.overlaps(statement.start, statement.end)
            }
            is_told = chosen or row.id in notable or _chance_told(row) >= _LIKELY_TOLD
            if not is_told or ("disowned" in chosen) != disowned or not (source := partition.get(row.lookup)):
                continue
            hit = statement_hit(statement, source)
            if wanted.admits(source) and source.due > time.time() and has_metadata(hit.metadata, metadata):
                hits.append(
                    hit._with(
                        reason=Reason.TOLD,
                        score=_chance_told(row),
                        in_profile=row.id in in_profile,
                        pinned="pinned" in chosen,
                        withdrawn_by=tuple(withdrawn_by.get(row.id, ())),
                    )
                )
    return hits[offset:]


def _moment(row: Row, statement: Statement) -> tuple[float, int, int]:
    return row.at, statement.written, statement.start


def _chance_told(row: Row) -> float:
    """Returns how likely a statement is the user's own telling. A memory was saved on purpose."""
    reading = Readings(np.frombuffer(row.blob, np.float16).astype(np.float32)[None])
    return 1.0 if row.has(Label.FACT) else round(float(reading.of(*STATEMENT_KINDS)[0]), 2)
