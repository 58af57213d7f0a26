"""The choices that an application makes when it opens a store."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from typing import Protocol

from retentive.types import Message

ON_ERROR = ("log", "raise")


class Summarizer(Protocol):
    def __call__(self, texts: Sequence[str], /, *, max_tokens: int) -> str:
        """`texts` are earlier summaries and messages, oldest first, and are never empty."""


Extractor = Callable[[list[Message]], Iterable[tuple[str, Iterable[str]]]]
"""Takes a closed thread's messages, and returns facts, each with the ids of the messages that it rests on."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """`Memory` explains each of these."""

    count_tokens: Callable[[str], int]
    is_error: Callable[[str], bool]
    timezone: tzinfo
    require_user: bool
    on_error: str
    summarizer: Summarizer | None
    extractor: Extractor | None
    model_timeout: float
    retention: timedelta | None
