"""What recall returns."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from retentive.types.display import Displayed
from retentive.types.text import clip


class Reason(StrEnum):
    """Why something is in a context, or is not."""

    PERSONA = "persona"
    PINNED = "pinned"
    RECENT = "recent"
    PROFILE = "profile"
    RELEVANT = "relevant"
    CORRECTION = "may correct an earlier item"
    SIMILAR_TASK = "similar task"
    LAST_CONVERSATION = "the last conversation"
    TOLD = "told by the user"

    IRRELEVANT = "not relevant enough"
    NO_ROOM = "no room in the budget"
    REPEAT = "repeats another item"
    SHOWN_ALREADY = "shown already"
    DISTILLED = "a fact that was distilled from it takes its place"
    EARLIER_BLOCK = "it holds an earlier recall"
    OLD_TASK = "an earlier task much like this one"
    PASSING_STEP = "a passing step of another thread's work"
    FAILED_RUN = "its run was graded a failure"
    NOTHING_TO_TEACH = "its run has nothing more to teach"
    NOT_CALLABLE = "a tool that the agent cannot call"


@dataclass(frozen=True, kw_only=True)
class Hit(Displayed):
    """One result of a search or of recall, with its score and the reasons for it."""

    id: str
    ref: str
    """The short id shown to models. It equals `id`, except for a message that came with an id of its own."""
    text: str
    """The whole text, or for a long one the passage that matched."""
    kind: str
    at: datetime
    score: float = 0.0
    """From 0 to 1, and low for every hit of an unrelated query. In a context, how likely the request needs it."""
    title: str | None = None
    thread: str | None = None
    project: str | None = None
    """The project that it is kept to."""
    role: str | None = None
    """Set for messages only."""
    name: str | None = None
    """A message's speaker, or the name of a tool or an entity."""
    category: str | None = None
    tier: str = "durable"
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    source: str | None = None
    """Where a memory came from, such as a file's path."""
    section: str | None = None
    """The page or heading under which a file's passage stands."""
    shared: bool = False
    partial: bool = False
    """Whether `text` is a passage of something longer."""
    why: dict[str, float] = field(default_factory=dict, repr=False)
    """What each signal added to the rank."""
    reason: str | None = None
    """In a context: why it was kept or dropped."""
    tokens: int = 0
    """In a context: what its line costs."""
    statement: str | None = None
    """The id of the statement that it quotes, by which that sentence alone is corrected, pinned or forgotten."""
    in_profile: bool = False
    """Set by `statements()`."""
    pinned: bool = False
    """Whether its memory is pinned, or the statement that it quotes."""
    withdrawn_by: tuple[str, ...] = ()
    """Set by `statements()`: the later statements that may take this one back."""
    order: int = field(default=0, repr=False, compare=False)
    """Rises in the order of writing, which settles ties of `at`."""

    @property
    def place(self) -> str | None:
        """Returns the title, followed for a file's passage by its page or heading."""
        return ", ".join(filter(None, (self.title, self.section))) or None

    def _with(self, **changes: Any) -> "Hit":
        """Copies the hit as `dataclasses.replace` does, in a tenth of the time.

        One context makes hundreds of copies.
        """
        changed = object.__new__(Hit)
        vars(changed).update(vars(self), **changes)
        return changed

    def __repr__(self) -> str:
        return f"Hit({self.score:.2f}, {self.id!r}, {self.name or self.role or self.kind!r}, {clip(self.text, 80)!r})"


@dataclass(frozen=True, slots=True, kw_only=True)
class Context(Displayed):
    """Text for a prompt, with an account of what went into it."""

    text: str = ""
    tokens: int = 0
    max_tokens: int = 0
    items: list[Hit] = field(default_factory=list)
    dropped: list[Hit] = field(default_factory=list)

    def __repr__(self) -> str:
        return (
            f"Context({self.tokens} of {self.max_tokens} tokens, {len(self.items)} kept, {len(self.dropped)} dropped)"
        )

    def __str__(self) -> str:
        return self.text
