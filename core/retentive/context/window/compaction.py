"""Summaries that the application asks for, the originals behind any summary, and closing a thread."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from retentive.context.llm.distilling import distil
from retentive.context.window.fitting import viewing
from retentive.context.window.summarize import SummaryDraft, store_fold
from retentive.context.window.view import BranchView, Span
from retentive.data.facts import StoredFact
from retentive.data.space import Space, thread_key
from retentive.data.threads.entries import Node, StoredSummary
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.recording.recorder import Recorder
from retentive.errors import InvalidInputError, NotFoundError
from retentive.storage.batch import Batch
from retentive.storage.labels import Label
from retentive.types import Message, Summary
from retentive.types.limits import checked_count, checked_name, checked_text
from retentive.types.listing import Listing
from retentive.types.pairing import awaits_results

_ANY_BUDGET = sys.maxsize
"""Sees only the summaries that every window uses."""
SUMMARY_TOKENS = 800


def compact(space: Space, thread: str, keep_last: int, max_tokens: int) -> Summary | None:
    """Summarises all but the last `keep_last` messages. Returns None if there is nothing to fold."""
    with viewing(space, thread, _ANY_BUDGET) as view:
        cut = len(view.branch) - checked_count(keep_last, "keep_last", 0)
        spans = [span for span in view.spans_backwards() if span.end <= cut][::-1]
        if not spans or (len(spans) == 1 and spans[0].fold):
            return spans[0].fold.summary if spans and spans[0].fold else None
        folding = _asked_for(view, spans)
    return space.write(
        partial(
            store_fold, forgotten=folding.forgotten, fold=folding.fold(space, checked_count(max_tokens, "max_tokens"))
        )
    )


def add_summary(space: Space, thread: str, text: str, source_ids: Iterable[str]) -> Summary:
    """Stores the application's own text as the summary of an unbroken run of messages and summaries."""
    if not checked_text(text, "The summary").strip():
        raise InvalidInputError("The summary is empty. Write one, or call compact() for the built-in one.")
    with viewing(space, thread, _ANY_BUDGET) as view:
        spans = sorted((_span_of(view, id) for id in dict.fromkeys(source_ids)), key=lambda span: span.start)
        if not spans or any(one.end != other.start for one, other in pairwise(spans)):
            raise InvalidInputError("A summary covers one unbroken run of messages. Give every id from first to last.")
        if any(
            0 < at < len(view.branch) and view.tree.is_result(view.branch[at]) for at in (spans[0].start, spans[-1].end)
        ):
            raise InvalidInputError("That would part a tool call from its results. Include both, or neither.")
        folding = _asked_for(view, spans)
    summary = space.write(
        partial(store_fold, forgotten=folding.forgotten, fold=folding.fold(space, SUMMARY_TOKENS, text))
    )
    if summary is None:
        raise NotFoundError(f"Thread {thread!r} was erased before the summary could be stored.")
    return summary


def summaries(space: Space, thread: str) -> list[Summary]:
    """Lists the summaries on the thread's current branch."""
    with space.read() as partition:
        tree = MessageTree.of(partition, thread)
        return [fold.summary for fold in tree.folds.values() if tree.position(fold.last) is not None]


def expand(space: Space, id: str) -> Listing[Message]:
    """Returns the original messages behind a summary or a preview."""
    for owner in space.readable:
        with space.read(owner) as partition:
            row = partition.get(checked_name(id, "The summary's id"))
            if row and row.type == StoredSummary.TYPE:
                fold = StoredSummary.of(row)
                tree = MessageTree.of(partition, fold.thread)
                return Listing(tree.originals(tree.path(fold.first, fold.last)))
            if row and row.type == Node.TYPE:
                return Listing([Node.of(row).message])
    raise NotFoundError(f"Summary {id!r} was not found. Use the id that a summary or a preview shows.")


def close(space: Space, thread: str, renew: Callable[[], object] = bool) -> Summary | None:
    """Closes a thread: ends its working memories, archives a summary and stores any extracted facts.

    If there is no extractor here, or it fails, the thread is marked for upkeep to distil later.
    """
    with viewing(space, thread, _ANY_BUDGET) as view:
        head = view.tree.head
        filed = _filed(view.tree)
        folding = SummaryDraft.of(view, _whole(view)) if view.branch and not filed else None
    fold = replace(folding, tier="archive").fold(space, SUMMARY_TOKENS) if folding else None
    distil(space, thread, renew)

    def plan(batch: Batch) -> Summary | None:
        tree = MessageTree.of(batch.partition, thread)
        current = tree.head
        reopened = current and head and current.tip != head.tip
        if not reopened:
            rows = batch.partition.in_thread(thread_key(thread))
            batch.delete(*(row for row in rows if row.type == StoredFact.TYPE and row.has(Label.tier("working"))))
        if current is None or head is None:
            return None
        if not reopened:
            since = (current.closed and current.undistilled_since) or time.time()
            pending = None if current.distilled == current.tip else since
            batch.update(replace(current, closed=True, undistilled_since=pending))
            recorder = Recorder.resume(batch, current.trace, space.settings.is_error)
            if recorder:
                recorder.abandon()
            if by_another := _filed(tree):
                return by_another
        return store_fold(batch, fold, folding.forgotten) if fold and folding else filed

    return space.write(plan)


def _filed(tree: MessageTree) -> Summary | None:
    """Returns the archived summary that reaches the thread's tip, if there is one."""
    archived = (fold for fold in tree.folds.values() if fold.summary.tier == "archive")
    return next((fold.summary for fold in archived if tree.head and fold.last == tree.head.tip), None)


def _whole(view: BranchView) -> list[Span]:
    """Splits the branch into the latest summary of its start, whatever its budget, and the messages after it."""
    for end in range(len(view.branch), 0, -1):
        for id in view.tree.folds_ending.get(view.branch[end - 1], ()):
            if (fold := view.tree.folds[id]).first == view.branch[0]:
                return [Span(0, end, fold), *([Span(end, len(view.branch))] if end < len(view.branch) else [])]
    return [Span(0, len(view.branch))]


def _asked_for(view: BranchView, spans: Sequence[Span]) -> SummaryDraft:
    folding = SummaryDraft.of(view, spans)
    last = view.message(len(view.branch) - 1)
    unfinished = last.role != "assistant" or awaits_results([last])
    asked = view.tree.position(view.request_before(len(view.branch)))
    folding.keeps_request = unfinished and asked is not None and spans[0].start <= asked < spans[-1].end
    folding.keeps_task = bool(folding.task) and spans[0].start == 0 and folding.outline().is_long
    kept = [folding.task] * folding.keeps_task + [folding.request] * folding.keeps_request
    folding.shown_whole = {str(view.tree.message(node).id) for node in kept}
    return folding


def _span_of(view: BranchView, id: str) -> Span:
    tree = view.tree
    fold = tree.folds.get(checked_name(id, "A source id"))
    start, last = (tree.position(fold.first), tree.position(fold.last)) if fold else (tree.locate(id),) * 2
    if start is None or last is None:
        raise NotFoundError(
            f"{id!r} was not found on the thread's current branch. Take ids from history() or summaries()."
        )
    return Span(start, last + 1, fold)
