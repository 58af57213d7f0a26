"""Filling a context. Whatever may have been withdrawn goes in with what withdrew it, or not at all."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from retentive.context.recall.budget import Budget
from retentive.context.recall.profile import LIKELY_WITHDRAWN, profile_statements
from retentive.context.recall.quoting import Item, shortened, statement_hit, statement_item
from retentive.context.recall.repeats import repeats
from retentive.context.recall.request import RECENT_MESSAGES
from retentive.context.recall.sources import visible
from retentive.context.recall.statements import Statements
from retentive.context.tokens import FEW_CHARS_PER_TOKEN
from retentive.data.space import DEFAULT_USER, Space
from retentive.data.threads.tree import MessageTree
from retentive.search.language.sentences import Span, without_sentences
from retentive.search.searcher import whole_hit
from retentive.storage.labels import Label
from retentive.storage.rows import Row
from retentive.types import Hit
from retentive.types.hit import Reason

SMALLEST_LINE = 12
TURN_CHARS = 800
_EVERYTHING = (0, 2**31)


class Block:
    """A context that is being filled. Use it only while the partition is being read."""

    def __init__(self, space: Space, statements: Statements, max_tokens: int, in_view: Collection[str] = ()) -> None:
        """`in_view` holds the ids of the rows and statements that the model can already see."""
        self.space, self.statements = space, statements
        self.budget = Budget(max_tokens, space.settings.count_tokens)
        self._index, self._timezone = statements.index, space.settings.timezone
        self._in_view, self._shown = in_view, set(in_view)
        self._spans: dict[str, Span] = {}
        """What is shown of each row that search found."""
        self._rows: list[Row] = []
        """The statements and rows that have been added, which another must not repeat."""
        self.profile_texts: set[str] = set()
        """What the profile says, which a message or a past run's task need not quote again."""

    def add_standing(self) -> None:
        """Adds the persona and the pinned memories."""
        wanted, now = visible(self.space, self._in_view), time.time()
        rows = []
        for owner in self.space.readable:
            with self.space.read(owner) as partition:
                rows += [row for row in partition.always() if row.due > now and wanted.admits(row)]
        persona = Label.kind("persona")
        hits = [(whole_hit(row)._with(score=1.0), row) for row in rows]
        for hit, row in sorted(hits, key=lambda each: (not each[1].has(persona), len(each[0].text), each[0].text)):
            hit = hit._with(reason=Reason.PERSONA if row.has(persona) else Reason.PINNED)
            chars = (self.budget.left - 2 * SMALLEST_LINE) * FEW_CHARS_PER_TOKEN // 2
            # The start of it is better than nothing.
            if self._keep([Item.of(hit, self._timezone)]) or self._keep(
                [Item.of(shortened(hit, chars), self._timezone)]
            ):
                self._spans[row.id] = _EVERYTHING
                self._rows.append(row)
        # The application chose these, so they stay even if there is no room for what may correct them.
        for item in self._withdrawals([slot for row in rows for slot in self._index.slots_from(row.id)], 1.0):
            self._keep([item])

    def add_recent_turns(self, thread: str, allowance: int) -> None:
        """Adds as many of a thread's latest messages as `allowance` tokens hold."""
        partition = self.statements.partition
        tree = MessageTree.of(partition, thread)
        rows = [partition.get(tree.source(id).id) for id in tree.branch[-RECENT_MESSAGES:]]
        for order, row in reversed(list(enumerate(rows))):
            if row and row.cuts:
                hit = shortened(whole_hit(row)._with(reason=Reason.RECENT), min(TURN_CHARS, allowance * 2))
                item = Item(hit, replace(Item.of(hit, self._timezone).line, order=(order,)))
                if not (spent := self._keep([item], allowance)):
                    break
                allowance -= spent

    def add_profile(self, allowance: int) -> None:
        """Adds the statements of the profile that `allowance` tokens hold."""
        among, counted = self.statements.in_any_project, set[str]()
        chosen = list(profile_statements(self.statements, self.space.user or DEFAULT_USER))
        self.statements.partition.fetch([self._index.rows[slot].lookup for slot, _ in chosen])
        for slot, score in chosen:
            if allowance < 2 * SMALLEST_LINE:
                break
            is_pinned = slot in self.statements.pinned
            slots = [slot, *self.statements.withdrawals([slot], among, LIKELY_WITHDRAWN)]
            items = {
                each: item
                for each in slots
                if (item := self._quote(each, Reason.PROFILE, score, brief=each == slot and not is_pinned))
            }
            # What is in view already keeps its place, or each turn would bring the next best.
            if (
                cost := sum(self.budget.price(item) for item in items.values() if item.key not in counted)
            ) <= allowance:
                allowance -= cost
                counted.update(item.key for item in items.values())
                self._keep([item for each, item in items.items() if not self.shows(each)])
                self._rows += (self._index.rows[each] for each in items)
                self.profile_texts.update(item.hit.text for item in items.values())

    def add_statement(self, slot: int, score: float, why: dict[str, float], *, brief: bool) -> Reason | None:
        """Adds a statement, or returns why not. If `brief`, it is cut down to its gist."""
        row = self._index.rows[slot]
        if self.shows(slot):
            self._keep(self._withdrawals([slot], score))  # the profile shows it without its doubtful withdrawals
            return Reason.SHOWN_ALREADY
        # "Not vegan" has the very keywords of what it takes back.
        takes_back = self._index.withdraws[slot] >= LIKELY_WITHDRAWN
        if not takes_back and self._repeats(row):
            return Reason.REPEAT
        if (item := self._quote(slot, Reason.RELEVANT, score, brief=brief, why=why)) is None:
            return Reason.NO_ROOM
        if not self._keep([item, *self._withdrawals([slot], score)]):
            # Its doubtful withdrawals may give way, if a likely one still shows that it does not stand.
            likely = self._withdrawals([slot], score, LIKELY_WITHDRAWN)
            if not (likely and self._keep([item, *likely])):
                return Reason.NO_ROOM
        self._rows.append(row)
        return None

    def add_row(self, row: Row, hit: Hit, span: Span = _EVERYTHING) -> Reason | None:
        """Adds a hit that shows this span of a row, or returns why not."""
        own = self._index.slots_from(row.id)
        if row.id in self._shown or any(self._index.statements[slot].whole and self.shows(slot) for slot in own):
            return Reason.SHOWN_ALREADY
        if self._repeats(row):
            return Reason.REPEAT
        hit = hit._with(text=without_sentences(hit.text, self.profile_texts))
        if not self._keep([Item.of(hit, self._timezone), *self.withdrawals_of_row(row, hit.score, span)]):
            return Reason.NO_ROOM
        self._spans[row.id] = span
        self._rows.append(row)
        return None

    def add_account(self, hit: Hit, allowance: int) -> int:
        """Adds the account of a past run if `allowance` tokens hold it, and returns the tokens spent."""
        return self._keep([Item.of(hit, self._timezone)], allowance)

    def withdrawals_of_row(self, row: Row, score: float, span: Span = _EVERYTHING) -> list[Item]:
        """Returns what may withdraw the statements in a span of a row. A reply may repeat those of its request."""
        slots = [slot for slot in self._index.slots_from(row.id) if self._overlaps(slot, span)]
        return self._withdrawals(slots + (self._index.slots_from(row.parent) if row.has(Label.ANSWER) else []), score)

    def _withdrawals(self, slots: Sequence[int], score: float, least: float = 0) -> list[Item]:
        later = [slot for slot in self.statements.withdrawals(slots, least=least) if not self.shows(slot)]
        return [item for slot in later if (item := self._quote(slot, Reason.CORRECTION, score))]

    def _quote(
        self, slot: int, reason: Reason, score: float, *, brief: bool = False, why: dict[str, float] | None = None
    ) -> Item | None:
        statement = self._index.statements[slot]
        if (source := self.statements.partition.get(statement.source)) is None:
            return None
        hit = statement_hit(statement, source, brief=brief)._with(reason=reason, score=score, why=why or {})
        if slot in self.statements.pinned:
            hit = hit._with(pinned=True)
        return statement_item(statement, hit, self._timezone)

    def shows(self, slot: int) -> bool:
        """Tells whether a statement is in view or in the block, by itself or within its source."""
        statement = self._index.statements[slot]
        if span := self._spans.get(statement.source):
            return self._index.rows[slot].id in self._shown or span[0] <= statement.start <= statement.end <= span[1]
        return not self._shown.isdisjoint((self._index.rows[slot].id, statement.source))

    def _overlaps(self, slot: int, span: Span) -> bool:
        statement = self._index.statements[slot]
        return statement.start < span[1] and span[0] < statement.end

    def _repeats(self, row: Row) -> bool:
        return any(repeats(row, other) for other in self._rows)

    def _keep(self, group: Sequence[Item], limit: int | None = None) -> int:
        if spent := bool(group and group[0].hit.text) and self.budget.offer(group, limit):
            self._shown.update(item.key for item in group)
        return int(spent)
