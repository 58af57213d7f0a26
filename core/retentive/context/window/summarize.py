"""Making a summary of a span, with the application's own model if it has one and with the digest if not."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from retentive.concurrency import result_of
from retentive.context.digest import Digest
from retentive.context.digest.excerpts import readings_text
from retentive.context.digest.work import Work
from retentive.context.llm.asking import consult
from retentive.context.window.long_work import task_in
from retentive.context.window.previews import shorten_text
from retentive.context.window.view import BranchView, Span
from retentive.data.space import Space
from retentive.data.threads.entries import StoredSummary, text_with_calls
from retentive.data.threads.tree import MessageTree
from retentive.storage.batch import Batch
from retentive.storage.ids import derived_id
from retentive.telemetry import operation
from retentive.types import Message, Summary, ToolCall
from retentive.types.plain import as_text
from retentive.types.times import now
from retentive.workspace.steps import WorkStep
from retentive.workspace.text_actions import as_calls, is_observation

_MESSAGES_PER_TRIM = 200
_CHARS_PER_TEXT, _CHARS_FOR_A_MODEL = 8_000, 200_000
_LEAST_FOR_A_MODEL = 20
_STATE_SHARE = 0.7
LEVELS_PER_KEPT_DIGEST = 16


@dataclass(slots=True)
class SummaryDraft:
    """The material for one summary, read under the thread's lock so that the slow part can run without it."""

    thread: str
    parts: list[StoredSummary | Message]
    digestible: list[StoredSummary | Message]
    """The same, with no summary that lacks its digest."""
    first: str
    last: str
    request: str
    made_at: str
    scope: str
    message_count: int
    forgotten: int
    """How many of the thread's messages had been forgotten."""
    keeps_request: bool = False
    task: str = ""
    keeps_task: bool = False
    shown_whole: Collection[str] = ()
    """The ids of the messages that the window shows again, which need no digest."""
    reading_tokens: int = 0
    """How much of the summary may be the text of files."""
    budget: int | None = None
    tier: str = "durable"
    still_in_view: list[Message] = field(default_factory=list)
    verbatim: str = ""
    """Added to the summary as it is."""
    late_calls: dict[str | None, ToolCall] = field(default_factory=dict)
    """By the id of a result that does not follow its call, that call."""

    @classmethod
    def of(cls, view: BranchView, spans: Sequence[Span]) -> "SummaryDraft":
        """Gathers from a view what is needed to summarise these spans."""
        parts: list[StoredSummary | Message] = []
        for span in spans:
            parts += [span.fold] if span.fold else map(view.message, range(span.start, span.end))
        start, end = spans[0].start, spans[-1].end
        last = view.tree.source(view.branch[end - 1])
        request = view.request_before(end)
        late = (each for span in spans for each in view.late_results(span))
        return cls(
            last.thread,
            parts,
            _digestible(view.tree, parts),
            view.branch[start],
            view.branch[end - 1],
            request,
            view.branch[-1],
            last.scope,
            end - start,
            view.tree.forgotten,
            task=task_in(view, list(spans)),
            late_calls={view.tree.message(node).id: call for node, call, _ in late},
        )

    @property
    def id(self) -> str:
        return derived_id(self.first, self.last, self.budget, self.tier, self._source_ids(), self.keeps_request)

    @operation("fold")
    def fold(self, space: Space, max_tokens: int, text: str | None = None) -> StoredSummary:
        """Writes the summary, or uses `text` if that is given."""
        count = space.settings.count_tokens
        digest = self._digest(space, max(max_tokens, 300))
        state, quoted, readings = "", set[str](), ""
        if digest.work.has_state and not text:
            work, in_view = digest.work, "\n".join(text for each in self.still_in_view for text in _texts(each))
            readings = readings_text(
                work.readings, work.steps, min(self.reading_tokens, max_tokens * 2 // 3), count, in_view
            )
            max_tokens -= max(count(readings), self.reading_tokens // 2 if max_tokens > self.reading_tokens else 0)
            state, quoted = work.text(int(max_tokens * _STATE_SHARE), count, self.shown_whole, in_view + readings)
            max_tokens -= count(state) + 2
        written = text or self._ask_summarizer(space, max_tokens)
        built_in = written or digest.text(max_tokens, count, {*self.shown_whole, *quoted})
        if text:
            digest.note(text)
        summary = Summary(
            id=self.id,
            text="\n".join(filter(None, (built_in, state, readings, self.verbatim))),
            thread=self.thread,
            at=next((at for part in reversed(self.parts) if (at := _subject(part).at)), now()),
            source_ids=self._source_ids(),
            message_count=self.message_count,
            level=1 + max((part.summary.level for part in self.parts if isinstance(part, StoredSummary)), default=0),
            tier=self.tier,
        )
        return StoredSummary(
            summary=summary,
            first=self.first,
            last=self.last,
            budget=self.budget,
            request=self.request,
            keeps_request=self.keeps_request,
            task=self.task,
            keeps_task=self.keeps_task,
            made_at=self.made_at,
            digest=digest.saved(),
            scope=self.scope,
        )

    def outline(self) -> Work:
        """Returns enough of the span's state to tell what kind of work it is, without making the digest."""
        work = Work()
        for part in (part for part in self.digestible if isinstance(part, StoredSummary)):
            work.extend(Work.load(part.digest.get("work", {})))
        for message in as_calls([part for part in self.digestible if isinstance(part, Message)]):
            work.hear(message)
            for call in () if work.has_state else message.tool_calls:
                work.see(WorkStep(call, ""))
        return work

    def _source_ids(self) -> tuple[str, ...]:
        return tuple(str(_subject(part).id) for part in self.parts)

    def _digest(self, space: Space, max_tokens: int) -> Digest:
        digest, pending = Digest(), list[Message]()
        for part in [*self.digestible, None]:
            full = (
                len(pending) >= _MESSAGES_PER_TRIM and isinstance(part, Message) and _starts_a_step(pending[-1], part)
            )
            if full or not isinstance(part, Message):
                digest.absorb(pending, space.settings.is_error)
                pending = []
            if full:
                digest.trim(max_tokens, space.settings.count_tokens)
            if isinstance(part, StoredSummary):
                digest.extend(Digest.load(part.digest))
            elif part:
                if call := self.late_calls.get(part.id):
                    pending.append(Message("assistant", tool_calls=[call]))
                pending.append(part)
        digest.attend_to(self.still_in_view)
        digest.trim(max_tokens, space.settings.count_tokens)
        return digest

    def _ask_summarizer(self, space: Space, max_tokens: int) -> str | None:
        engine = space.engine
        summarizer = engine.settings.summarizer
        if summarizer is None or max_tokens < _LEAST_FOR_A_MODEL:
            return None
        chars = max(min(_CHARS_PER_TEXT, _CHARS_FOR_A_MODEL // len(self.parts)), 200)
        texts = [text for part in self.parts if (text := _for_a_model(part, chars))]

        def ask() -> str:
            text = result_of(summarizer(texts, max_tokens=max_tokens), "model")
            if not isinstance(text, str) or not text.strip():
                raise ValueError(f"it returned {text!r:.80} in place of a summary")
            if (tokens := engine.settings.count_tokens(text)) > max_tokens:
                raise ValueError(f"it returned {tokens} tokens when {max_tokens} were allowed")
            return text

        return consult(space, "The summarizer", ask) if texts else None


def store_fold(batch: Batch, fold: StoredSummary, forgotten: int) -> Summary | None:
    """Stores a summary, unless its thread was erased or has more `forgotten` messages than when it was drafted."""
    tree = MessageTree.of(batch.partition, fold.thread)
    still_there = fold.last in tree.nodes and tree.forgotten == forgotten
    return batch.put(fold).summary if still_there else None


def drop_absorbed_digest(batch: Batch, fold: StoredSummary) -> None:
    """Frees the digest of the summary that this one takes over from, which is ten times the size of its text.

    It is needed again only if the new summary is lost to a forgetting or a fork. Then it is made from the messages
    since the last digest that was kept.
    """
    tree = MessageTree.of(batch.partition, fold.thread)
    absorbed = tree.folds.get(fold.summary.source_ids[0])
    if absorbed and absorbed.budget == fold.budget and absorbed.summary.level % LEVELS_PER_KEPT_DIGEST:
        row = tree.folds.rows[absorbed.summary.id]
        batch.put_verbatim(row._replace(body=batch.sanitizer.serialize(replace(absorbed, digest={}))))


def _digestible(tree: MessageTree, parts: list[StoredSummary | Message]) -> list[StoredSummary | Message]:
    """Replaces each summary that has no digest with what it was made from."""
    found, pending = list[StoredSummary | Message](), parts[::-1]
    while pending:
        if isinstance(part := pending.pop(), Message) or part.digest:
            found.append(part)
            continue
        for id in reversed(part.summary.source_ids):
            if id in tree.folds:
                pending.append(tree.folds[id])
            elif (position := tree.locate(id)) is not None:
                pending.append(tree.message(tree.branch[position]))
    return found


def _starts_a_step(before: Message, message: Message) -> bool:
    return message.role != "tool" and not is_observation(before, message)


def _texts(message: Message) -> list[str]:
    given = (each for call in message.tool_calls for each in call.args.values())
    return [message.text, *map(as_text, given)]


def _subject(part: StoredSummary | Message) -> Summary | Message:
    return part.summary if isinstance(part, StoredSummary) else part


def _for_a_model(part: StoredSummary | Message, chars: int) -> str:
    if isinstance(part, StoredSummary):
        return part.summary.text
    text = "" if part.role == "system" else text_with_calls(part)
    return text and f"{part.name or part.role}: {shorten_text(text, chars)}"
