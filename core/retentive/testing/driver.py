"""Defines how the suite drives an agent, and the prompt, tool and image that the agent must use."""

import base64
from collections.abc import AsyncGenerator
from typing import Protocol

SYSTEM = "Answer in metres."
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)
PNG_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"


def look_up(code: str, lines: int = 1) -> str:
    """Looks an order up."""
    if code == "bad":
        return "Error: no such order"
    return "\n".join(f"Order {code}, parcel {number}: shipped from the depot." for number in range(lines))


class Driver(Protocol):
    """Runs an agent that has the adapter, `SYSTEM` as its system prompt, `look_up` and the memory tools.

    The suite makes one with `driver(memory, url, **options)`. The agent's OpenAI client must have `url` as its base
    URL. The options, such as `max_tokens`, are for the adapter.
    """

    async def say(self, text: str, thread: str, user: str | None = None, image: bool = False) -> None:
        """Runs one turn to its end, and lets a model's error through.

        Without `user`, the turn is that of the memory's own user. With `image`, `PNG` comes ahead of the text.
        """


class StreamingDriver(Driver, Protocol):
    """Runs an agent that can also stream."""

    def stream(self, text: str, thread: str) -> AsyncGenerator[object, None]:
        """Yields the chunks of one turn. Closing the generator closes the framework's stream."""
