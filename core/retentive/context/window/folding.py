"""Deciding what a window folds, what it shows again after the summary, and how large that summary may be."""

import sys

from retentive.context.sizes import PER_MESSAGE, size_of
from retentive.context.tokens import TokenCounter
from retentive.context.window.long_work import READINGS_SHARE, task_in
from retentive.context.window.previews import shorten_text
from retentive.context.window.scaffolding import bridge, framed
from retentive.context.window.summarize import SummaryDraft
from retentive.context.window.view import BranchView, Spans, opening_prompt, total
from retentive.data.threads.entries import text_with_calls
from retentive.formats.native import is_bound_to_prefix

SHRINK_BY = (1, 2, 16, 512, sys.maxsize, sys.maxsize)
"""For each attempt. A summary that came out too large, once escaped and framed, is made again smaller."""
_AFTER_FOLDING, _AFTER_FOLDING_WORK = 0.5, 0.62
"""The share of the budget that a window aims to fill after a fold. The rest is room to grow."""
_WORK_SUMMARY_SHARE, _WORK_SUMMARY_AT_LEAST, _PINNED_SHARE = 0.13, 500, 0.6
_LATEST_STEP = "Latest step, already done:\n"
_LATEST_STEP_TOKENS = 13


def summary_tokens(budget: int) -> int:
    """Returns the most tokens that a conversation's summary may take in a window of this budget."""
    return min(int(budget * 0.7), max(600 + budget // 10, budget // 4), 3000)


class FoldPlanner:
    """A planner of one fold of a branch that does not fit."""

    def __init__(self, view: BranchView, count: TokenCounter) -> None:
        view.cut_large_messages()
        self._view, self._count, self._budget = view, count, view.budget
        self._shown = view.latest_within(view.budget)[0]
        self._spans = list(view.spans_backwards())[::-1]
        self._bridge = size_of(bridge(), count)
        self._frame = PER_MESSAGE + count(framed("x1" * 5, len(view.branch), "x")) + self._bridge
        self._request = view.request_before(len(view.branch))
        self._asked = view.tree.position(self._request) if self._request else None

    def plan(self, reserve: int, attempt: int) -> tuple[SummaryDraft, int]:
        """Returns what to fold, and the tokens that its summary may take."""
        view, budget = self._view, self._budget
        work = SummaryDraft.of(view, self._spans).outline()
        is_work, task = work.has_state, self._task() if work.is_long and attempt < 2 else ""
        pinned = view.request(task)[-1].size + self._bridge if task and task != self._request else 0
        allowed, allowance = summary_tokens(budget), budget * _AFTER_FOLDING - summary_tokens(budget)
        if is_work:
            allowed = min(max(int(budget * _WORK_SUMMARY_SHARE), _WORK_SUMMARY_AT_LEAST), allowed)
            standing = pinned + self._request_tokens() + allowed
            # A long task leaves less for everything else, and the room to grow shrinks in proportion.
            allowance = (budget - standing) * (_AFTER_FOLDING_WORK - _WORK_SUMMARY_SHARE) / (1 - _WORK_SUMMARY_SHARE)
        kept = self._tail(max(allowance * (0.6 if is_work else 1), budget * 0.1), pinned)
        cut, size = kept[0][0].start if kept else len(view.branch), sum(total(items) for _, items in kept)
        folding = SummaryDraft.of(view, [span for span in self._spans if span.end <= cut])
        folding.budget, folding.keeps_request = budget, self._asked is not None and self._asked < cut
        folding.keeps_task = bool(task) and task == folding.task
        copies = [task] * folding.keeps_task + [self._request] * folding.keeps_request
        folding.shown_whole = {str(view.tree.message(node).id) for node in copies if not self._is_cut(node)}
        folding.still_in_view = [
            item.message for _, items in kept for item in items if is_work or item.message.role != "tool"
        ]
        room = budget - self._frame - size - pinned - self._request_tokens() * folding.keeps_request
        latest = "" if kept or attempt else self._latest_step()
        if self._count(latest) + _LATEST_STEP_TOKENS >= room:  # or the model would make the same call again
            latest = shorten_text(latest, room)
        if latest and (tokens := self._count(latest) + _LATEST_STEP_TOKENS) < room:
            folding.verbatim, room, size = _LATEST_STEP + latest, room - tokens, tokens
        if is_work:
            folding.reading_tokens = int(max(min(allowance - size, budget * READINGS_SHARE), 0))
        room -= min(reserve, room // 2)
        return folding, max(min(room, allowed + folding.reading_tokens) // SHRINK_BY[attempt], 0)

    def _task(self) -> str:
        task = task_in(self._view, self._spans)
        both = self._view.request(task)[-1].size + self._request_tokens() if task else 0
        return task if task == self._request or both <= self._budget * _PINNED_SHARE else ""

    def _request_tokens(self) -> int:
        return total(self._view.request(self._request)) if self._request else 0

    def _is_cut(self, node: str) -> bool:
        return self._view.request(node)[-1].size < self._view.size(node)

    def _latest_step(self) -> str:
        span, items = self._shown[-1] if self._shown else (None, [])
        shown = (item.message for item in items if item.source and span and not span.fold)
        return "\n".join(f"{message.role}: {text_with_calls(message)}" for message in shown)

    def _tail(self, allowance: float, pinned: int) -> Spans:
        """Returns the latest spans, to keep. They start at a turn if possible, and leave something to fold."""
        view, asked = self._view, self._asked
        kept: Spans = []
        size, first = 0, len(opening_prompt(view.tree))
        for span, items in reversed(self._shown):
            size += total(items)
            in_turn = asked is not None and span.start > asked
            # Signed reasoning is refused once what precedes it changes, and a tool loop is refused without it.
            signed = in_turn and is_bound_to_prefix(view.message(span.start))
            needed = size + self._frame + pinned + self._request_tokens() * in_turn
            if span.fold or span.start <= first or signed or needed > self._budget or (kept and size > allowance):
                break
            kept.insert(0, (span, items))
        turns = [at for at, (span, _) in enumerate(kept[:-1]) if view.is_request(span.start)]
        return kept[turns[0] :] if turns else kept
