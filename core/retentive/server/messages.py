"""Reading a request's messages, and writing a window, in the format of the client's provider."""

import base64
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field

from retentive import Message, RunOptions, formats
from retentive.adapters import derived_id
from retentive.server.schemas import Body, Json, Tokens

DEFAULTS = RunOptions()

Format = Literal["openai_chat", "openai_responses", "anthropic", "gemini", "bedrock"]
Window = Annotated[list[Json], Field(description="Send this as the provider's `messages`, `input` or `contents`.")]


class InFormat(Body):
    """A request that holds a provider's messages."""

    format: Format | None = None
    """That of the messages, both ways. By default any is recognised, and a window is in `openai_chat`."""


class WindowOptions(InFormat):
    """How a window is to be built."""

    max_tokens: Tokens = DEFAULTS.max_tokens
    """The window's budget. Your system prompt and tool schemas come on top."""

    def written(self, window: Sequence[Message]) -> list[Json]:
        """Returns the messages in the format that was asked for."""
        messages: list[Json] = getattr(formats, self.format or "openai_chat").write(window)
        if self.format == "bedrock":  # its SDK for Python takes files as bytes, which are base64 on the wire
            messages = json.loads(json.dumps(messages, default=lambda data: base64.b64encode(data).decode()))
        return messages


def read_messages(
    given: str | Sequence[Json], role: str, format: Format | None = None, seed: str | None = None
) -> list[Message]:
    """Reads a request's messages, or a text from `role`. With a `seed` they get ids by which a retry is known."""
    read = formats.as_messages if format is None else getattr(formats, format).read
    messages = [Message(role, given)] if isinstance(given, str) else read(given)
    # The client sends a window on as it is, so a system message that it gave us has to be in there.
    messages = [replace(each, inline=True) if each.role == "system" else each for each in messages]
    if seed is None:
        return messages
    return [replace(each, id=each.id or derived_id(seed, at)) for at, each in enumerate(messages)]
