"""Measures of a list of OpenAI-style messages, written without Retentive's own window code so as to check it."""

from functools import cache

from retentive.context.tokens import count_tokens

_tokens = cache(count_tokens)


def _texts(message):
    content = message.get("content") or ""
    yield content if isinstance(content, str) else "".join(block.get("text", "") for block in content)
    for call in message.get("tool_calls") or ():
        yield from (call["function"]["name"], call["function"]["arguments"])


def size(messages):
    return sum(4 + sum(map(_tokens, _texts(message))) for message in messages)


def text_of(messages):
    return "\n".join(text for message in messages for text in _texts(message))


def is_paired(messages):
    """Every call is answered before anything else is said, and every result answers a call."""
    waiting = []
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
