"""Deciding which of the messages that a caller hands over are new, and putting those on the thread."""

from collections.abc import Sequence
from functools import partial
from itertools import dropwhile
from typing import Literal, NamedTuple

from retentive.context.window.calibration import learn_from_usage
from retentive.context.window.late_results import stored_result
from retentive.context.window.previews import preview_handle
from retentive.context.window.restore import restore_history
from retentive.context.window.scaffolding import is_scaffolding, unjoined, without_advice
from retentive.data.forgotten import in_progress
from retentive.data.threads.editor import BranchEditor
from retentive.data.threads.entries import Node
from retentive.types import Message

HistoryMode = Literal["new", "whole", "tail", "turn"]
"""What a caller hands over.

- "new": only messages that are not stored yet.
- "whole": the whole conversation. Where it differs from the stored one, a new branch begins.
- "tail": some end of the conversation, or a copy of it with fresh ids, and then what is new.
- "turn": what the run in progress has produced, perhaps after its request or its window. It never begins a branch.
"""


class Placed(NamedTuple):
    """A message, and its position on the branch."""

    position: int
    message: Message
    """As it was given, with any secrets in it."""


def place(editor: BranchEditor, messages: Sequence[Message], mode: HistoryMode, request: str = "") -> list[Placed]:
    """Stores the messages that the branch lacks. `request` is the node that began the turn, for the mode "turn"."""
    if mode in ("whole", "tail"):
        messages = restore_history(editor.tree, messages)
    if mode == "tail" and len(editor):  # the application's prompt comes with every turn, and may change each time
        messages = messages[next((at for at, each in enumerate(messages) if not _is_prompt(each)), 0) :]
    if mode == "turn":
        messages = _after_recorded(editor, messages, request)
    start = 0 if mode == "whole" else _repeat_start(editor, messages) if mode == "tail" else None
    requests = (at for at, message in enumerate(messages) if message.role == "user" and mode in ("whole", "tail"))
    retold = max(requests, default=0)  # only the latest request is being said now
    if start is None:
        positions = editor.add(messages, retold)
    else:
        positions = editor.sync(messages, start, by_content=mode == "tail", retold=retold)
    if any(node.message.role == "user" and id == node.id for id, node in editor.added):
        in_progress.release(editor.batch.partition.backend, editor.batch.partition.owner, editor.thread)
    learn_from_usage(editor)
    return list(map(Placed, positions, messages))


def _is_prompt(message: Message) -> bool:
    return message.role == "system" and not message.inline


def _repeat_start(editor: BranchEditor, messages: Sequence[Message]) -> int | None:
    """Finds where the messages repeat the branch: at a known id, at its opening, or over all of its end."""
    if messages and (known := editor.locate(messages[0].id)) is not None:
        return known
    first = next((at for at in range(len(editor)) if not _is_prompt(editor.node_at(at).message)), 0)
    for start in (first, *range(max(len(editor) - len(messages), first + 1), len(editor))):
        common = editor.agreement(messages, start, by_content=True)
        # A user may well say the same thing twice. Only an answer shows that this is a copy.
        answered = any(message.role == "assistant" for message in messages[:common])
        if answered and (start == first or start + common == len(editor)):
            return start
    return None


def _after_recorded(editor: BranchEditor, given: Sequence[Message], request: str) -> list[Message]:
    """Returns those that come after the request, and after what the turn has already recorded."""
    asked = editor.tree.position(request)
    turn = [] if asked is None else [editor.node_at(at) for at in range(asked, len(editor))]
    messages = [without_advice(message) for message in unjoined(given) if not is_scaffolding(message)]
    messages = [stored_result(editor.tree, message) for message in messages]
    requests = (at for at in reversed(range(len(messages) if turn else 0)) if messages[at].role == "user")
    retold = next((at for at in requests if _stands_for(editor, turn[0], messages[at])), None)
    messages = messages if retold is None else messages[retold + 1 :]
    for overlap in range(min(len(turn) - 1, len(messages)), 0, -1):
        if all(map(partial(_stands_for, editor), turn[-overlap:], messages)):
            return messages[overlap:]
    if retold is None:
        return messages
    # The turn is told from its start, and another writer's messages may lie among those that it recorded.
    recorded = iter(turn[1:])
    return list(dropwhile(lambda given: any(_stands_for(editor, node, given) for node in recorded), messages))


def _stands_for(editor: BranchEditor, node: Node, given: Message) -> bool:
    stored = node.message
    same_place = (given.role, given.tool_call_id) == (stored.role, stored.tool_call_id)
    return given.id == stored.id or bool(same_place and preview_handle(given)) or editor.holds(node, given)
