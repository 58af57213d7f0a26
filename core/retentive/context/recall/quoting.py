"""Turning statements and rows into the lines of a context."""

from dataclasses import replace
from datetime import tzinfo
from typing import NamedTuple

from retentive.context.recall.render import line_for
from retentive.data.statements.entries import Statement
from retentive.data.threads.entries import RecalledLine
from retentive.search.language.sentences import sentences
from retentive.search.language.terms import terms
from retentive.search.query import Query
from retentive.search.searcher import whole_hit
from retentive.storage.rows import Row
from retentive.types import Hit
from retentive.types.text import clip

_EXCERPT_CHARS, _SHORTEST_CLIP = 400, 20


class Item(NamedTuple):
    """A hit, and the line that shows it."""

    hit: Hit
    line: RecalledLine

    @classmethod
    def of(cls, hit: Hit, timezone: tzinfo) -> "Item":
        return cls(hit, line_for(hit, timezone))

    @property
    def key(self) -> str:
        """Gives the id of the statement or the row that it shows."""
        return self.line.quotes or self.line.ref


def statement_hit(statement: Statement, source: Row, *, brief: bool = False) -> Hit:
    """Returns a statement as a hit on its source. If `brief`, it is cut down to its gist."""
    hit = whole_hit(source)._with(statement=statement.id)
    text = hit.text[slice(*statement.gist) if brief else slice(statement.start, statement.end)]
    return hit if text == hit.text.strip() else hit._with(text=text, partial=True)


def statement_item(statement: Statement, hit: Hit, timezone: tzinfo) -> Item:
    """Returns the line for a statement's hit."""
    line = line_for(hit, timezone, whole_sentences=True)
    return Item(hit, replace(line, order=(*line.order, statement.start), quotes=statement.id))


def shortened(hit: Hit, chars: int) -> Hit:
    """Cuts a hit's text down to its start. It is left empty if too little would remain."""
    return hit if len(hit.text) <= chars else hit._with(text=clip(hit.text, chars) if chars > _SHORTEST_CLIP else "")


def excerpt(hit: Hit, query: Query) -> Hit:
    """Cuts a long answer down to the run of sentences that has the most of the request's keywords."""
    if len(hit.text) <= _EXCERPT_CHARS:
        return hit
    spans, wanted = sentences(hit.text), set(query.keywords)
    held = [len(wanted.intersection(terms(hit.text[start:end]))) for start, end in spans]
    if not any(held):
        return hit
    start = spans[held.index(max(held))][0]
    end = max(end for first, end in spans if first == start or end - start <= _EXCERPT_CHARS)
    return hit._with(text=hit.text[start:end], partial=True)
