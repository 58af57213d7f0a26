"""Choosing what goes into a context: what is always shown, the latest turns, then the rest by relevance."""

import time
from collections.abc import Collection
from dataclasses import replace
from math import log

from retentive.context.recall import render as layout
from retentive.context.recall.budget import NO_ROOM, Budget
from retentive.context.tokens import FEW_CHARS_PER_TOKEN
from retentive.data.searching import filter_for, query_for
from retentive.data.space import Space
from retentive.data.threads.entries import Node, RecalledLine
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.accounts import accounts
from retentive.data.traces.entries import TraceCall
from retentive.search.corrections import repeats
from retentive.search.query import Query
from retentive.search.ranking.ranker import RELEVANT, Ranked, is_relevant
from retentive.search.searcher import to_hit, unranked, whole_hit
from retentive.storage.filters import Filter
from retentive.storage.labels import Label
from retentive.storage.rows import Row
from retentive.types import Context, Hit
from retentive.types.limits import checked_count
from retentive.types.text import clip
from retentive.types.times import When

_RECENT_SHARE, _TASKS_SHARE = 0.35, 0.35
_RECENT_MESSAGES, _RECENT_CHARS = 12, 800
_SMALLEST_LINE = 12
_LINE_OVERHEAD_CHARS = 60
_MOST_BARE_CALLS = 3
"""Calls that only a trace holds are much alike, and Similar Past Tasks tells of them more briefly."""


def build_context(
    space: Space,
    query: str,
    thread: str | None,
    max_tokens: int,
    *,
    include_reasoning: bool = True,
    now: When | None = None,
) -> Context:
    """Returns what a model should know to answer `query`, with the thread's latest turns if there is a thread."""
    space = space.bind(thread=thread)
    builder = ContextBuilder(space, query_for(space, query, now), checked_count(max_tokens, "max_tokens"))
    return builder.build(recent=True, include_reasoning=include_reasoning)[0]


class ContextBuilder:
    """A builder of the context for one query, within a token budget."""

    def __init__(self, space: Space, query: Query, max_tokens: int, in_view: Collection[str] = ()) -> None:
        """Starts an empty context. `in_view` holds the ids of what the model can already see, or must not be shown."""
        self._space, self._query, self._max_tokens, self._in_view = space, query, max_tokens, in_view
        self._budget = Budget(max_tokens, space.settings.count_tokens)
        self._texts: set[str] = set()

    def build(self, *, recent: bool, include_reasoning: bool) -> tuple[Context, list[RecalledLine]]:
        """Returns the context and its lines. With `recent`, it includes the thread's latest turns."""
        self._add_standing()
        if recent and self._space.thread:
            self._add_recent(self._space.thread)
        if not self._query.small_talk:
            if include_reasoning:
                self._add_tasks()
            self._add_relevant()
        return self._budget.close()

    def _add_standing(self) -> None:
        visible, now = self._visible(), time.time()
        rows = []
        for owner in self._space.readable:
            with self._space.read(owner) as partition:
                rows += [row for row in partition.always() if row.due > now and visible.admits(row)]
        rows.sort(key=lambda row: (not row.has(Label.kind("persona")), len(row.body)))
        for row in rows:
            hit = replace(whole_hit(row), reason="persona" if row.has(Label.kind("persona")) else "pinned", score=1.0)
            if not self._keep(hit):  # the start of it is better than nothing
                self._keep(_shortened(hit, (self._budget.left - 2 * _SMALLEST_LINE) * FEW_CHARS_PER_TOKEN // 2))
        pinned = [unranked(row) for row in rows if not row.has(Label.kind("persona"))]
        for later in self._space.engine.searcher.corrections(self._space.owner, pinned, visible).values():
            for hit in self._unseen(later):
                self._keep(hit)

    def _add_recent(self, thread: str) -> None:
        with self._space.read() as partition:
            tree = MessageTree.of(partition, thread)
            rows = [partition.get(tree.source(id).id) for id in tree.branch[-_RECENT_MESSAGES:]]
            self._in_view = {*self._in_view, *tree.abandoned()}
        allowance = int(self._max_tokens * _RECENT_SHARE)
        for order, row in reversed(list(enumerate(rows))):
            if row and Node.of(row).document():
                hit = _shortened(replace(whole_hit(row), reason="recent"), min(_RECENT_CHARS, allowance * 2))
                line = replace(layout.line_for(hit, self._space.settings.timezone), order=(order,))
                if not hit.text or not (spent := self._budget.offer([(hit, line)], allowance)):
                    break
                allowance -= spent

    def _add_tasks(self) -> None:
        allowance = int(self._max_tokens * _TASKS_SHARE)
        for account in accounts(self._space, self._query, self._in_view):
            hit = replace(account, reason="similar task")
            allowance -= self._budget.offer([(hit, layout.line_for(hit, self._space.settings.timezone))], allowance)

    def _add_relevant(self) -> None:
        searcher, wanted = self._space.engine.searcher, self._visible()
        found = searcher.ranked(self._space.readable, self._query, wanted, min(15 + self._max_tokens // 25, 200))
        relevant = {ranked.row.id: ranked for ranked in found if is_relevant(ranked, found[0])}
        corrections = searcher.corrections(self._space.owner, list(relevant.values()), wanted)
        shown: list[Ranked] = []
        for ranked, hit in sorted(zip(found, map(to_hit, found), strict=True), key=_worth, reverse=True):
            if hit.ref in self._budget.refs:
                continue
            if ranked.row.id not in relevant:
                self._budget.drop(hit, "not relevant enough")
            elif self._budget.left < _SMALLEST_LINE:
                self._budget.drop(hit, NO_ROOM)
            elif (
                ranked.row.type == TraceCall.TYPE
                and sum(each.row.type == TraceCall.TYPE for each in shown) >= _MOST_BARE_CALLS
            ):
                self._budget.drop(hit, "enough tool calls are shown")
            elif _gist(hit) in self._texts or any(repeats(ranked, other) for other in shown):
                self._budget.drop(hit, "repeats another item")
            # A statement is shown with what may correct it, or not at all.
            elif self._keep(hit._with(reason="relevant"), *self._unseen(corrections.get(hit.ref, []))):
                shown.append(ranked)

    def _visible(self) -> Filter:
        return replace(
            filter_for(
                self._space,
            ),
            hidden={*self._in_view, *self._budget.refs},
        )

    def _unseen(self, corrections: list[Row]) -> list[Hit]:
        rows = [row for row in corrections if row.id not in self._budget.refs]
        return [to_hit(unranked(row))._with(reason="may correct an earlier item", score=RELEVANT) for row in rows]

    def _keep(self, *hits: Hit) -> bool:
        group = [(hit, layout.line_for(hit, self._space.settings.timezone)) for hit in hits]
        if kept := bool(hits[0].text and self._budget.offer(group)):
            self._texts.update(map(_gist, hits))
        return kept


def _worth(found: tuple[Ranked, Hit]) -> float:
    """Returns the log of a hit's likelihood per token, taking the ranker's sum as a log-likelihood."""
    ranked, hit = found
    return sum(ranked.why.values()) - log(len(hit.text) + _LINE_OVERHEAD_CHARS)


def _gist(hit: Hit) -> str:
    return " ".join(f"{hit.name} {hit.title} {hit.text}".casefold().split())


def _shortened(hit: Hit, chars: int) -> Hit:
    return hit if len(hit.text) <= chars else replace(hit, text=clip(hit.text, chars) if chars > 20 else "")
