"""The rows that make up a thread."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, ClassVar, Self

from retentive.data.space import Space, thread_key
from retentive.search.indexing.passages import passages
from retentive.search.language.terms import words
from retentive.storage.entry import ANSWER_PASSAGES, RESULT_CHARS, RESULT_PASSAGES, Document, Entry
from retentive.storage.ids import derived_id, hashed
from retentive.storage.labels import Label, labelled
from retentive.storage.lifecycle import Lifecycle, Retention, TableLayout
from retentive.storage.rows import NEVER, Row
from retentive.types import Hit, Message, Summary
from retentive.types.plain import as_text
from retentive.types.tables import columns_of

FORGOTTEN = "[This message was forgotten.]"
IDLE_AFTER = timedelta(days=1)
DUE_FOR_A_MODEL = NEVER / 2
"""The `due` of a closed thread that has yet to be distilled. Only a process with a model looks that far ahead."""


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """How the provider's token counts for a thread's requests compare with Retentive's."""

    counted: int = 0
    reported: int = 0
    """The two counts of the latest request."""
    counted_change: float = 0.0
    reported_change: float = 0.0
    """How far each has moved from request to request, with older moves weighing less."""
    ratio: float | None = None


@dataclass(frozen=True, kw_only=True)
class Lease:
    """One process's claim to call the application's model for a thread, and what is left of it after a failure."""

    until: float = 0.0
    attempts: int = 0
    retry_at: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Untraced:
    """Consecutive messages of a run that its trace has yet to be given. None of their calls failed."""

    UNMASKED: ClassVar = ("nodes",)

    nodes: tuple[str, ...]
    step: int
    """The number in the trace of the first message's step."""


@dataclass(frozen=True, kw_only=True)
class ThreadHead(Entry, type="thread", lifecycle=Lifecycle(retention=Retention.BY_AGE, erased_as="threads")):
    """A thread's state, including the tip of its current branch."""

    WITH_UNTRACED: ClassVar = "untraced"
    """The lookup of the heads that have `untraced` messages."""

    thread: str
    updated: datetime
    tip: str = ""
    """The last node of the current branch."""
    closed: bool = False
    forked: bool = False
    prompt: str = ""
    """The node that started the latest run."""
    trace: str = ""
    """That run's trace."""
    step_shift: int = 0
    """Added to a message's position to give its step in that trace, once the history before it has been rewritten."""
    untraced: tuple[Untraced, ...] = ()
    """What that trace still lacks, oldest first."""
    distilled: str = ""
    """The last node that facts have been extracted from."""
    read_by_model: str = ""
    """The same, if it was the application's model that read them. Its facts then stand in place of the statements."""
    title: str | None = None
    last_write: str = ""
    """The stamp of the run's step that last added messages, so that a write which is tried again is made once."""
    calibration: Calibration = field(default_factory=Calibration)
    project: str | None = None
    """The isolated project that the thread belongs to, or that of its log."""
    logged: bool = False
    """Whether it is from a coding agent's log, and so in sight of any handle that does not isolate projects."""
    lease: Lease | None = None
    undistilled_since: float | None = None
    """When it was closed, if that left messages which no extractor or model had read."""

    def is_in_sight(self, space: Space) -> bool:
        return self.project in (None, space.project) or (self.logged and not space.isolated)

    def index_columns(self) -> dict[str, Any]:
        once_closed = NEVER if self.undistilled_since is None else DUE_FOR_A_MODEL
        return {
            "id": derived_id("head", self.thread),
            "thread": thread_key(self.thread),
            "lookup": self.WITH_UNTRACED if self.untraced else "",
            "at": self.updated.timestamp(),
            "due": once_closed if self.closed else (self.updated + IDLE_AFTER).timestamp(),
        }


@dataclass(frozen=True, kw_only=True)
class Node(
    Entry,
    type="message",
    lifecycle=Lifecycle(
        retention=Retention.WITH_THREAD,
        erased_as="messages",
        memory_kind="conversational",
        table=TableLayout("messages", ("thread", *columns_of(Message)), lambda entry, _: [entry.message, entry]),
    ),
):
    """A stored message, and its place in the thread's tree."""

    UNMASKED = ("earlier", "turn")

    id: str
    thread: str
    message: Message
    parent: str = ""
    scope: str = Label.GLOBAL
    """The labels that say who can see it."""
    revised: bool = False
    """Whether another version of the message has taken its place."""
    project: str | None = None
    """The isolated project that it was written in."""
    earlier: tuple[str, ...] = ()
    """The fingerprints of what it said until that was corrected or forgotten, which a framework may send again."""
    turn: str = ""
    """The node of the request whose run wrote it, where its place on the branch does not tell that."""

    def rewritten(self, message: Message) -> Self:
        """Returns the node with a redacted form of its message."""
        return replace(self, message=message, earlier=(*self.earlier, fingerprint(str(message.id), self.message)))

    def index_columns(self) -> dict[str, Any]:
        message = self.message
        assert message.at
        acts = any(not call.is_output for call in message.tool_calls)
        return {
            "id": self.id,
            "thread": thread_key(self.thread),
            "lookup": "" if message.id == self.id else message_lookup(str(message.id)),
            "parent": self.parent,
            "labels": labelled(
                Label.kind("conversational"),
                Label.kind("tool_log") if message.role == "tool" else None,
                Label.tier("durable"),
                Label.role(message.role),
                Label.ANSWER if message.role == "assistant" and not acts else None,
                Label.BARE_CALL if acts and not message.text.strip() else None,
                Label.speaker(words(message.name)) if message.name and message.role != "tool" else None,
                *map(Label.tag, message.tags),
                self.scope,
                Label.ISOLATED if self.project and Label.project(self.project) in self.scope.split() else None,
            ),
            "at": message.at.timestamp(),
        }

    def document(self) -> Document | None:
        message, text = self.message, text_with_calls(self.message)
        if self.revised or message.is_receipt or message.role == "system" or not text.strip():
            return None
        embedded = _embedded_passages(message)
        is_tool_text = embedded == RESULT_PASSAGES
        return Document(text, message.name or "", embedded, embedded_chars=RESULT_CHARS if is_tool_text else None)

    def hit(self) -> Hit:
        message = self.message
        assert message.id and message.at
        return Hit(
            id=message.id,
            ref=self.id,
            text=text_with_calls(message),
            kind="tool_log" if message.role == "tool" else "conversational",
            at=message.at,
            thread=self.thread,
            project=self.project,
            role=message.role,
            name=message.name,
            tags=message.tags,
            metadata=message.metadata,
        )


@dataclass(frozen=True, kw_only=True)
class ForgottenNode(Node, type="forgotten", lifecycle=Lifecycle(retention=Retention.WITH_THREAD)):
    """Keeps a forgotten message's place in the tree. The message's own row is deleted, so this one has another id."""

    fingerprint: str
    """Too short to tell what was said, and long enough to know it when a framework sends its history again."""

    @classmethod
    def of_node(cls, node: Node) -> Self:
        old = node.message
        blank = Message(old.role, FORGOTTEN, at=old.at, id=old.id, tool_call_id=old.tool_call_id)
        place = {name: getattr(node, name) for name in ("id", "thread", "parent", "scope", "revised", "earlier")}
        return cls(message=blank, fingerprint=fingerprint(node.id, old), **place)

    def index_columns(self) -> dict[str, Any]:
        return {"id": derived_id(self.TYPE, self.id), "thread": thread_key(self.thread)}

    def document(self) -> None:
        return None

    hit = Entry.hit


@dataclass(frozen=True, kw_only=True)
class Link(Entry, type="link", lifecycle=Lifecycle(retention=Retention.WITH_THREAD)):
    """A node that puts a message that is already stored on another branch."""

    id: str
    thread: str
    target: str
    parent: str = ""

    def index_columns(self) -> dict[str, Any]:
        return {"id": self.id, "thread": thread_key(self.thread)}


@dataclass(frozen=True, kw_only=True)
class RecalledLine:
    """One item of a context, as it is shown."""

    UNMASKED: ClassVar = ("reason", "why")
    """They hold only Retentive's own words."""

    ref: str
    section: str
    text: str
    group: str = ""
    """A line that it shares with its neighbours, such as the day of a conversation."""
    order: tuple[float, ...] = ()
    """Its place within the section."""
    quotes: str = ""
    """The statement that it shows, if any."""
    seq: int = 0
    """The change of the row that it shows, which tells whether the row has been updated since."""
    reason: str = ""
    score: float = 0.0
    why: dict[str, float] = field(default_factory=dict)
    """Why it was recalled, how well it matched, and what search saw in it. No model is shown these."""


@dataclass(frozen=True, kw_only=True)
class Recalled(Entry, type="recalled", lifecycle=Lifecycle(retention=Retention.WITH_THREAD)):
    """The block recalled for a user's message. It is replayed unchanged, so that each request extends the last."""

    thread: str
    node: str
    lines: tuple[RecalledLine, ...]
    """Most important first."""
    nearly: tuple[RecalledLine, ...] = ()
    """The best of what was left out, without its text."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": derived_id("recalled", self.node), "thread": thread_key(self.thread), "lookup": self.node}


@dataclass(frozen=True, kw_only=True)
class Advice(Entry, type="advice", lifecycle=Lifecycle(retention=Retention.WITH_THREAD)):
    """What got past a failure before. A window shows it at the end of the result that failed in the same way."""

    thread: str
    node: str
    text: str
    source_ids: tuple[str, ...] = ()
    """The traces that it was learnt from. It is shown only while they exist, and is deleted with them."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": derived_id(self.TYPE, self.node), "thread": thread_key(self.thread), "lookup": self.node}


def quoted_by(row: Row) -> list[str]:
    """Lists the rows that a recalled block or a piece of advice was made from. Any other row quotes none."""
    if row.type == Recalled.TYPE:
        return [line.ref for line in Recalled.of(row).lines]
    return list(Advice.of(row).source_ids) if row.type == Advice.TYPE else []


@dataclass(frozen=True, kw_only=True)
class Shrinking(Entry, type="shrinking", lifecycle=Lifecycle(exported=False, retention=Retention.WITH_THREAD)):
    """Says that windows show a branch's old steps in brief. It is stored so that each request extends the last."""

    UNMASKED = ("spared",)

    thread: str
    budget: int
    made_at: str
    """The branch's tip at the time."""
    last: str
    """The last node that is shown in brief."""
    spared: tuple[str, ...] = ()
    """Earlier nodes that stay whole."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": derived_id(self.TYPE, self.made_at, self.budget), "thread": thread_key(self.thread)}


@dataclass(frozen=True, kw_only=True)
class StoredSummary(
    Entry,
    type="summary",
    lifecycle=Lifecycle(
        retention=Retention.WITH_THREAD,
        erased_as="summaries",
        memory_kind="summary",
        table=TableLayout("summaries", columns_of(Summary), lambda entry, _: [entry.summary]),
    ),
):
    """A summary, and the span of a branch that it stands for."""

    UNMASKED = ("task",)

    summary: Summary
    first: str
    last: str
    budget: int | None = None
    """The budget of the window that needed it. None when it was asked for, in which case every window uses it."""
    request: str = ""
    """The user's request in force where the span ends."""
    keeps_request: bool = False
    """Whether that request was still being worked on, and so stays in view."""
    task: str = ""
    """The user's message that set the work, which may be earlier than that request."""
    keeps_task: bool = False
    made_at: str = ""
    """The branch's tip at the time. Reasoning up to there was signed for a prefix that is gone."""
    digest: dict[str, Any]
    scope: str = Label.GLOBAL

    def index_columns(self) -> dict[str, Any]:
        summary = self.summary
        return {
            "id": summary.id,
            "thread": thread_key(self.thread),
            "labels": labelled(Label.kind("summary"), Label.SUMMARY, Label.tier(summary.tier), self.scope),
            "at": summary.at.timestamp(),
        }

    @property
    def thread(self) -> str:
        return self.summary.thread

    @property
    def copies(self) -> list[str]:
        """Lists the user's messages that a window shows again after this summary."""
        return list(dict.fromkeys([self.task] * self.keeps_task + [self.request] * self.keeps_request))

    def document(self) -> Document | None:
        return Document(self.summary.text, embedded_passages=1) if self.summary.text else None

    def hit(self) -> Hit:
        summary = self.summary
        return Hit(
            id=summary.id,
            ref=summary.id,
            text=summary.text,
            kind="summary",
            at=summary.at,
            thread=self.thread,
            tier=summary.tier,
        )


def _embedded_passages(message: Message) -> int | None:
    """Spends the embedder on all of the user's words, and on only the start of what a model or a tool wrote."""
    if message.role == "user":
        return None
    if message.role == "tool":
        return RESULT_PASSAGES
    only_answers = not message.server_calls and all(call.is_output for call in message.tool_calls)
    if not (only_answers or message.server_calls or message.text.strip()):
        return 0  # a bare call is looked for by its exact words, and its request and its result are embedded
    # Calls come after the words, so a short remark leaves little but arguments to embed.
    return ANSWER_PASSAGES if only_answers or len(passages(message.text)) > 1 else RESULT_PASSAGES


def fingerprint(salt: str, message: Message) -> str:
    """Returns twenty bits of a salted hash of what a message says."""
    return derived_id(salt, message.text, [call.id for call in message.tool_calls])[:4]


def message_lookup(id: str) -> str:
    """Returns the lookup key by which a message's own id is found."""
    return hashed("message", id)


def text_with_calls(message: Message) -> str:
    """Returns a message's text followed by the calls that it makes, and those that the provider ran for it."""
    calls = (each.arguments if each.is_output else f"{each.name}({each.arguments})" for each in message.tool_calls)
    served = (f"{each.name}({each.arguments}) -> {as_text(each.result)}" for each in message.server_calls)
    return "\n".join(filter(None, (message.text, *calls, *served)))


def sub_thread(thread: str, name: str) -> str:
    """Returns the id of a thread that a sub-agent keeps for `thread`, and that is erased with it."""
    return f"{thread}/sub-agent:{name}"


def main_thread(thread: str) -> str:
    """Returns the thread that a sub-agent's belongs to, or else the thread itself."""
    return thread.partition(sub_thread("", ""))[0]


def is_sub_thread(thread: str) -> bool:
    return sub_thread("", "") in thread


def broken_threads(entries: Iterable[Entry]) -> list[str]:
    """Lists the threads that refer to a node missing from `entries`, which must be all of one user's."""
    nodes, needed = {""}, dict[str, str]()
    for entry in entries:
        if isinstance(entry, Node | Link):
            nodes.add(entry.id)
        if isinstance(entry, Node | Link | ThreadHead | StoredSummary):
            needed |= {getattr(entry, name, ""): entry.thread for name in ("parent", "target", "tip", "first", "last")}
    return sorted({needed[id] for id in needed.keys() - nodes})
