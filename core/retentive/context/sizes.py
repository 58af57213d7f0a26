"""What a message costs in a window."""

from retentive.context.tokens import TokenCounter
from retentive.types import Message

PER_MESSAGE = 4
PER_MEDIUM = 1000
"""An image or a file. Providers charge from about 85 to 1,600 tokens for an image."""
_HUGE_CHARS = 4_000_000


def size_of(message: Message, count: TokenCounter) -> int:
    """Counts the tokens of all that a message sends: text, name, tool names and arguments, reasoning and media."""
    texts = [message.text, message.name, message.reasoning]
    texts += [part for call in message.tool_calls for part in (call.name, call.arguments)]
    # No budget holds a text that long, so it is not worth a second of counting.
    tokens = sum(len(text) if len(text) > _HUGE_CHARS else count(text) for text in filter(None, texts))
    return PER_MESSAGE + PER_MEDIUM * message.media + tokens
