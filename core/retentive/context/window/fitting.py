"""A thread within a token budget. It folds rarely and in large steps, so that most requests extend the one before."""

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from retentive.context.sizes import PER_MESSAGE, size_of
from retentive.context.window.calibration import token_ratio
from retentive.context.window.previews import mark_of, preview
from retentive.context.window.scaffolding import bridge, framed
from retentive.context.window.summarize import SummaryDraft, store_fold
from retentive.context.window.view import BranchView, Shown, Span, opening_prompt, total
from retentive.data.space import Space
from retentive.data.threads.entries import text_with_calls
from retentive.data.threads.tree import MessageTree
from retentive.errors import InvalidInputError, RetentiveWarning, StoreError
from retentive.storage.rows import Row
from retentive.types import Message
from retentive.types.limits import checked_count
from retentive.types.native import is_bound_to_prefix

T = TypeVar("T")
Spans = list[tuple[Span, list[Shown]]]

SMALLEST_BUDGET = 100
_PROMPT_SHARE = 0.75
_AFTER_FOLDING = 0.5
"""The share of the budget that a window aims to fill after a fold. The rest is room to grow."""
_SHRINK_BY = (1, 2, 16, 512, sys.maxsize, sys.maxsize)
"""For each attempt. A summary that came out too large, once escaped and framed, is made again smaller."""
_LATEST_STEP = "Latest step, already done:\n"
_LATEST_STEP_TOKENS = 13


def checked_budget(max_tokens: object) -> int:
    """Returns `max_tokens` if it is large enough for a window, and raises `InvalidInputError` otherwise."""
    if isinstance(max_tokens, int) and max_tokens < SMALLEST_BUDGET:
        raise InvalidInputError(
            f"A window needs at least {SMALLEST_BUDGET} tokens, for a summary and the request, not {max_tokens}. "
            "Raise max_tokens."
        )
    return checked_count(max_tokens, "max_tokens")


def summary_tokens(budget: int) -> int:
    """Returns the most tokens that a summary may take in a window of this budget."""
    return min(int(budget * 0.7), max(600 + budget // 10, budget // 4), 3000)


@contextmanager
def viewing(
    space: Space, thread: str, budget: int, unmasked: Mapping[str, Message] | None = None
) -> Iterator[BranchView]:
    """Locks the partition, and yields the thread's current branch as it is shown at a budget."""
    with ExitStack() as stack:
        partition = stack.enter_context(space.read())
        tree = MessageTree.of(partition, thread)
        partitions = [partition]

        def find(id: str) -> Row | None:
            if (row := partition.get(id)) is None and len(partitions) == 1:
                partitions.append(stack.enter_context(space.read(space.readable[-1])))
            return row or partitions[-1].get(id)

        yield BranchView(tree, budget, space.settings.count_tokens, unmasked or {}, find)


class Window:
    """A thread fitted to a token budget, with older turns summarised when they must be."""

    def __init__(self, space: Space, thread: str, budget: int, unmasked: Mapping[str, Message]) -> None:
        """Checks the budget. `unmasked` has, by node, the messages to show in place of their stored and masked form."""
        self._unmasked = unmasked
        self._space, self._thread, budget = space, thread, checked_budget(budget)
        with space.read() as partition:
            tree = MessageTree.of(partition, thread)
            self.budget = max(int(budget / token_ratio(partition, tree)), SMALLEST_BUDGET)
            self._prompt = self._inline_prompt(tree)
        self.budget -= total(self._prompt)
        """What is left for the conversation, in Retentive's own count of tokens."""

    def messages(self) -> list[Message]:
        """Returns the messages to send to a model."""
        return self._fitted(self._outgoing)

    def in_view(self, reserve: int = 0) -> tuple[set[str], int]:
        """Returns the rows that recall must skip, and the free tokens: at least `reserve`, if possible."""

        def survey(view: BranchView, shown: Spans) -> tuple[set[str], int]:
            tree = view.tree
            refs = {ref for _, items in shown for item in items for ref in item.refs}
            latest = [tree.source(id).id for id in view.branch[-1:]]
            free = self.budget - sum(total(items) for _, items in shown)
            return refs.union(tree.abandoned(), tree.folds, tree.traces, latest), free

        return self._fitted(survey, reserve)

    def _fitted(self, use: Callable[[BranchView, Spans], T], reserve: int = 0) -> T:
        for attempt in range(len(_SHRINK_BY)):
            with viewing(self._space, self._thread, self.budget, self._unmasked) as view:
                shown, whole = view.fitting(0 if attempt else reserve)
                crowded = (
                    not attempt and len(shown) > 1 and sum(total(items) for _, items in shown) + reserve > self.budget
                )
                if whole and not crowded:
                    return use(view, shown)
                folding, room = self._plan(view, shown, reserve, attempt)
            self._space.write(partial(store_fold, forgotten=folding.forgotten, fold=folding.fold(self._space, room)))
        raise StoreError(f"Thread {self._thread!r} kept growing while it was being compacted. Try again.")

    def _plan(self, view: BranchView, shown: Spans, reserve: int, attempt: int) -> tuple[SummaryDraft, int]:
        """Decides what to fold, and the tokens that its summary may take."""
        count = self._space.settings.count_tokens
        frame = PER_MESSAGE + count(framed("x1" * 5, len(view.branch), "x")) + size_of(bridge(), count)
        request = view.request_before(len(view.branch))
        asked = view.tree.position(request) if request else None
        kept = self._tail(view, shown, asked, frame)
        cut = kept[0][0].start if kept else len(view.branch)
        folding = SummaryDraft.of(view, [span for span in view.spans_backwards() if span.end <= cut][::-1])
        folding.budget, folding.keeps_request = self.budget, asked is not None and asked < cut
        folding.still_in_view = [item.message for _, items in kept for item in items if item.message.role != "tool"]
        room = self.budget - frame - sum(total(items) for _, items in kept)
        room -= total(view.request(request)) if folding.keeps_request else 0
        if not kept and shown and not shown[-1][0].fold and not attempt:
            latest = "\n".join(
                f"{item.message.role}: {text_with_calls(item.message)}" for item in shown[-1][1] if item.node
            )
            if latest and (tokens := count(latest) + _LATEST_STEP_TOKENS) < room:
                folding.verbatim, room = _LATEST_STEP + latest, room - tokens
        room -= min(reserve, room // 2)
        allowed = min(room, summary_tokens(self.budget))
        return folding, max(allowed // _SHRINK_BY[attempt], 0)

    def _tail(self, view: BranchView, shown: Spans, asked: int | None, frame: int) -> Spans:
        """Returns the latest spans, to keep verbatim. They start at a turn if possible, and leave something to fold."""
        allowance = max(self.budget * _AFTER_FOLDING - summary_tokens(self.budget), self.budget * 0.1)
        request = total(view.request(view.branch[asked])) if asked is not None else 0
        kept: Spans = []
        size, first = 0, len(opening_prompt(view.tree))
        for span, items in reversed(shown):
            size += total(items)
            # Signed reasoning is refused once what precedes it changes, and a tool loop is refused without it.
            signed = asked is not None and span.start > asked and is_bound_to_prefix(view.message(span.start))
            needed = size + frame + (request if asked is not None and span.start > asked else 0)
            if span.fold or span.start <= first or signed or needed > self.budget or (kept and size > allowance):
                break
            kept.insert(0, (span, items))
        turns = [at for at, (span, _) in enumerate(kept[:-1]) if view.message(span.start).role == "user"]
        return kept[turns[0] :] if turns else kept

    def _inline_prompt(self, tree: MessageTree) -> list[Shown]:
        """Returns the conversation's own system prompt, which is never folded and is shortened only if it must be."""
        count, shown = self._space.settings.count_tokens, list[Shown]()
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
        items = [*self._prompt, *(item for _, items in shown for item in items)]
        messages = []
        for item in items:
            message = view.tree.copy(item.node) if item.node else item.message
            unsigned = item.source in stale and is_bound_to_prefix(message)
            messages.append(replace(message, reasoning="", native=None) if unsigned else message)
        if messages and messages[-1].role == "user" and mark_of(messages[-1]) == "preview":
            _warn("The request", self.budget)
        view.tree.last_window = (view.branch[-1] if view.branch else "", total(items))
        return messages


def _warn(what: str, budget: int) -> None:
    warnings.warn(
        f"{what} does not fit a window of {budget:,} tokens, so the model is sent a preview. Raise max_tokens.",
        RetentiveWarning,
        stacklevel=2,
    )
