"""Recalling for a run's request, within the room that its window leaves."""

from collections.abc import Sequence

from retentive.context.recall.past import as_recalled
from retentive.context.recall.pipeline import RecallOptions, Recollection, recall
from retentive.context.recall.request import Ask
from retentive.context.sizes import PER_MESSAGE, size_of
from retentive.context.window.fitting import Window
from retentive.context.window.scaffolding import bridge
from retentive.context.window.view import RECALL_SHARE
from retentive.conversation.options import RunOptions
from retentive.data.forgotten.entries import Retractions
from retentive.data.space import Space
from retentive.data.threads.entries import Recalled
from retentive.data.threads.tree import MessageTree
from retentive.storage.batch import Batch
from retentive.types import Context

_NEARLY = 5


def recollect(space: Space, window: Window, asks: Sequence[Ask], options: RunOptions, reserve: int = 0) -> Recollection:
    """Recalls what the window does not show already. It also makes room for `reserve` more tokens."""

    def build(max_tokens: int, in_view: set[str]) -> Recollection:
        wanted = RecallOptions(
            max_tokens=max_tokens,
            profile_tokens=options.profile_tokens,
            include_reasoning=options.include_reasoning,
            thread_in_view=space.thread,
        )
        return recall(space, asks, wanted, in_view)

    frame = PER_MESSAGE + size_of(bridge(), space.settings.count_tokens)
    in_view, free = window.in_view()
    found = build(_share_of(window, options), in_view)
    needed = reserve + (found.kept.tokens + frame if found.lines else 0)
    if needed <= free:
        return found
    # The block will force a summary, and what that takes out of view may be worth recalling.
    in_view, free = window.in_view(needed)
    budget = _share_of(window, options)
    if reserve:  # no later summary can make room for what is sent along with this window
        budget = max(min(budget, free - reserve - frame), 1)
    return build(budget, in_view)


def _share_of(window: Window, options: RunOptions) -> int:
    """Returns a block's budget, which is a share of what the summary leaves.

    A share of the whole would leave a small window no room to grow, and every turn would fold it and break its prefix.
    """
    return max(min(options.recall_tokens, int((window.budget - window.summarised) * RECALL_SHARE) - PER_MESSAGE), 1)


def recalled_for(space: Space, request: str) -> Context:
    """Returns the block that was stored with a request's node, which is empty if there is none."""
    with space.read() as partition:
        tree = MessageTree.of(partition, space.thread or "")
        block = tree.recalled.get(request)
    return (block and as_recalled(space, block)) or Context()


def keep_recollection(batch: Batch, thread: str, request: str, found: Recollection) -> None:
    """Stores the block with its request, so that every later window shows it unchanged."""
    quoted = {hit.ref: hit.order for hit in found.kept.items if not hit.shared}
    changes = {row.id: row.seq for row in batch.partition.get_many([request, *quoted])}
    retracted = {each.ref for each in Retractions.of(batch.partition).forgettings_since(None)}
    # What it quotes may have been erased meanwhile, or have lost a sentence.
    if request in changes and all(
        id in changes and (id not in retracted or changes[id] == seq) for id, seq in quoted.items()
    ):
        nearly = tuple(each.note() for each in found.dropped[:_NEARLY])
        batch.put(Recalled(thread=thread, node=request, lines=tuple(found.lines), nearly=nearly))
