"""Measures lists of OpenAI-style messages, without Retentive's own window code so as to check it."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from retentive.context.tokens import count_tokens

Json = dict[str, Any]

_tokens = cache(count_tokens)


def text_in(message: Json) -> str:
    """Returns a message's text, without its tool calls."""
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


def _texts(message: Json) -> Iterator[str]:
    content = message.get("content") or ""
    yield content if isinstance(content, str) else "".join(block.get("text", "") for block in content)
    for call in message.get("tool_calls") or ():
        yield from (call["function"]["name"], call["function"]["arguments"])


def size(messages: list[Json]) -> int:
    """Counts the tokens of the messages, with four more for the framing of each."""
    return sum(4 + sum(map(_tokens, _texts(message))) for message in messages)


def text_of(messages: list[Json]) -> str:
    """Returns the text of all the messages and of their tool calls."""
    return "\n".join(text for message in messages for text in _texts(message))


def is_paired(messages: list[Json]) -> bool:
    """Tells whether every call is answered before anything else is said, and every result answers a call."""
    waiting: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                return False
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return False
        else:
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
    return not waiting
