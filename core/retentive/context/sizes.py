"""What a message costs in a window."""

from retentive.context.media import UNSIZED, media_tokens
from retentive.context.tokens import TokenCounter
from retentive.formats.native import is_base64, opaque_strings
from retentive.types import Message
from retentive.types.plain import as_text

PER_MESSAGE = 4
_HUGE_CHARS = 4_000_000
_SEALED_CHARS_PER_TOKEN = 6
"""Encrypted reasoning and search results are billed as the text that they hide."""


def size_of(message: Message, count: TokenCounter) -> int:
    """Counts the tokens of all that a message sends: text, name, calls, reasoning and opaque content."""
    texts = [message.text, message.name, message.reasoning]
    for call in (*message.tool_calls, *message.server_calls):
        texts += [call.name, call.arguments, as_text(call.result)]
    tokens, unsized = PER_MESSAGE, message.media
    for value, described_as, sealed in opaque_strings(message) if message.native else ():
        if sealed:
            tokens += len(value) // _SEALED_CHARS_PER_TOKEN
        elif message.media and is_base64(value):
            tokens, unsized = tokens + media_tokens(value, described_as), unsized - 1
        elif message.media:  # a document given as text, or a block of unknown type
            texts.append(value)
    # No budget holds a text that long, so it is not worth a second of counting.
    tokens += sum(len(text) if len(text) > _HUGE_CHARS else count(text) for text in filter(None, texts))
    return tokens + UNSIZED * max(unsized, 0)
