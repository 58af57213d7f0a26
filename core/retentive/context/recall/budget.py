"""Filling a context up to its token budget, with a reason for everything kept or dropped."""

from collections.abc import Sequence

from retentive.context.recall.render import CLOSING, OPENING, bullet, heading, render
from retentive.context.tokens import TokenCounter
from retentive.data.threads.entries import RecalledLine
from retentive.types import Context, Hit

NO_ROOM = "no room in the budget"


class Budget:
    """The hits kept for a context and those dropped, within a token limit."""

    def __init__(self, max_tokens: int, count: TokenCounter) -> None:
        self._max_tokens, self._count = max_tokens, count
        self.left = max_tokens - count(f"{OPENING}\n{CLOSING}")
        self._groups: list[list[tuple[Hit, RecalledLine]]] = []
        self._dropped: list[Hit] = []
        self._headings: set[str] = set()
        self.refs: set[str] = set()
        """What has been kept."""

    def offer(self, group: Sequence[tuple[Hit, RecalledLine]], limit: int | None = None) -> int:
        """Keeps all of the group or none, and returns the tokens spent. Each hit carries its reason for being kept."""
        costs = [self._count(bullet(line) + "\n") for _, line in group]
        headings = {text for _, line in group for text in (heading(line.section), line.group) if text} - self._headings
        cost = sum(costs) + sum(self._count(text + "\n") for text in headings)
        priced = [(hit._with(tokens=tokens), line) for (hit, line), tokens in zip(group, costs, strict=True)]
        if cost > min(self.left, self.left if limit is None else limit):
            self.drop(priced[0][0], NO_ROOM)
            return 0
        self.left -= cost
        self._headings |= headings
        self._groups.append(priced)
        self.refs.update(hit.ref for hit, _ in group)
        return cost

    def price(self, group: Sequence[tuple[Hit, RecalledLine]]) -> int:
        """Returns what the group's lines cost, without their headings."""
        return sum(self._count(bullet(line) + "\n") for _, line in group)

    def drop(self, hit: Hit, reason: str) -> None:
        """Records that a hit was left out, and why."""
        self._dropped.append(hit._with(reason=reason))

    def close(self) -> tuple[Context, list[RecalledLine]]:
        """Returns the context, and its lines with the most important first."""
        while True:
            kept = [each for group in self._groups for each in group]
            text = render(line for _, line in kept)
            # The parts were priced one by one; only a count of the whole is a guarantee.
            tokens = self._count(text) if text else 0
            if tokens <= self._max_tokens:
                break
            for hit, _ in self._groups.pop():
                self.drop(hit, NO_ROOM)
        items = [hit for hit, _ in kept]
        shown = {hit.ref for hit in items}
        dropped = list({hit.ref: hit for hit in self._dropped if hit.ref not in shown}.values())
        context = Context(text=text, tokens=tokens, max_tokens=self._max_tokens, items=items, dropped=dropped)
        # A window that must shorten the block drops lines from the end, and a correction must outlast its statement.
        return context, [line for group in self._groups for _, line in reversed(group)]
