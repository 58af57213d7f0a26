"""What the scorer is told of each candidate. Every cue is a signal here, and none decides anything alone."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from retentive.context.recall.request import Ask
from retentive.context.recall.sources import Candidate, Searched, shortlist
from retentive.context.recall.statements import Statements
from retentive.search.index import Mask, Slots
from retentive.search.indexing import traits
from retentive.search.language.network import Signals
from retentive.search.language.reader import REQUEST_KINDS, STATEMENT_KINDS
from retentive.search.query import Query
from retentive.search.ranking.candidates import in_periods
from retentive.search.ranking.matching import Values, match
from retentive.search.ranking.ranker import EVIDENCE, Ranked
from retentive.storage.labels import Label
from retentive.storage.owners import is_shared
from retentive.storage.rows import Row

Offer = tuple[list[Candidate], Signals]

_LEAST_LOG_SHARE = 12.0
"""A hit with less than e to the minus this of search's belief counts as one that search did not find."""
_FEEDBACK_FROM = 5
_RUN_CHARS, _LONG_REQUEST_CHARS = 200, 400
_LABELS = {
    "from the user": Label.USER,
    "from the assistant": Label.role("assistant"),
    "from a tool": Label.kind("tool_log"),
    "a tool": Label.kind("toolbox"),
    "remembered": Label.FACT,
}
_TRAITS = {"number": traits.NUMBER, "name": traits.NAME, "question": traits.ENDS_IN_QUESTION}


def offers(statements: Statements, searched: Searched, request: Ask) -> Iterator[Offer]:
    """Yields each source's candidates for one ask of a request, with their signals."""
    of_search = _of_search(searched.hits)
    found = [
        _statements(statements, searched, of_search),
        _hits(statements, searched.hits, of_search, searched.ask.query),
        _runs(searched.runs),
        _last_turns(searched.last_turns),
    ]
    found = [offer for offer in found if offer[0]]
    best = {
        f"best {name}": max((np.max(signals[name]) for _, signals in found if name in signals), default=0.0)
        for name in ("cosine", "keywords", "field")
    }
    names_a_speaker = any("speaker_named" in hit.why for hit in searched.hits)
    shared = _of_the_ask(searched.ask, request) | best | {"asks of a speaker": names_a_speaker}
    for candidates, signals in found:
        yield candidates, {**shared, **signals, "length": np.log([each.chars + 20 for each in candidates])}


def _of_the_ask(ask: Ask, request: Ask) -> dict[str, Any]:
    query = ask.query
    return {
        **{f"asks {kind}": ask.chance(kind) for kind in (*REQUEST_KINDS, "foreign")},
        "ask is a part": ask.origin == "part",
        "ask is the exchange": request.chance("followup") * (ask.origin == "exchange"),
        "request length": np.log(min(len(request.query.text), _LONG_REQUEST_CHARS) + 20),
        "keyword count": np.log1p(len(query.keywords)),
        "asks of me": query.about_me,
        "asks of a time": bool(query.periods),
        "asks only of a time": query.only_time,
        "no vector": query.vector is None,
        "multilingual": ask.multilingual,
    }


def _statements(statements: Statements, searched: Searched, of_search: dict[str, Values]) -> Offer:
    index, allowed, query = statements.index, statements.in_sight, searched.ask.query
    if query.empty or not allowed.any():
        return [], {}
    [matched] = match([(index, allowed)], query)
    field = np.vecdot(index.readings.fields, searched.ask.reading.fields[0])
    closeness, timely = matched.cosine + 0.5 * field, in_periods(query, index.at, 0)
    kind_asked_for = _kind_asked_for(index.kinds, closeness, allowed)
    slots = shortlist(statements, searched, closeness, (matched.bm25, timely * (closeness + 2)), kind_asked_for)
    rows, told = [index.rows[slot] for slot in slots], index.readings[slots]
    exact = matched.shares * [keyword in query.exact for keyword in query.keywords]
    places = {hit.row.id: at for at, hit in enumerate(searched.hits)}
    sources = np.array([places.get(row.lookup, -1) for row in rows], np.intp)
    lengths = (index.end[slots] - index.start[slots]).tolist()
    candidates = [
        Candidate("statement", row, chars, slot, searched.hits[source] if source >= 0 else None)
        for row, chars, slot, source in zip(rows, lengths, slots.tolist(), sources.tolist(), strict=True)
    ]
    return candidates, {
        "statement": 1.0,
        "cosine": matched.cosine[slots],
        "cosine z": np.clip(matched.meaning[slots], -3, 8),
        "keywords": matched.share_of(matched.held[slots]),
        "identifiers": matched.share_of(matched.held[slots], exact / exact.sum()) if exact.any() else 0.0,
        "in period": timely[slots],
        "field": field[slots],
        "closer ones": np.log1p((closeness[slots] > closeness[slots, None] + 1e-4).sum(axis=1)),
        "like the closest": _likeness_to_closest(index.vectors(slots), closeness[slots]),
        "field like the closest": _likeness_to_closest(told.fields, closeness[slots]),
        "kind like the closest": _likeness_to_closest(told.values[:, : len(STATEMENT_KINDS)], closeness[slots]),
        "kind asked for": kind_asked_for[slots],
        "field like the rest": np.vecdot(told.fields, told.fields.mean(axis=0)),
        "behind the closest": closeness[slots].max() - closeness[slots],
        "withdrawn": list(map(statements.chance_withdrawn, slots.tolist())),
        "withdraws": index.withdraws[slots],
        "statement count": np.log(np.count_nonzero(allowed)),
        **{name: told.of(name) for name in (*STATEMENT_KINDS, "ask", "change", "foreign")},
        "log told": np.log(told.of(*STATEMENT_KINDS) + 0.01),
        **_of_rows(rows),
        # The last value stands for a source that search did not find.
        **{name: np.append(values, 0)[sources] for name, values in of_search.items()},
    }


def _hits(statements: Statements, hits: Sequence[Ranked], of_search: dict[str, Values], query: Query) -> Offer:
    """Offers what search found, except a row that is all one statement, which stands for it."""
    index = statements.index
    own = [[slot for slot in index.slots_from(hit.row.id) if statements.in_sight[slot]] for hit in hits]
    kept = [at for at, slots in enumerate(own) if not (slots and index.statements[slots[0]].whole)]
    searched = {name: values[kept] for name, values in of_search.items()}
    hits, rows = [hits[at] for at in kept], [hits[at].row for at in kept]
    told = [max(index.telling[own[at]]) if own[at] else 0.0 for at in kept]
    terms, keywords = [row.terms.split() for row in rows], set(query.keywords)
    return [Candidate("search", hit.row, _passage_chars(hit), ranked=hit) for hit in hits], {
        **_of_evidence(hits),
        **_of_rows(rows),
        **searched,
        "holds a statement": told,
        "answers nothing": [row.has(Label.ANSWER) and row.traits & traits.NON_ANSWER > 0 for row in rows],
        "answers the same question": ["answers_same_question" in hit.why for hit in hits],
        "keywords held": np.log1p(np.minimum(list(map(len, terms)), 10)),
        "adds nothing": [_share_among(set(each), keywords) for each in terms],
        "passage": [row.has_several_passages for row in rows],
        "shared": [is_shared(row.owner) for row in rows],
    }


def _runs(runs: Sequence[Ranked]) -> Offer:
    return [Candidate("run", run.row, _RUN_CHARS, ranked=run) for run in runs], {"run": 1.0, **_of_evidence(runs)}


def _last_turns(rows: Sequence[Row]) -> Offer:
    candidates = [Candidate("last conversation", row, _cut(row, 0)) for row in rows]
    return candidates, {"last conversation": 1.0, "closer ones": np.log1p(np.arange(len(rows))), **_of_rows(rows)}


def _beliefs(hits: Sequence[Ranked]) -> Values:
    """Returns the log of each hit's share of search's belief, taking the sum of its signals as a log-likelihood."""
    totals = np.array([sum(hit.why.values()) for hit in hits])
    beliefs: Values = totals - np.logaddexp.reduce(totals)
    return beliefs


def _of_search(hits: Sequence[Ranked]) -> dict[str, Values]:
    """Returns what search makes of each row in its conversation, which a statement inherits from its source."""
    evidence = _evidence(hits)
    return {
        "search belief": np.maximum(_beliefs(hits) + _LEAST_LOG_SHARE, 0),
        "search place": 1 / np.sqrt(1 + np.arange(len(hits))),
        "search relevance": np.array([hit.relevance for hit in hits]),
        "speaker named": np.array(["speaker_named" in hit.why for hit in hits]),
        **{name: evidence[name] for name in ("cosine before", "keywords with previous")},
    }


def _of_evidence(hits: Sequence[Ranked]) -> dict[str, Values]:
    evidence = _evidence(hits)
    return {name: evidence[name] for name in ("cosine", "keywords", "identifiers", "in period")}


def _evidence(hits: Sequence[Ranked]) -> dict[str, Values]:
    return dict(zip(EVIDENCE, np.reshape([hit.evidence for hit in hits], (-1, len(EVIDENCE))).T, strict=True))


def _of_rows(rows: Sequence[Row]) -> dict[str, Any]:
    labelled = np.reshape([_labels_among(row.labels) for row in rows], (-1, len(_LABELS)))
    bits = np.array([row.traits for row in rows], np.int64)
    return {
        **dict(zip(_LABELS, labelled.T, strict=True)),
        **{name: bits & trait > 0 for name, trait in _TRAITS.items()},
    }


@lru_cache(256)
def _labels_among(labels: str) -> list[bool]:
    """Tells which of `_LABELS` a row has. Most rows have one of a few sets."""
    return [label in labels.split() for label in _LABELS.values()]


def _kind_asked_for(kinds: Values, closeness: Values, allowed: Mask) -> Values:
    """Measures how much closer to the request than the rest are the statements of each one's kind, on the whole.

    "What is on my list?" is near no one errand, but is nearer to plans than to tastes.
    """
    weights, above = np.square(kinds.T, order="C"), (closeness - closeness[allowed].mean()) * allowed
    of_kind = np.vecdot(weights, above) / (np.vecdot(weights, allowed.astype(np.float32)) + _FEEDBACK_FROM)
    asked: Values = np.einsum("ij,j->i", kinds, of_kind)
    return asked


def _likeness_to_closest(vectors: Values, closeness: Values) -> Values:
    """Measures how like each statement is to the closest few others, which name what the request leaves unsaid."""
    closest: Slots = np.argsort(-closeness, kind="stable")[:_FEEDBACK_FROM]
    likeness = np.vecdot(vectors[:, None], vectors[closest])
    likeness[closest, np.arange(len(closest))] = 0
    mean: Values = likeness.sum(axis=1) / _FEEDBACK_FROM
    return mean


def _share_among(terms: set[str], keywords: set[str]) -> float:
    """Measures how much of a row is only the request's own words, as an earlier asking of it is."""
    return len(terms & keywords) / max(len(terms), 1)


def _passage_chars(hit: Ranked) -> int:
    return _cut(hit.row, hit.passage)


def _cut(row: Row, passage: int) -> int:
    start, end = row.passage_span(passage)
    return end - start
