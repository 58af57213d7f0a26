"""Defines how the suite drives an agent, and the prompt, tool and image that the agent must use."""

import base64
from collections.abc import AsyncGenerator, Sequence
from typing import NamedTuple, Protocol

SYSTEM = "Answer in metres."
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)
PNG_URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"

SETUPS = {
    "reasoning": "The agent uses Anthropic's client, whose replies have signed thinking blocks.",
    "structured": "The agent asks for an object with one string, `answer`, as the model's own JSON output.",
    "retry": "The agent makes a failed model call once more.",
    "approval": "`look_up` pauses the run for approval, and `say` gives it.",
    "handoff": "The agent can pass work to another, as `handoff_order` asks. Each has an adapter if there is a memory.",
    "edit_before": "Middleware listed before the adapter edits each request, and not the history.",
    "edit_after": "The same middleware is listed after the adapter.",
    "summarise_before": "The framework's own summariser, with a low threshold, is listed before the adapter.",
    "summarise_after": "The same summariser is listed after the adapter.",
}
"""The variations of the agent that a `TransparentDriver` may offer."""


class Medium(NamedTuple):
    """An image, a sound or a document."""

    media_type: str
    data: bytes

    @property
    def base64(self) -> str:
        """Returns the data as a provider is sent it."""
        return base64.b64encode(self.data).decode()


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


class TransparentDriver(StreamingDriver, Protocol):
    """Runs the same agent with or without Retentive.

    With `None` for its memory the agent has no adapter, and keeps each thread's history in the framework's own way.
    It may be given `setup=`, one of `SETUPS`. With `include_base_tools=False` it has no memory tools.
    """

    async def show(self, media: Sequence[Medium], text: str, thread: str) -> None:
        """Runs one turn whose request is the media and then the text."""
