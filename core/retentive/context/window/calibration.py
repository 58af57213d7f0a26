"""Learning how many of the provider's tokens one of Retentive's is, from the usage that replies report.

A reported count includes the system prompt and the tools' schemas, which a window does not. They cancel out between
two requests of a thread, so the ratio is that of the changes.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from retentive.data.threads.editor import BranchEditor
from retentive.data.threads.entries import Calibration
from retentive.data.threads.tree import MessageTree
from retentive.storage.entry import Entry
from retentive.storage.lifecycle import BOOKKEEPING
from retentive.storage.partition import Partition

_LOWEST, _HIGHEST = 0.5, 3.0
"""A change outside these is not the tokenizer's doing: the tools or the prompt have changed too."""
_ENOUGH_TOKENS, _MEMORY = 50, 0.9
_STEP, _NOISE = 0.05, 0.02
"""The ratio moves in steps, since each move may force a fold."""


@dataclass(frozen=True, kw_only=True)
class LatestRatio(Entry, type="ratio", lifecycle=BOOKKEEPING):
    """The ratio that was last learnt for a user, which a new thread starts with."""

    ratio: float

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.TYPE}


def token_ratio(partition: Partition, tree: MessageTree) -> float:
    """Returns what a thread's budget must be divided by. It is never below 1."""
    if tree.head and tree.head.calibration.ratio:
        return tree.head.calibration.ratio
    return next((LatestRatio.of(row).ratio for row in partition.of_type(LatestRatio.TYPE)), 1.0)


def learn_from_usage(editor: BranchEditor) -> None:
    """Updates the thread's ratio, if the first message that was added answers the last window and tells its usage."""
    (tip, counted), head = editor.tree.last_window, editor.tree.head
    if not (head and editor.added and tip == editor.id_at(editor.kept - 1)):
        return
    reply = editor.node_at(editor.kept).message
    if not reply.input_tokens or reply.server_calls:  # a provider counts each of its own tool's rounds
        return
    current = token_ratio(editor.batch.partition, editor.tree)
    learnt = editor.head_changes["calibration"] = _updated(head.calibration, counted, reply.input_tokens, current)
    if learnt.ratio not in (None, current):
        editor.batch.put(LatestRatio(ratio=learnt.ratio or 1.0))


def _updated(old: Calibration, counted: int, reported: int, current: float) -> Calibration:
    new, change = replace(old, counted=counted, reported=reported), counted - old.counted
    if not (old.counted and change and _LOWEST <= (reported - old.reported) / change <= _HIGHEST):
        return new
    ours = _MEMORY * old.counted_change + abs(change)
    theirs = _MEMORY * old.reported_change + abs(reported - old.reported)
    ratio, measured = old.ratio, theirs / ours
    if ours >= _ENOUGH_TOKENS:
        stepped = 1.0 if measured <= 1 + _NOISE else round(math.ceil(measured / _STEP) * _STEP, 2)
        ratio = current if current - 3 * _STEP <= stepped <= current else stepped
    return replace(new, counted_change=ours, reported_change=theirs, ratio=ratio)
