"""Writing a window in the format of the client's provider."""

import base64
import json
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from retentive import Message, RunOptions, formats
from retentive.server.schemas import Body, Json, Tokens

DEFAULTS = RunOptions()

Window = Annotated[list[Json], Field(description="Send this as the provider's `messages`, `input` or `contents`.")]


class WindowOptions(Body):
    """How a window is to be built."""

    format: Literal["openai_chat", "openai_responses", "anthropic", "gemini", "bedrock"] = "openai_chat"
    max_tokens: Tokens = DEFAULTS.max_tokens
    """The window's budget. Your system prompt and tool schemas come on top."""

    def written(self, window: Sequence[Message]) -> list[Json]:
        """Returns the messages in the format that was asked for."""
        messages: list[Json] = getattr(formats, self.format).write(window)
        if self.format == "bedrock":  # its SDK for Python takes files as bytes, which are base64 on the wire
            messages = json.loads(json.dumps(messages, default=lambda data: base64.b64encode(data).decode()))
        return messages
