"""Where candidates come from: statements, search, past runs and the last conversation."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from retentive.context.recall.request import Ask
from retentive.context.recall.statements import Statements
from retentive.data.searching import filter_for, without_retired
from retentive.data.space import Space, thread_key
from retentive.data.statements.entries import LASTING
from retentive.data.threads.entries import Node, ThreadHead, is_sub_thread
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.similar import ranked_traces
from retentive.search.columns import highest
from retentive.search.index import Slots
from retentive.search.ranking.matching import Values
from retentive.search.ranking.ranker import Ranked
from retentive.search.ranking.weights import DEFAULT
from retentive.storage.filters import Filter
from retentive.storage.labels import Label
from retentive.storage.rows import Row

_IN_A_BLOCK = {"same_question": -1.0}
"""The model has the request already, so an earlier asking of it gives way to its answer."""
_HITS, _MOST_HITS, _TOKENS_PER_HIT = 50, 200, 25
_RUNS, _LAST_TURNS = 6, 8
_AT_ALL_ALIKE = 0.1
"""Search returns the nearest runs however far they are. One with less relevance is no similar task."""
_CLOSEST, _OTHERS = 90, 25
_MAY_BE = 0.1
"""How likely a request must be of a kind, for a source that only serves that kind to be worth the look."""


class Candidate(NamedTuple):
    """Something that a request may need. Nothing of it is decoded unless it is shown."""

    source: Literal["statement", "search", "run", "last conversation"]
    row: Row
    chars: int
    slot: int = 0
    """A statement's place in the index."""
    ranked: Ranked | None = None
    """What search made of the row, or of a statement's source."""


class Searched(NamedTuple):
    """What the sources other than statements found for one ask."""

    ask: Ask
    hits: list[Ranked]
    runs: list[Ranked]
    last_turns: list[Row]
    """The end of the last conversation, the latest first."""


def visible(space: Space, hidden: Collection[str] = ()) -> Filter:
    """Returns the filter for the rows that recall may show."""
    return replace(without_retired(filter_for(space)), hidden=hidden)


def search_sources(
    space: Space, ask: Ask, in_view: Collection[str], max_tokens: int, *, runs: bool, thread_in_view: str | None = None
) -> Searched:
    """Asks every source but the statements. No partition may be held, since a reranker can be slow."""
    with space.read() as partition:
        # A fact that is in view still competes, or the next best would pass for the answer.
        hidden = {id for id in in_view if not ((row := partition.peek(id)) and row.has(Label.FACT))}
    told = thread_key(thread_in_view) or None
    searcher, wanted = space.engine.searcher, replace(visible(space, hidden), thread_in_view=told)
    count = min(max(_HITS, max_tokens // _TOKENS_PER_HIT), _MOST_HITS)
    is_whole = ask.origin == "whole"
    resumes = is_whole and not ask.query.periods and ask.chance("resume") >= _MAY_BE
    past_runs = ranked_traces(space, ask.query, _RUNS, (Label.INSTRUCTIVE,), told) if runs and is_whole else []
    return Searched(
        ask,
        searcher.ranked(
            space.readable, ask.query, wanted, count, {**DEFAULT, **_IN_A_BLOCK} | searcher.changed_weights
        ),
        [run for run in past_runs if run.relevance >= _AT_ALL_ALIKE],
        _last_conversation(space, wanted) if resumes else [],
    )


def shortlist(
    statements: Statements, searched: Searched, closeness: Values, others: Iterable[Values], of_kind: Values
) -> Slots:
    """Returns the statements that are worth scoring, oldest first. Arrays have a value for each slot."""
    index, ask = statements.index, searched.ask
    slots = index.in_order(statements.in_sight)[::-1]  # so that a tie goes to the later one

    def best(values: Values, count: int) -> Slots:
        positive = slots[values[slots] > 0]
        return positive[highest(values[positive], count)]

    chosen = [best(closeness + 2, _CLOSEST), *(best(values, _OTHERS) for values in others)]
    if ask.chance("list") >= _MAY_BE:
        chosen.append(best(of_kind, _CLOSEST))
    if ask.chance("self") >= _MAY_BE:
        chosen.append(best(index.having(LASTING) + index.readings.of("who", "health", "fact"), _CLOSEST))
    of_hits = [slot for hit in searched.hits for slot in index.slots_from(hit.row.id)]
    listed = np.zeros(len(closeness), bool)
    listed[np.concatenate([*chosen, np.array(of_hits, np.intp)])] = True
    return index.in_order(listed & statements.in_sight)


def _last_conversation(space: Space, wanted: Filter) -> list[Row]:
    """Returns the end of the thread that was last spoken in, unless the current one has a past of its own."""
    with space.read() as partition:
        current = MessageTree.of(partition, space.thread or "")
        if any(current.message(id).role == "assistant" for id in reversed(current.branch)):
            return []
        every = map(ThreadHead.of, partition.of_type(ThreadHead.TYPE))
        heads = (head for head in every if head.is_in_sight(space))
        others = [head for head in heads if head.thread != space.thread and not is_sub_thread(head.thread)]
        tips = partition.get_many([head.tip for head in others])
        if (last := max(tips, key=lambda row: (row.at, row.seq), default=None)) is None:
            return []
        tree = MessageTree.of(partition, Node.of(last).thread)
        rows = partition.get_many([tree.source(id).id for id in tree.branch[-_LAST_TURNS:]])
    return [row for row in reversed(rows) if row.cuts and wanted.admits(row)]
