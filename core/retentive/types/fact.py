"""A remembered fact, and the vocabularies that describe one."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from retentive.types.display import Displayed
from retentive.types.text import clip

KINDS = (
    "conversational",
    "knowledge_base",
    "entity",
    "workflow",
    "skills",
    "tool_log",
    "toolbox",
    "summary",
    "file",
    "persona",
)
CATEGORIES = ("preference", "fact", "decision", "context", "note", "identity")
TIERS = ("working", "durable", "archive")
SCOPES = ("session", "agent", "project", "global")


@dataclass(frozen=True, slots=True, kw_only=True)
class Record(Displayed):
    """One version of something remembered."""

    id: str
    """The same for every version."""
    text: str
    at: datetime
    """When it was said or saved."""
    title: str | None = None
    key: str | None = None
    kind: str = "knowledge_base"
    category: str = "note"
    tier: str = "durable"
    scope: str = "global"
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    discovered: date | None = None
    """The day the fact became known."""
    expires: datetime | None = None
    pinned: bool = False
    """Shown in every context."""
    version: int = 1
    name: str | None = None
    """An entity's name."""
    entity_type: str | None = None
    """What an entity is, such as "person"."""
    source: str | None = None
    """The path of the file that the text came from."""
    thread: str | None = None
    agent: str | None = None
    project: str | None = None
    similar: "tuple[Record, ...]" = field(default=(), compare=False, repr=False)
    """On the result of `remember`: close memories that were already there, in case one should be updated."""

    def __repr__(self) -> str:
        key = f", key={self.key!r}" if self.key else ""
        return f"Record({self.id!r}, {clip(self.text, 80)!r}{key})"
