"""Matching a window with the messages that a framework holds, so that what is unchanged goes back as it came."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from retentive.adapters.edits import Edits
from retentive.context.window.previews import mark_of
from retentive.types import Message

T = TypeVar("T")


def originals(window: Sequence[Message], held: Iterable[tuple[Message, T]]) -> list[T | None]:
    """Returns the framework's own object for each message that the window shows unchanged, and None for the others.

    `held` pairs each of the framework's objects with its conversion, oldest first.
    """
    shown = {message.id for message in window} - {None}
    by_id: dict[str | None, tuple[Message, T]] = {}
    by_content: defaultdict[Hashable, list[tuple[Message, T]]] = defaultdict(list)
    for pair in held:
        if pair[0].id in shown:
            by_id[pair[0].id] = pair
        else:
            by_content[_content(pair[0])].append(pair)
    found: list[T | None] = []
    for message in reversed(window):  # a window and a framework's history end at the same message
        alike = by_content[_content(message)]
        match = by_id.get(message.id) or (alike.pop() if alike else None)
        # A window drops `native` to drop a signature that no longer holds.
        whole = message.native and mark_of(message) in (None, "copy")
        found.append(match[1] if match and whole and _same(message, match[0]) else None)
    return found[::-1]


def edits_between(held: Sequence[Message], sent: Sequence[Message]) -> Edits[Message]:
    """Returns what other middleware changed, for a framework whose messages have no lasting ids."""
    return Edits(held, sent, _content, _same)


def with_inline_system(messages: Iterable[Message], *, begun: bool = False) -> list[Message]:
    """Marks as `inline` each system message that comes after the conversation has `begun`."""
    marked = []
    for message in messages:
        begun = begun or message.role != "system"
        marked.append(replace(message, inline=True) if begun and message.role == "system" else message)
    return marked


def _content(message: Message) -> Hashable:
    return message.role, message.text, message.tool_call_id, tuple(call.id for call in message.tool_calls)


def _same(one: Message, other: Message) -> bool:
    def said(message: Message) -> object:
        calls = [(call.name, call.args, call.result) for call in (*message.tool_calls, *message.server_calls)]
        return _content(message), message.reasoning, calls, message.media and message.native

    return said(one) == said(other)
