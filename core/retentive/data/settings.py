"""The choices that an application makes when it opens a store."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from typing import Protocol

from retentive.types import Message

ON_ERROR = ("log", "raise")


class Summarizer(Protocol):
    """A function that writes a summary, usually by calling the application's model."""

    def __call__(self, texts: Sequence[str], /, *, max_tokens: int) -> str:
        """Returns a summary. `texts` are earlier summaries and messages, oldest first, and are never empty."""


Completer = Callable[[str], str | Awaitable[str]]
"""Takes a prompt, and returns a model's reply."""

Extractor = Callable[[list[Message]], Iterable[tuple[str, Iterable[str]]]]
"""Takes a closed thread's messages, and returns facts, each with the ids of the messages that it rests on."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """The settings of an open store. `Memory` explains each of them."""

    count_tokens: Callable[[str], int]
    is_error: Callable[[str], bool]
    timezone: tzinfo
    require_user: bool
    on_error: str
    summarizer: Summarizer | None
    extractor: Extractor | None
    llm: Completer | None
    model_timeout: float
    retention: timedelta | None
