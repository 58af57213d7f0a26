"""Choosing what goes into a context. `context()`, every adapter and the memory tools all choose here."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

from retentive.context.recall.budget import NO_ROOM, Budget
from retentive.context.recall.needs import MOST_STATEMENTS, catch_up, in_turns, needed_statements
from retentive.context.recall.quoting import CORRECTION, Item, Quotes
from retentive.context.recall.relevance import Judged, judged_hits
from retentive.context.recall.render import line_for
from retentive.context.recall.request import Request, read_request
from retentive.context.tokens import FEW_CHARS_PER_TOKEN
from retentive.data.searching import filter_for, without_retired
from retentive.data.space import Space
from retentive.data.threads.entries import Node, RecalledLine, ThreadHead, is_sub_thread
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.accounts import accounts
from retentive.search.corrections import repeats
from retentive.search.query import Query
from retentive.search.ranking.ranker import RELEVANT, Ranked
from retentive.search.searcher import to_hit, unranked, whole_hit
from retentive.storage.filters import Filter
from retentive.storage.labels import Label
from retentive.storage.rows import Row
from retentive.storage.store import one_call
from retentive.telemetry import Operation, operation
from retentive.types import Context, Hit, Message
from retentive.types.limits import checked_count
from retentive.types.text import clip
from retentive.types.times import When

PROFILE_TOKENS = 250
_PROFILE_SHARE, _RECENT_SHARE, _TASKS_SHARE, _RESUMING_SHARE = 0.3, 0.35, 0.35, 0.8
_RECENT_MESSAGES, _RECENT_CHARS = 12, 800
_SMALLEST_LINE = 12
_MOST_MISSES = 4
"""Once this many statements have been too long for what is left of the budget, the rest are not tried."""
_LEADING_HITS, _MOST_FIRST = 3, 8


@one_call()
def build_context(
    space: Space,
    query: str,
    thread: str | None,
    max_tokens: int,
    *,
    include_reasoning: bool = True,
    profile_tokens: int = PROFILE_TOKENS,
    now: When | None = None,
) -> Context:
    """Returns what a model should know to answer `query`, with the thread's latest turns if there is a thread."""
    with operation("recall") as recalling:
        space = space.bind(thread=thread)
        builder = ContextBuilder(space, checked_count(max_tokens, "max_tokens"))
        request = read_request(space, query, latest_exchange(space, query), now)
        checked_count(profile_tokens, "profile_tokens", 0)
        context = builder.build(
            request, recent=True, include_reasoning=include_reasoning, profile_tokens=profile_tokens
        )[0]
        describe_recall(recalling, space, query, context)
    return context


def describe_recall(recalling: Operation, space: Space, query: str, context: Context) -> None:
    """Records for telemetry what was asked, and how much was recalled."""
    recalling.query(lambda: space.store.sanitizer.text(query))
    recalling.records(len(context.items))
    recalling.tokens(context.tokens)


def build_profile(space: Space, max_tokens: int) -> Context:
    """Returns what stands about the user, whatever they ask."""
    return ContextBuilder(space, checked_count(max_tokens, "max_tokens")).profile()


def latest_exchange(space: Space, request: str) -> list[Message]:
    """Returns the last few messages of the current thread, without the request itself if it is stored already."""
    if space.thread is None:
        return []
    with space.read() as partition:
        tree = MessageTree.of(partition, space.thread)
        messages = [tree.message(id) for id in tree.branch[-_RECENT_MESSAGES:]]
    return messages[:-1] if messages and (messages[-1].role, messages[-1].text) == ("user", request) else messages


class ContextBuilder:
    """Fills one context, within a token budget."""

    def __init__(self, space: Space, max_tokens: int, in_view: Collection[str] = ()) -> None:
        """`in_view` holds the ids of what the model can already see, or must not be shown."""
        self._space, self._max_tokens = space, max_tokens
        self._budget = Budget(max_tokens, space.settings.count_tokens)
        self._shown = set(in_view)
        """The rows and statements that are not to be offered again."""
        self._texts: set[str] = set()
        catch_up(space, in_view)

    def build(
        self, request: Request, *, recent: bool, include_reasoning: bool, profile_tokens: int
    ) -> tuple[Context, list[RecalledLine]]:
        """Returns the context and its lines. With `recent`, it includes the thread's latest turns."""
        self._add_standing()
        if recent and self._space.thread:
            self._add_latest_turns(self._space.thread, "recent", _RECENT_SHARE)
        if request.about_the_user:
            self._add_profile(self._max_tokens, everything=True)
            return self._budget.close()
        self._add_profile(min(profile_tokens, int(self._max_tokens * _PROFILE_SHARE)))
        if request.resumes and (thread := self._last_other_thread()):
            self._add_latest_turns(thread, "the last conversation", _RESUMING_SHARE)
        elif request.asks:
            if include_reasoning:
                self._add_tasks(request.asks[0])
            self._add_relevant(request)
        return self._budget.close()

    def profile(self) -> Context:
        self._add_profile(self._max_tokens)
        return self._budget.close()[0]

    @contextmanager
    def _quotes(self) -> Iterator[Quotes]:
        with self._space.read() as partition:
            yield Quotes(self._space, partition, self._shown)

    def _add_standing(self) -> None:
        visible, now = self._visible(), time.time()
        rows = []
        for owner in self._space.readable:
            with self._space.read(owner) as partition:
                rows += [row for row in partition.always() if row.due > now and visible.admits(row)]
        persona = Label.kind("persona")
        rows.sort(key=lambda row: (not row.has(persona), len(row.body)))
        for row in rows:
            hit = whole_hit(row)._with(reason="persona" if row.has(persona) else "pinned", score=1.0)
            if not self._keep([self._item(hit)]):  # the start of it is better than nothing
                chars = (self._budget.left - 2 * _SMALLEST_LINE) * FEW_CHARS_PER_TOKEN // 2
                self._keep([self._item(_shortened(hit, chars))])
        pinned = [unranked(row) for row in rows if not row.has(persona)]
        for later in self._space.engine.searcher.corrections(self._space.owner, pinned, visible).values():
            for item in self._corrections(later):
                self._keep([item])

    def _add_profile(self, allowance: int, *, everything: bool = False) -> None:
        with self._quotes() as quotes:
            # What is in view already keeps its place in the profile, or each turn would bring the next best.
            unseen, whole = quotes, Quotes(self._space, quotes.partition, ())
            priced: set[str] = set()
            misses = 0
            for slot in islice(quotes.profile(everything=everything), MOST_STATEMENTS):
                if allowance < 2 * _SMALLEST_LINE or misses == _MOST_MISSES:
                    break
                group = [item for item in whole.quote(slot, "profile", 1.0) if _key(item) not in priced]
                if (cost := self._budget.price(group)) > allowance:
                    misses += 1
                    continue
                allowance -= cost
                priced.update(map(_key, group))
                self._keep(unseen.quote(slot, "profile", 1.0))

    def _add_latest_turns(self, thread: str, reason: str, share: float) -> None:
        with self._space.read() as partition:
            tree = MessageTree.of(partition, thread)
            rows = [partition.get(tree.source(id).id) for id in tree.branch[-_RECENT_MESSAGES:]]
            self._shown.update(tree.abandoned())
        allowance, visible = int(self._max_tokens * share), self._visible()
        for order, row in reversed(list(enumerate(rows))):
            if row and row.cuts and (reason == "recent" or visible.admits(row)):
                hit = _shortened(whole_hit(row)._with(reason=reason), min(_RECENT_CHARS, allowance * 2))
                line = replace(self._item(hit)[1], order=(order,))
                if not hit.text or not (spent := self._budget.offer([(hit, line)], allowance)):
                    break
                self._shown.add(row.id)
                allowance -= spent

    def _last_other_thread(self) -> str | None:
        """Returns the thread that was last spoken in, unless the current one has a past of its own to resume."""
        if any(message.role == "assistant" for message in latest_exchange(self._space, "")):
            return None
        with self._space.read() as partition:
            every = map(ThreadHead.of, partition.of_type(ThreadHead.TYPE))
            heads = (head for head in every if head.project in (None, self._space.project))
            others = [head for head in heads if head.thread != self._space.thread and not is_sub_thread(head.thread)]
            tips = partition.get_many([head.tip for head in others])
        last = max(tips, key=lambda row: (row.at, row.seq), default=None)
        return last and Node.of(last).thread

    def _add_tasks(self, query: Query) -> None:
        allowance = int(self._max_tokens * _TASKS_SHARE)
        for account in accounts(self._space, query, self._shown):
            allowance -= self._budget.offer([self._item(account._with(reason="similar task"))], allowance)

    def _add_relevant(self, request: Request) -> None:
        """Adds facts and the surest hits, then the user's own statements, then the rest of what search found."""
        # A fact that is in view still sets the standard, or the next best would pass for the answer.
        with self._space.read() as partition:
            facts = {id for id in self._shown if (row := partition.peek(id)) and row.has(Label.FACT)}
        wanted, count = replace(self._visible(), hidden=self._shown - facts), min(15 + self._max_tokens // 25, 200)
        queries = [*request.asks, *filter(None, [request.pasted])]
        by_ask = [judged_hits(self._space, request, query, wanted, count) for query in queries]
        judged = list({each.hit.ref: each for each in reversed(in_turns(by_ask)) if each.objection}.values())
        for each in reversed(judged):
            self._budget.drop(each.hit, str(each.objection))
        kept = in_turns([[each for each in hits if not (each.objection or each.hit.ref in facts)] for hits in by_ask])
        later = self._space.engine.searcher.corrections(
            self._space.owner, [each.ranked for each in kept], self._visible()
        )
        of_others = any("speaker_named" in each.ranked.why for each in kept[:_LEADING_HITS])
        leading = _LEADING_HITS * len(queries) if request.wants_one_answer else 0
        first = [each for at, each in enumerate(kept) if at < leading or of_others or not each.ranked.row.is_message]
        with self._quotes() as quotes:
            shown = self._add_hits(quotes, first[: None if of_others else _MOST_FIRST], later, [])
            if not of_others:  # a question about one of a group's speakers is served by their messages
                self._add_statements(quotes, request)
            self._add_hits(quotes, kept, later, shown)

    def _add_hits(
        self, quotes: Quotes, hits: Sequence[Judged], later: Mapping[str, list[Row]], shown: list[Ranked]
    ) -> list[Ranked]:
        for ranked, hit, _ in hits:
            if hit.ref in self._budget.refs or not self._space.may_show(hit):
                continue
            if self._budget.left < _SMALLEST_LINE:
                self._budget.drop(hit, NO_ROOM)
            elif _gist(hit) in self._texts or any(repeats(ranked, other) for other in shown):
                self._budget.drop(hit, "repeats another item")
            else:  # it is shown with what may correct it, or not at all
                withdrawals = (
                    []
                    if ranked.row.label_after(Label.SPEAKER) and quotes.in_a_group
                    else quotes.withdrawals_of(hit.ref)
                )
                quoted = {each.ref for each, _ in withdrawals}
                others = self._corrections([row for row in later.get(hit.ref, ()) if row.id not in quoted])
                if self._keep([self._item(hit._with(reason="relevant")), *withdrawals, *others]):
                    shown.append(ranked)
        return shown

    def _add_statements(self, quotes: Quotes, request: Request) -> None:
        misses = 0
        for slot, bearing in needed_statements(quotes, request):
            if self._budget.left < _SMALLEST_LINE or (
                misses >= _MOST_MISSES and self._budget.left < 4 * _SMALLEST_LINE
            ):
                break
            group = quotes.quote(slot, "relevant", bearing, brief=request.gathers)
            if group and _gist(group[0][0], dated=request.gathers) not in self._texts:
                misses += not self._keep(group)

    def _visible(self) -> Filter:
        return replace(without_retired(filter_for(self._space)), hidden=set(self._shown))

    def _corrections(self, rows: list[Row]) -> list[Item]:
        hits = (to_hit(unranked(row)) for row in rows if row.id not in self._budget.refs)
        return [self._item(hit._with(reason=CORRECTION, score=RELEVANT)) for hit in hits]

    def _item(self, hit: Hit) -> Item:
        return hit, line_for(hit, self._space.settings.timezone)

    def _keep(self, group: Sequence[Item]) -> bool:
        group = list({_key(item): item for item in group}.values())
        if kept := bool(group and group[0][0].text and self._budget.offer(group)):
            self._shown.update(map(_key, group))
            self._texts.update(_gist(hit, dated=dated) for hit, _ in group for dated in (False, True))
        return kept


def _key(item: Item) -> str:
    return item[1].quotes or item[1].ref


def _gist(hit: Hit, *, dated: bool = False) -> str:
    """Returns what two items share if one repeats the other. The same purchase on two days is two purchases."""
    return " ".join(f"{hit.at if dated else ''} {hit.name} {hit.title} {hit.text}".casefold().split())


def _shortened(hit: Hit, chars: int) -> Hit:
    return hit if len(hit.text) <= chars else hit._with(text=clip(hit.text, chars) if chars > 20 else "")
