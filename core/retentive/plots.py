"""Plots of a memory. Each function returns a matplotlib figure. They need the `notebook` extra."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from retentive.api.memory import Memory
from retentive.context.sizes import size_of
from retentive.context.window.fitting import viewing
from retentive.context.window.view import total
from retentive.conversation.thread import Thread
from retentive.errors import InvalidInputError, needs_extra
from retentive.notebook.markup import BAD, GOOD, NEUTRAL, PALETTE
from retentive.types.text import clip, printable

with needs_extra("notebook"):
    from matplotlib import pyplot
    from matplotlib.figure import Figure

__all__ = ["memory_map", "tool_reliability", "window_sizes"]

_MOST_POINTS, _MOST_TOOLS = 400, 25
_NO_BUDGET = 10**9


def window_sizes(thread: Thread) -> Figure:
    """Plots the window at each model call, beside the whole history, with the thread's compactions marked."""
    with viewing(thread.space, thread.id, _NO_BUDGET) as view:
        budget = next((fold.budget for fold in reversed([*view.tree.folds.values()]) if fold.budget), None)
    with viewing(thread.space, thread.id, budget or _NO_BUDGET) as view:
        if not (messages := [view.message(at) for at in range(len(view.branch))]):
            raise InvalidInputError(f"Thread {thread.id!r} has no messages to plot. Check its id and its user.")
        count = thread.space.settings.count_tokens
        history = [0, *accumulate(size_of(each, count) * (each.role != "system") for each in messages)]
        calls = [at for at, each in enumerate(messages) if at and each.role == "assistant"] or [len(messages)]
        calls = calls[:: len(calls) // _MOST_POINTS + 1]
        windows = [[(span, past.show(span)) for span in past.spans_backwards()] for past in map(view.as_of, calls)]
    sizes = [sum(total(shown) for _, shown in window) for window in windows]
    folds = [{span.fold.summary.id for span, _ in window if span.fold} for window in windows]
    folded = [index for index, (before, now) in enumerate(pairwise([set(), *folds])) if now - before]

    figure, axes = _figure(figsize=(8, 3.2))
    axes.plot(calls, [history[at] for at in calls], color=NEUTRAL, label="whole history")
    axes.plot(calls, sizes, color=PALETTE[0], label="window")
    axes.plot([calls[at] for at in folded], [sizes[at] for at in folded], "v", color=PALETTE[1], label="compaction")
    if budget:
        axes.axhline(budget, color=BAD, linestyle=":", label="budget")
    axes.set(xlabel="messages", ylabel="tokens", ylim=(0, min(axes.get_ylim()[1], 4 * max(sizes) or 1)))
    axes.legend(frameon=False)
    return figure


def tool_reliability(memory: Memory) -> Figure:
    """Plots the successes, failures and durations of the most used tools."""
    stats = dict([*memory.traces.tool_stats().items()][:_MOST_TOOLS][::-1])
    if not stats:
        raise InvalidInputError("No tool call has been recorded for this user, so there is nothing to plot.")
    places, worked = range(len(stats)), [each.calls - each.failures for each in stats.values()]
    figure, (outcomes, times) = _figure(ncols=2, sharey=True, figsize=(8, 1.4 + 0.3 * len(stats)))
    outcomes.barh(places, worked, color=GOOD, label="worked")
    outcomes.barh(places, [each.failures for each in stats.values()], left=worked, color=BAD, label="failed")
    outcomes.set_yticks(places, map(_label, stats), parse_math=False)
    outcomes.set(xlabel="calls")
    times.barh(places, [each.p95_duration or 0 for each in stats.values()], color=PALETTE[0], alpha=0.3, label="p95")
    times.barh(places, [each.mean_duration or 0 for each in stats.values()], 0.4, color=PALETTE[0], label="mean")
    times.set(xlabel="seconds", xlim=0)
    figure.legend(frameon=False, ncols=4, loc="outside upper center")
    return figure


def memory_map(memory: Memory, labels: int = 12) -> Figure:
    """Plots the user's memories and messages on the two main axes of their vectors, so that similar ones lie close."""
    items = [item for item in memory.to_arrow(vectors=True).to_pylist() if item["vector"]]
    if len(items) < 3:
        raise InvalidInputError(f"A map needs three items with vectors, and this user has {len(items)}.")
    vectors = np.array([item["vector"] for item in items], np.float32)
    vectors -= vectors.mean(axis=0)
    points = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, :-3:-1]
    kinds = np.array([item["kind"] for item in items])

    figure, axes = _figure(figsize=(8, 5))
    for index, kind in enumerate(dict.fromkeys(kinds)):
        axes.scatter(*points[kinds == kind].T, s=24, alpha=0.7, color=PALETTE[index % len(PALETTE)], label=kind)
    for index in _spread_out(points, labels):
        side = "right" if points[index, 0] > 0 else "left"
        text = _label(items[index]["text"])
        axes.annotate(text, points[index], (0, 5), textcoords="offset points", ha=side, size=8, parse_math=False)
    axes.set(xticks=[], yticks=[])
    axes.margins(0.08)
    figure.legend(frameon=False, ncols=5, loc="outside upper center")
    return figure


def _spread_out(points: Any, count: int) -> list[int]:
    """Chooses the points to label.

    Each is the farthest from those before it, measured in the shape of a label so that none overlap.
    """
    scaled = points / (np.ptp(points, axis=0) + 1e-9) / (0.4, 0.04)
    chosen: list[int] = []
    distance = np.full(len(points), np.inf)
    while len(chosen) < count and distance.max() >= 1:
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, np.abs(scaled - scaled[chosen[-1]]).max(axis=1))
    return chosen


def _label(text: str) -> str:
    return printable(clip(text, 40))


def _figure(**options: Any) -> tuple[Figure, Any]:
    figure, axes = pyplot.subplots(layout="constrained", **options)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
    pyplot.close(figure)  # or a notebook would show the figure twice
    return figure, axes
