"""Turning a window back into the history that it stood for, for frameworks that keep what the model was sent."""

import re
from collections.abc import Sequence

from retentive.context.recall.render import CLOSING, OPENING
from retentive.context.window.previews import PREVIEW_NOTE
from retentive.context.window.view import SUMMARY_OPENING, UNANSWERED
from retentive.data.threads.tree import MessageTree
from retentive.types import Message

_SUMMARY = re.compile(rf'{SUMMARY_OPENING}"(\w+)">')


def restore_history(tree: MessageTree, messages: Sequence[Message]) -> list[Message]:
    """Replaces a window's summaries and previews with their originals.

    It recognises them by their text, since another format may have lost their marks. A plain history is left as it is.
    """
    history: list[Message] = []
    copied = None
    for index, message in enumerate(messages, 1):
        summary = _SUMMARY.match(message.text) if message.role == "user" else None
        if summary and (fold := tree.folds.get(summary[1])):
            if not tree.nodes[fold.first].parent:
                history.clear()  # it covers the system message that was kept ahead of it
            history += map(tree.message, tree.path(fold.first, fold.last))
            copied = fold.request if fold.keeps_request else None
        elif _is_recalled(message) and index < len(messages) and messages[index].role == "user":
            continue
        elif copied and message.role == "user":
            copied = None
        elif message.role != "tool" or message.text != UNANSWERED:
            note = PREVIEW_NOTE.search(message.text[-120:])
            history.append(tree.message(note[1]) if note and note[1] in tree.nodes else message)
    return history


def is_scaffolding(message: Message) -> bool:
    """Tells whether a window added this message, even if it has since lost its mark in another format."""
    if message.role == "user":
        return OPENING in message.text or is_summary(message.text)
    return message.role == "tool" and message.text == UNANSWERED


def is_summary(text: str) -> bool:
    """Tells whether a text is one of a window's summaries."""
    return text.startswith(SUMMARY_OPENING)


def _is_recalled(message: Message) -> bool:
    return message.role == "user" and message.text.startswith(OPENING) and message.text.endswith(CLOSING)
