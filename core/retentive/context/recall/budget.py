"""Keeping a context within its token budget."""

from collections.abc import Sequence
from dataclasses import replace

from retentive.context.recall.quoting import Item
from retentive.context.recall.render import bullet, heading, render
from retentive.context.tokens import TokenCounter
from retentive.data.threads.entries import RecalledLine
from retentive.types import Context
from retentive.types.recalled import CLOSING, OPENING

_TYPICAL_REF = "q2x3kvaabc"
_SPARE_TOKENS = 6
"""Ids are random, and take from four tokens to eleven. Each is priced as one of seven, with this much to spare, so
that what fits does not depend on the ids that a history happened to get."""


class Budget:
    """The items that have been kept for a context, and the tokens that are left."""

    def __init__(self, max_tokens: int, count: TokenCounter) -> None:
        self.max_tokens, self._count = max_tokens, count
        self.left = max_tokens - count(f"{OPENING}\n{CLOSING}") - _SPARE_TOKENS
        self._groups: list[list[Item]] = []
        self._headings: set[str] = set()

    def offer(self, group: Sequence[Item], limit: int | None = None) -> int:
        """Keeps all of the group or none, and returns the tokens spent."""
        priced = [Item(item.hit._with(tokens=self.price(item)), item.line) for item in group]
        headings = {text for _, line in group for text in (heading(line.section), line.group) if text} - self._headings
        cost = sum(item.hit.tokens for item in priced) + sum(self._count(text + "\n") for text in headings)
        if cost > min(self.left, self.left if limit is None else limit):
            return 0
        self.left -= cost
        self._headings |= headings
        self._groups.append(priced)
        return cost

    def price(self, item: Item) -> int:
        """Returns what an item's line costs, without its headings."""
        return self._count(bullet(replace(item.line, ref=_TYPICAL_REF)) + "\n")

    def close(self) -> tuple[Context, list[RecalledLine]]:
        """Returns the context, and its lines with the most important first."""
        while True:
            kept = [item for group in self._groups for item in group]
            text = render(item.line for item in kept)
            # The parts were priced one by one; only a count of the whole is a guarantee.
            if (tokens := self._count(text) if text else 0) <= self.max_tokens:
                break
            self._groups.pop()
        context = Context(text=text, tokens=tokens, max_tokens=self.max_tokens, items=[item.hit for item in kept])
        # A window that must shorten the block drops lines from the end, and a correction must outlast its statement.
        return context, [item.line for group in self._groups for item in reversed(group)]
