"""Matching a window with the messages that a framework holds, so that what is unchanged goes back as it came."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from retentive.adapters.edits import Edits
from retentive.context.window.previews import mark_of
from retentive.storage.ids import derived_id
from retentive.types import Message
from retentive.types.pairing import exchanges

T = TypeVar("T")
_CALL_ID = re.compile(r"[a-zA-Z0-9_-]+")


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


def awaited_results(history: Iterable[Message], messages: Iterable[Message]) -> list[Message]:
    """Returns those of `messages` that answer a call for which `history` has no result, however long ago it was."""
    waiting = set[str | None]()
    for message in history:
        waiting.update(call.id for call in message.tool_calls)
        if message.role == "tool":
            waiting.discard(message.tool_call_id)
    results = {each.tool_call_id: each for each in messages if each.role == "tool" and each.tool_call_id in waiting}
    return list(results.values())


def with_inline_system(messages: Iterable[Message], *, begun: bool = False) -> list[Message]:
    """Marks as `inline` each system message that comes after the conversation has `begun`."""
    marked = []
    for message in messages:
        begun = begun or message.role != "system"
        marked.append(replace(message, inline=True) if begun and message.role == "system" else message)
    return marked


def with_call_ids(window: Sequence[Message], format: str) -> list[Message]:
    """Gives new ids to another framework's calls and results, where theirs are missing, repeated or ill formed.

    `format` is the adapter's own key in `Message.native`. Messages that have it go back as they came.
    """
    messages, used = list(window), set[str | None]()
    for start, _, results in exchanges(window):
        asking, calls = window[start], list(window[start].tool_calls)
        for index, (call, at) in enumerate(zip(asking.tool_calls, results, strict=True)):
            # A preview has no payload to say whose it is, and its id may be one that its own provider needs.
            fits = call.id and (not asking.native or (_CALL_ID.fullmatch(call.id) and call.id not in used))
            used.add(call.id)
            if format in (asking.native or {}):
                continue
            if not fits:
                calls[index] = replace(call, id=f"call_{derived_id(asking.id, index)}")
                messages[start] = replace(asking, tool_calls=calls, native=None)
            if at is not None and window[at].tool_call_id != calls[index].id:
                messages[at] = replace(window[at], tool_call_id=calls[index].id, native=None)
    return messages


def _content(message: Message) -> Hashable:
    return message.role, message.text, message.tool_call_id, tuple(call.id for call in message.tool_calls)


def _same(one: Message, other: Message) -> bool:
    def said(message: Message) -> object:
        calls = [(call.name, call.args, call.result) for call in (*message.tool_calls, *message.server_calls)]
        return _content(message), message.reasoning, calls, message.media and message.native

    return said(one) == said(other)
