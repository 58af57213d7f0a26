"""The window of last resort: the request and the latest steps that fit, with no summary and no preview.

It serves when building the proper window fails, so it shares as little code with that as it can.
"""

from collections.abc import Mapping
from dataclasses import replace

from retentive.context.sizes import size_of
from retentive.context.tokens import TokenCounter
from retentive.context.window.scaffolding import UNANSWERED
from retentive.context.window.view import opening_prompt
from retentive.data.threads.tree import MessageTree
from retentive.types import Message
from retentive.types.pairing import exchanges

_LEAST_CHARS = 16


def trimmed_window(
    tree: MessageTree, budget: int, count: TokenCounter, unmasked: Mapping[str, Message]
) -> list[Message]:
    """Returns a valid window within the budget, by dropping the oldest messages and cutting any that is too large."""

    def size(messages: list[Message]) -> int:
        return sum(size_of(message, count) for message in messages)

    def within(step: list[Message], room: int) -> list[Message]:
        chars = max((len(message.text) for message in step), default=0) or _LEAST_CHARS
        while size(step) > room and chars >= _LEAST_CHARS:
            step, chars = [_cut(message, chars) for message in step], chars // 2
        return step if size(step) <= room else []

    nodes = tree.branch[len(opening := opening_prompt(tree)) :][-budget:]
    prompt = within([tree.copy(node) for node in opening if tree.message(node).inline], budget // 2)
    asked = next((node for node in reversed(tree.branch) if tree.message(node).role == "user"), None)
    request = within([unmasked.get(asked) or tree.copy(asked)] if asked else [], (budget - size(prompt)) // 2)
    room, at = budget - size(prompt) - size(request), nodes.index(asked) if asked in nodes else -1
    before, after = (
        _steps([unmasked.get(node) or tree.copy(node) for node in part])
        for part in (nodes[: max(at, 0)], nodes[at + 1 :])
    )
    after[-1:] = [within(step, room) for step in after[-1:]]
    kept: list[list[Message]] = []
    for step in reversed([*before, *after]):
        if (room := room - size(step)) < 0:
            break
        kept.insert(0, step)
    split = max(len(kept) - len(after), 0)
    earlier, answering = ([message for step in part for message in step] for part in (kept[:split], kept[split:]))
    start = next((index for index, message in enumerate(earlier) if message.role == "user"), len(earlier))
    return [*prompt, *earlier[start:], *request, *answering]


def _steps(messages: list[Message]) -> list[list[Message]]:
    """Groups each message with a result for every one of its calls. A result that answers none is left out."""
    steps = []
    for start, _, results in exchanges(messages):
        if (message := messages[start]).role in ("user", "assistant"):
            answers = (
                Message("tool", UNANSWERED, tool_call_id=call.id, status="error") if found is None else messages[found]
                for call, found in zip(message.tool_calls, results, strict=True)
            )
            steps.append([message, *answers])
    return steps


def _cut(message: Message, chars: int) -> Message:
    text = message.text if len(message.text) <= chars else f"{message.text[:chars]}…"
    calls = [
        call if len(call.arguments) <= chars else replace(call, args={}, raw_args=None) for call in message.tool_calls
    ]
    return replace(message, text=text, tool_calls=calls, server_calls=(), reasoning="", media=0, native=None)
