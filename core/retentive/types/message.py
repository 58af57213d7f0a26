"""Messages, and the summaries that stand in for them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any, Protocol

from retentive.errors import NotFoundError
from retentive.pickles import reads_old_pickles
from retentive.types import openai_message
from retentive.types.display import Displayed
from retentive.types.limits import checked_name, checked_text, one_of
from retentive.types.text import clip
from retentive.types.times import as_moment
from retentive.types.trace import ToolCall, call_status

ROLES = ("system", "user", "assistant", "tool")
_ROLE_SYNONYMS = {"developer": "system", "human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}


@reads_old_pickles
@dataclass(frozen=True, slots=True)
class Message(Displayed):
    """One message of a conversation, in no framework's form."""

    role: str
    text: str = ""
    name: str | None = None
    """The speaker, or for a tool result the tool."""
    at: datetime | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    id: str | None = None
    """Unique within a thread. The store gives one to a message that has none."""
    tool_calls: Sequence[ToolCall] = ()
    tool_call_id: str | None = None
    status: str | None = None
    """How the call that this result answers ended, if the framework says."""
    reasoning: str = ""
    """Reasoning that is sent back with the message, and so counts against a budget."""
    media: int = 0
    """How many images, files and blocks of unknown type the native payload carries."""
    native: dict[str, Any] | None = field(default=None, repr=False)
    """The message in its framework's own form, under the framework's name."""
    is_receipt: bool = False
    """Whether this result only acknowledges a structured answer. It is sent, and never searched."""
    server_calls: Sequence[ToolCall] = ()
    """Tools that the provider ran within this reply, such as a web search, each with its result as text."""
    inline: bool = False
    """Whether this system message is part of the conversation, so that a window shows it in its place."""
    input_tokens: int | None = field(default=None, compare=False)
    """The provider's own count of the request that this reply answers, cached tokens included."""

    def __post_init__(self) -> None:
        settle = partial(object.__setattr__, self)
        if self.role not in ROLES:
            settle("role", one_of(_ROLE_SYNONYMS.get(str(self.role).strip().lower(), self.role), ROLES, "role"))
        settle("text", "" if self.text is None else checked_text(self.text, "A message's text"))
        settle("tool_calls", tuple(self.tool_calls))
        settle("server_calls", tuple(self.server_calls))
        for name in ("name", "tool_call_id", "reasoning"):
            if getattr(self, name) is not None:
                checked_text(getattr(self, name), f"A message's {name}")
        if self.at is not None:
            settle("at", as_moment(self.at, "A message's time"))
        if self.id is not None:
            checked_name(self.id, "A message's id")
        if self.status is not None:
            settle("status", call_status(self.status))

    def __repr__(self) -> str:
        calls = f", calls={[call.name for call in self.tool_calls]}" if self.tool_calls else ""
        return f"Message({self.role!r}, {clip(self.text, 80)!r}{calls})"

    @property
    def tags(self) -> tuple[str, ...]:
        """Returns the tags that filters match, which are given as `metadata["tags"]`."""
        given = self.metadata.get("tags") if isinstance(self.metadata, dict) else None
        return tuple(tag for tag in (given if isinstance(given, list | tuple) else [given]) if isinstance(tag, str))

    @classmethod
    def from_openai(cls, message: Mapping[str, Any]) -> "Message":
        """Reads a chat-completions message. It may also carry `id`, `metadata` and `at` or `timestamp`."""
        fields, payload = openai_message.read(message)
        parsed = cls(**fields)
        payload["role"] = parsed.role if payload["role"] not in ("developer", "function") else payload["role"]
        return parsed if parsed._openai_form() == payload else replace(parsed, native={"openai": payload})

    def to_openai(self) -> dict[str, Any]:
        """Returns the chat-completions form. A message that was read from that form comes back exactly.

        The exception is a name that OpenAI would refuse: "Ada Lovelace" becomes "Ada_Lovelace".
        """
        return openai_message.with_acceptable_name((self.native or {}).get("openai") or self._openai_form())

    def _with_metadata(self, metadata: dict[str, Any]) -> "Message":
        """Copies the message without checking it again, which a window would do for each of hundreds."""
        copy = object.__new__(Message)
        for name in Message.__slots__:
            object.__setattr__(copy, name, metadata if name == "metadata" else getattr(self, name))
        return copy

    def _openai_form(self) -> dict[str, Any]:
        return openai_message.write(self.role, self.text, self.name, self.tool_calls, self.tool_call_id)


class _SdkObject(Protocol):
    def model_dump(self) -> dict[str, Any]: ...


MessageLike = Message | Mapping[str, Any] | _SdkObject


class _Expandable(Displayed):
    """A base that keeps the link to the store out of the fields, so that a summary compares and pickles as data."""

    __slots__ = ("_expand",)


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary(_Expandable):
    """A text that stands in for a run of messages. The originals stay in the store."""

    id: str
    text: str
    thread: str
    at: datetime
    source_ids: tuple[str, ...]
    """The messages and lower summaries that it replaces, oldest first."""
    message_count: int
    """How many messages it covers, through every level."""
    level: int = 1
    tier: str = "durable"

    def __repr__(self) -> str:
        return f"Summary({self.id!r}, {self.message_count} messages, {clip(self.text, 80)!r})"

    def originals(self) -> list[Message]:
        """Returns the messages that this summary stands for, as `memory.expand(summary.id)` does."""
        expand: Callable[[str], list[Message]] | None = getattr(self, "_expand", None)
        if expand is None:
            raise NotFoundError(f"This copy of the summary is not tied to a store. Use memory.expand({self.id!r}).")
        return expand(self.id)

    def _tied_to(self, expand: Callable[[str], list[Message]]) -> "Summary":
        object.__setattr__(tied := replace(self), "_expand", expand)
        return tied
