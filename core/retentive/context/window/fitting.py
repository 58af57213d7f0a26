"""A thread within a token budget. It folds rarely and in large steps, so that most requests extend the one before."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from retentive.context.sizes import size_of
from retentive.context.window.calibration import token_ratio
from retentive.context.window.folding import SHRINK_BY, FoldPlanner
from retentive.context.window.long_work import plan_shrinking
from retentive.context.window.previews import mark_of, preview
from retentive.context.window.summarize import drop_absorbed_digest, store_fold
from retentive.context.window.view import BranchView, Shown, Spans, opening_prompt, total
from retentive.data.space import Space
from retentive.data.threads.entries import Shrinking, StoredSummary
from retentive.data.threads.tree import MessageTree
from retentive.errors import InvalidInputError, RetentiveWarning, StoreError
from retentive.formats.native import is_bound_to_prefix
from retentive.search.indexing.indexer import BatchIndexer
from retentive.storage.batch import Batch
from retentive.storage.rows import Row
from retentive.telemetry import operation
from retentive.types import Message
from retentive.types.limits import checked_count

T = TypeVar("T")

SMALLEST_BUDGET = 100
_PROMPT_SHARE = 0.75
_AFTER_SHRINKING = 0.72
"""If showing old steps in brief leaves a window fuller than this, the oldest are folded too."""


def checked_budget(max_tokens: object) -> int:
    """Returns `max_tokens` if it is large enough for a window, and raises `InvalidInputError` otherwise."""
    if isinstance(max_tokens, int) and max_tokens < SMALLEST_BUDGET:
        raise InvalidInputError(
            f"A window needs at least {SMALLEST_BUDGET} tokens, for a summary and the request, not {max_tokens}. "
            "Raise max_tokens."
        )
    return checked_count(max_tokens, "max_tokens")


@contextmanager
def viewing(
    space: Space, thread: str, budget: int, unmasked: Mapping[str, Message] | None = None
) -> Iterator[BranchView]:
    """Locks the partition, and yields the thread's current branch as it is shown at a budget."""
    with ExitStack() as stack:
        partition = stack.enter_context(space.read())
        tree = MessageTree.of(partition, thread)
        partitions = [partition]

        def find(ids: Sequence[str]) -> list[Row | None]:
            if not all(rows := list(map(partition.peek, ids))):
                partitions[1:] = partitions[1:] or (
                    stack.enter_context(space.read(each)) for each in space.readable[1:]
                )
                held = {row.id: row for each in partitions for row in each.get_many(ids)}
                rows = list(map(held.get, ids))
            return rows

        yield BranchView(tree, budget, space.settings.count_tokens, unmasked or {}, find)


class Window:
    """A thread fitted to a token budget, with older turns summarised when they must be."""

    def __init__(self, space: Space, thread: str, budget: int, unmasked: Mapping[str, Message]) -> None:
        """Checks the budget. `unmasked` has, by node, the messages to show in place of their stored and masked form."""
        self._unmasked, self._count = unmasked, space.settings.count_tokens
        self._space, self._thread, budget = space, thread, checked_budget(budget)
        with space.read() as partition:
            tree = MessageTree.of(partition, thread)
            self.budget = max(int(budget / token_ratio(partition, tree)), SMALLEST_BUDGET)
            self._prompt = self._inline_prompt(tree)
        self.budget -= total(self._prompt)
        """What is left for the conversation, in Retentive's own count of tokens."""
        self.summarised = 0
        """The tokens that summaries took when `in_view` last looked."""

    def messages(self) -> list[Message]:
        """Returns the messages to send to a model."""
        with operation("window") as building:
            messages, tokens = self._fitted(lambda view, shown: (self._outgoing(view, shown), view.tree.last_window[1]))
            building.tokens(tokens)
        return messages

    def in_view(self, reserve: int = 0) -> tuple[set[str], int]:
        """Returns the messages and lines that recall must skip, and the free tokens: `reserve` or more, if it can."""

        def survey(view: BranchView, shown: Spans) -> tuple[set[str], int]:
            tree = view.tree
            refs = {ref for _, items in shown for item in items for ref in item.refs}
            latest = [tree.source(id).id for id in view.branch[-1:]]
            free = self.budget - sum(total(items) for _, items in shown)
            self.summarised = sum(items[0].size for span, items in shown if span.fold)
            return refs.union(tree.abandoned(), latest), free

        return self._fitted(survey, reserve)

    def _fitted(self, use: Callable[[BranchView, Spans], T], reserve: int = 0) -> T:
        for attempt in range(len(SHRINK_BY)):
            with viewing(self._space, self._thread, self.budget, self._unmasked) as view:
                shown, whole = view.fitting(0 if attempt else reserve)
                crowded = (
                    not attempt and len(shown) > 1 and sum(total(items) for _, items in shown) + reserve > self.budget
                )
                if whole and not crowded:
                    return use(view, shown)
                shrinking = view.shrinking = (None if attempt else plan_shrinking(view)) or view.shrinking
                enough = (
                    shrinking and not attempt and view.latest_within(int(self.budget * _AFTER_SHRINKING) - reserve)[1]
                )
                folding, room = (None, 0) if enough else FoldPlanner(view, self._count).plan(reserve, attempt)
            fold = folding.fold(self._space, room) if folding else None
            later = BatchIndexer(self._space.engine.indexer, defer=True)
            self._space.write(partial(_store, shrinking, fold, folding.forgotten if folding else 0), later)
        raise StoreError(f"Thread {self._thread!r} kept growing while it was being compacted. Try again.")

    def _inline_prompt(self, tree: MessageTree) -> list[Shown]:
        """Returns the conversation's own system prompt, which is never folded and is shortened only if it must be."""
        count, shown = self._count, list[Shown]()
        room = min(int(self.budget * _PROMPT_SHARE), self.budget - SMALLEST_BUDGET)
        for node in (node for node in opening_prompt(tree) if tree.message(node).inline):
            message = tree.copy(node)
            if (size := size_of(message, count)) > room:
                _warn(f"A system message of {size:,} tokens", self.budget)
                size = size_of(message := preview(message, tree.source(node).id, room // 2, count), count)
            if size <= room:
                shown.append(Shown(message, size))
                room -= size
        return shown

    def _outgoing(self, view: BranchView, shown: Spans) -> list[Message]:
        stale = {node for span, _ in shown if span.fold for node in view.signed_before(span.fold)}
        if view.shrinking:
            stale.update(
                view.branch[
                    shown[0][0].end if shown[0][0].fold else 0 : (view.tree.position(view.shrinking.made_at) or 0) + 1
                ]
            )
        items = [*self._prompt, *(item for _, items in shown for item in items)]
        messages = []
        for item in items:
            message = view.tree.copy(item.node) if item.node else item.message._with_metadata({**item.message.metadata})
            unsigned = item.source in stale and is_bound_to_prefix(message)
            messages.append(replace(message, reasoning="", native=None) if unsigned else message)
        if (
            messages
            and messages[-1].role == "user"
            and mark_of(messages[-1]) == "preview"
            and view.is_request(len(view.branch) - 1)
        ):
            _warn("The request", self.budget)
        view.tree.last_window = (view.branch[-1] if view.branch else "", total(items))
        return messages


def _store(shrinking: Shrinking | None, fold: StoredSummary | None, forgotten: int, batch: Batch) -> None:
    if shrinking and batch.get(shrinking.made_at):
        batch.update(shrinking)
    if fold:
        drop_absorbed_digest(batch, fold)  # first, so that summaries stay in the order in which they were made
        store_fold(batch, fold, forgotten)


def _warn(what: str, budget: int) -> None:
    warnings.warn(
        f"{what} does not fit a window of {budget:,} tokens, so the model is sent a preview. Raise max_tokens.",
        RetentiveWarning,
        stacklevel=2,
    )
