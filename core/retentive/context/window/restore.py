"""Turning a window back into the history that it stood for, for frameworks that keep what the model was sent."""

import re
from collections.abc import Sequence

from retentive.context.window.late_results import stored_result
from retentive.context.window.previews import preview_handle
from retentive.context.window.scaffolding import is_scaffolding, unjoined, without_advice
from retentive.data.threads.tree import MessageTree
from retentive.types import Message
from retentive.types.recalled import SUMMARY_OPENING

_SUMMARY = re.compile(rf'{SUMMARY_OPENING}"(\w+)">')


def restore_history(tree: MessageTree, messages: Sequence[Message]) -> list[Message]:
    """Replaces a window's summaries and previews with their originals.

    It recognises them by their text, since another format may have lost their marks. A plain history is left as it is.
    """
    history: list[Message] = []
    copies = 0
    for message in unjoined(messages):
        summary = _SUMMARY.match(message.text) if message.role == "user" else None
        if summary and (fold := tree.folds.get(summary[1])):
            if not tree.nodes[fold.first].parent:
                history.clear()  # it covers the system message that was kept ahead of it
            history += map(tree.message, tree.path(fold.first, fold.last))
            copies = len(fold.copies)
        elif is_scaffolding(message) and not summary:
            continue
        elif copies and message.role == "user":
            copies -= 1
        else:
            history.append(_original(tree, stored_result(tree, without_advice(message))))
    return history


def _original(tree: MessageTree, message: Message) -> Message:
    """Returns what a preview stands for. A message that only quotes a preview, as a tool's result may, is itself."""
    handle = preview_handle(message) or ""
    original = tree.message(handle) if handle in tree.nodes else message
    return original if (original.role, original.tool_call_id) == (message.role, message.tool_call_id) else message
