"""One turn of an agent: store the request, recall for it, record what happens, close the trace.

Adapters translate their framework's events into calls on a `Run`; what to store and what to show is decided here.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

from retentive.context.recall.builder import ContextBuilder
from retentive.context.recall.render import OPENING
from retentive.context.sizes import PER_MESSAGE
from retentive.context.window.compaction import SUMMARY_TOKENS
from retentive.context.window.fitting import SMALLEST_BUDGET, Window, checked_budget
from retentive.context.window.previews import MARK, PREVIEW_NOTE
from retentive.context.window.restore import restore_history
from retentive.context.window.view import RECALL_SHARE, SUMMARY_OPENING, UNANSWERED
from retentive.conversation.thread import Thread
from retentive.data.space import Space, Unmasked
from retentive.data.threads.editor import BranchEditor
from retentive.data.threads.entries import Recalled, RecalledLine
from retentive.data.threads.tree import MessageTree
from retentive.data.traces.recorder import Recorder, outcome_of, task_of
from retentive.errors import InvalidInputError
from retentive.storage.batch import Batch
from retentive.storage.rows import new_id
from retentive.types import Context, Message, MessageLike, ToolCall, Trace, as_messages
from retentive.types.limits import QUERY_CHARS, checked_count, one_of
from retentive.types.times import now

HistoryMode = Literal["new", "whole", "tail"]
"""What a framework hands over: only new messages, the whole history, or some end of it."""

ON_ERROR = ("log", "raise")
_PLACE: dict[HistoryMode, Callable[[BranchEditor, Sequence[Message]], list[int]]] = {
    "new": BranchEditor.add,
    "whole": BranchEditor.sync,
    "tail": BranchEditor.follow,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOptions:
    max_tokens: int = 16_000
    """The window's budget. The application's system prompt and tool schemas come on top."""
    recall_tokens: int = 1000
    """The most that is recalled for one request, and never over a quarter of the window. 0 turns recall off."""
    include_reasoning: bool = True
    """Whether similar past runs are recalled too."""
    on_error: str | None = None
    """"log" survives a fault in recall or recording, and "raise" does not. By default the memory's setting."""

    def __post_init__(self) -> None:
        checked_budget(self.max_tokens)
        checked_count(self.recall_tokens, "recall_tokens", 0)
        if self.on_error is not None:
            object.__setattr__(self, "on_error", one_of(self.on_error, ON_ERROR, "on_error"))

    def leaving(self, tokens: int) -> Self:
        """With this much of the budget left free."""
        return replace(self, max_tokens=max(self.max_tokens - tokens, SMALLEST_BUDGET))


class Run:
    """All of a run's state is in the store, so a new `Run` on the same thread joins the one in progress."""

    def __init__(self, space: Space, thread: str | None, options: RunOptions) -> None:
        self.thread = Thread(space, (space.thread or f"run-{new_id()}") if thread is None else thread)
        self.context = Context()
        """What was recalled for the request."""
        self.trace_id = ""
        self._space, self._options = space.bind(thread=self.thread.id), options
        self._prompt = ""
        self._seen: list[Message] = []
        """What the model is shown if the store fails."""
        self._unmasked = Unmasked()
        self._in_step = True
        """Whether the store has all that this run has seen."""
        self._stored = False
        """Whether this run has written to its thread."""
        self._anticipated: dict[str, tuple[Context, list[RecalledLine]]] = {}
        self._space.owner  # noqa: B018  # a missing user is never survived

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.finish(error=error)

    def advance(self, messages: Sequence[Message], history_mode: HistoryMode = "new") -> None:
        """Stores the messages. If the last user message among them is a new request, starts its run and recalls."""
        self._seen = [*self._seen, *messages] if history_mode == "new" else list(messages)
        request, self._in_step = None, False
        with self._surviving("Recording"):
            request = self._space.write(lambda batch: self._plan(batch, messages, history_mode))
            self._in_step, self._stored = True, bool(messages)
        if request is not None and self._options.recall_tokens:
            with self._surviving("Recall"):
                self._recall(request)

    def restart(self, history: Sequence[Message]) -> None:
        """Makes this the conversation. It starts a run only if it ends with a request."""
        if history and history[-1].role == "user":
            return self.advance(history, "whole")
        self._seen, self._in_step = list(history), False
        with self._surviving("Recording"):
            self.thread.sync(history)
            self._in_step = True
        return None

    def compact(self) -> None:
        """Folds all that it can now, however much room is left."""
        with self._surviving("Compaction"):
            self.thread.compact(keep_last=1, max_tokens=min(SUMMARY_TOKENS, self._options.max_tokens // 4))

    def window(self, max_tokens: int | None = None) -> list[Message]:
        """The messages to send to the model, each recalled block just ahead of its request."""
        window = Window(self._space, self.thread.id, self._options.max_tokens if max_tokens is None else max_tokens)
        if self._in_step:
            with self._surviving("Building the window"):
                return window.messages()
        return [message for message in self._seen if message.role != "system"]

    def window_for(self, request: str) -> list[Message]:
        """For a framework that asks for the history before it hands over the request, which it will append."""
        with self._surviving("Recall"):
            if not self._is_answering(request) and self._options.recall_tokens:
                context = self.recall(request, PER_MESSAGE + self._space.engine.count_tokens(request))
                block = [Message("user", context.text, metadata={MARK: "recalled"})] if context.text else []
                return [*self.window(), *block]
        return self.window()

    def recall(self, request: str, reserve: int = 0) -> Context:
        """What a request that is not stored yet would be given. The window makes room for it and `reserve` more."""
        self._anticipated = {request: (Context(), [])}
        with self._surviving("Recall"):
            self._anticipated = {request: self._assemble(request, reserve)}
        return self._anticipated[request][0]

    def instructions(self) -> list[Message]:
        """The thread's system messages, for a framework that keeps the application's prompt in its memory."""
        with self._surviving("Reading the thread"), self._space.read() as partition:
            tree = MessageTree.of(partition, self.thread.id)
            return [tree.copy(id) for id in tree.branch if tree.message(id).role == "system"]
        return [message for message in self._seen if message.role == "system"]

    def catch_up(self, messages: Sequence[Message]) -> None:
        """Appends those that are not stored yet. They may start with the request, the window or the whole history."""
        self._seen, self._in_step, in_step = list(messages), False, self._in_step
        with self._surviving("Recording"):
            self._space.write(lambda batch: self._extend(batch, lambda editor: self._unrecorded(editor, messages)))
            self._in_step = in_step

    def record(self, messages: MessageLike | Iterable[MessageLike]) -> None:
        """Appends what the model or the tools have just produced."""
        with self._surviving("Recording"):
            produced = as_messages(messages)
            self._seen += produced
            in_step, self._in_step = self._in_step, False
            self._space.write(lambda batch: self._extend(batch, lambda editor: produced))
            self._in_step = in_step

    def record_tool_call(self, call: ToolCall) -> None:
        """Notes how a call ended and how long it took, as soon as it has."""

        def plan(batch: Batch) -> None:
            editor, recorder = self._resume(batch)
            if recorder is None:
                return
            step = _last_exchange(editor, len(editor))
            asked = editor.node_at(step).message.tool_calls if len(editor) else ()
            index = next((index for index, each in enumerate(asked) if each.id == call.id), None)
            if index is not None:
                recorder.call(step, index, call, in_thread=True)

        with self._surviving("Recording"):
            self._space.write(plan)

    def record_tool_calls(self, calls: Sequence[ToolCall]) -> None:
        """For a framework that tells of a run's calls only afterwards, or keeps them out of its messages."""

        def plan(batch: Batch) -> None:
            if recorder := self._resume(batch)[1]:
                recorder.merge(calls)

        with self._surviving("Recording"):
            self._space.write(plan)

    def finish(self, messages: str | Iterable[MessageLike] = (), error: BaseException | str | None = None) -> None:
        """Stores those of `messages` that are not stored yet, and closes the trace."""

        def plan(batch: Batch) -> None:
            editor, recorder = self._extend(batch, lambda editor: self._unrecorded(editor, given))
            if recorder:
                turn = range(editor.tree.position(self._prompt) or 0, len(editor))
                recorder.end(error, outcome_of([editor.node_at(at).message for at in turn]))

        with self._surviving("Recording"):
            given = [Message("assistant", messages)] if isinstance(messages, str) else as_messages(messages)
            self._space.write(plan)
        self._unmasked.clear()

    def _plan(self, batch: Batch, messages: Sequence[Message], history_mode: HistoryMode) -> str | None:
        """Returns the request's text if it needs recall."""
        editor = BranchEditor(batch, self.thread.id)
        messages = messages if history_mode == "new" else restore_history(editor.tree, messages)
        positions = _PLACE[history_mode](editor, messages)
        asked = next((at for at in reversed(positions) if editor.node_at(at).message.role == "user"), None)
        if asked is not None:  # an earlier turn's secrets go out of view
            self._space.engine.open_turns.pop((self._space.owner, self.thread.id), None)
        self._keep_secrets(
            editor, ((at, given) for at, given in zip(positions, messages, strict=True) if at >= (asked or 0))
        )
        head = editor.tree.head
        recorder = Recorder.resume(batch, head.trace if head else "", self._space.engine.is_error)
        self._prompt = editor.id_at(asked) if asked is not None else head.prompt if head else ""
        joining = recorder is not None and head is not None and head.prompt == self._prompt
        if recorder and joining and (asked != len(editor) - 1 or _awaits_first_answer(recorder, editor)):
            if recorder.trace.status != "running":  # a retry, or a resumption after a crash
                recorder.save(status="running", success=None, outcome=None)
        elif asked is not None:
            if recorder:
                recorder.abandon()
            trace = Trace(id=new_id(), task="", at=now(), thread=self.thread.id, status="running")
            recorder = Recorder(batch, trace, self._space.engine.is_error)
            recorder.save(task=task_of(editor.node_at(asked).message))
            joining = False
        self.trace_id = recorder.trace.id if recorder else ""
        if recorder:
            _derive(editor, recorder, max(editor.kept if joining else 0, asked or 0))
        editor.save(prompt=self._prompt, trace=self.trace_id)
        needs_recall = asked == len(editor) - 1 and self._prompt not in editor.tree.recalled
        return editor.node_at(len(editor) - 1).message.text if needs_recall else None

    def _extend(
        self, batch: Batch, choose: Callable[[BranchEditor], Sequence[Message]]
    ) -> tuple[BranchEditor, Recorder | None]:
        editor, recorder = self._resume(batch)
        erased = self._stored and editor.tree.head is None  # a run in progress must not bring its thread back
        messages = () if erased else choose(editor)
        self._keep_secrets(editor, zip(editor.add(messages), messages, strict=True))
        editor.save()
        if recorder and editor.added:
            _derive(editor, recorder, editor.kept)
        return editor, recorder

    def _keep_secrets(self, editor: BranchEditor, placed: Iterable[tuple[int, Message]]) -> None:
        for position, given in placed:
            stored = editor.node_at(position).message
            masked = (stored.text, stored.tool_calls, stored.reasoning) != (
                given.text,
                given.tool_calls,
                given.reasoning,
            )
            if masked and given.role != "system":
                self._unmasked[editor.id_at(position)] = replace(given, id=stored.id, at=stored.at)
                self._space.engine.open_turns[self._space.owner, self.thread.id] = self._unmasked

    def _resume(self, batch: Batch) -> tuple[BranchEditor, Recorder | None]:
        editor = BranchEditor(batch, self.thread.id)
        if not self.trace_id and (head := editor.tree.head):
            self.trace_id, self._prompt = head.trace, head.prompt
        return editor, Recorder.resume(batch, self.trace_id, self._space.engine.is_error)

    def _unrecorded(self, editor: BranchEditor, given: Sequence[Message]) -> list[Message]:
        asked = editor.tree.position(self._prompt)
        turn = [] if asked is None else [editor.node_at(at).message for at in range(asked, len(editor))]
        messages = [message for message in given if not is_scaffolding(message)]
        for index in reversed(range(len(messages) if turn else 0)):
            if messages[index].role == "user" and _stands_for(editor, turn[0], messages[index]):
                messages = messages[index + 1 :]
                break
        for overlap in range(min(len(turn) - 1, len(messages)), 0, -1):
            if all(map(partial(_stands_for, editor), turn[-overlap:], messages)):
                return messages[overlap:]
        return messages

    def _is_answering(self, request: str) -> bool:
        with self._space.read() as partition:
            editor, recorder = self._resume(batch := Batch(partition, self._space.engine.store.sanitizer))
            asked = editor.tree.message(self._prompt).text if self._prompt in editor.tree.nodes else None
            return bool(recorder and recorder.trace.status == "running") and asked == batch.sanitizer.text(request)

    def _recall(self, request: str) -> None:
        self.context, lines = self._anticipated.get(request) or self._assemble(request)
        self._anticipated = {}
        sources = [self._prompt, *(hit.ref for hit in self.context.items if not hit.shared)]

        def plan(batch: Batch) -> None:
            if all(map(batch.get, sources)):  # nothing that it quotes has been erased meanwhile
                batch.put(Recalled(thread=self.thread.id, node=self._prompt, lines=tuple(lines)))

        if lines:
            self._space.write(plan)

    def _assemble(self, request: str, reserve: int = 0) -> tuple[Context, list[RecalledLine]]:
        options, space = self._options, self._space
        budget = min(options.recall_tokens, int(options.max_tokens * RECALL_SHARE) - PER_MESSAGE)
        window, query = Window(space, self.thread.id, options.max_tokens), space.query(request[:QUERY_CHARS])
        in_view, free = window.in_view()
        build = partial(ContextBuilder.build, recent=False, include_reasoning=options.include_reasoning)
        context, lines = build(ContextBuilder(space, query, budget, in_view))
        if (needed := reserve + (context.tokens + PER_MESSAGE if lines else 0)) > free:
            # The block will force a fold, and what that takes out of view may be worth recalling.
            in_view, free = window.in_view(needed)
            if reserve:  # no later fold can make room for what is sent along with this window
                budget = max(min(budget, free - reserve - PER_MESSAGE), 1)
            context, lines = build(ContextBuilder(space, query, budget, in_view))
        return context, lines

    @contextmanager
    def _surviving(self, activity: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (self._options.on_error or self._space.engine.on_error) == "raise":
                raise
            self._space.engine.store.report(activity, error)


def is_scaffolding(message: Message) -> bool:
    """Whether a window added this message, even if it has since been through another format and lost its mark."""
    if message.role == "user":
        return OPENING in message.text or message.text.startswith(SUMMARY_OPENING)
    return message.role == "tool" and message.text == UNANSWERED


def request_messages(prompt: str | MessageLike | Iterable[MessageLike]) -> list[Message]:
    messages = [Message("user", prompt)] if isinstance(prompt, str) else as_messages(prompt)
    if not messages:
        raise InvalidInputError("A run starts with a request. Pass the user's text, or their message.")
    return messages


def _awaits_first_answer(recorder: Recorder, editor: BranchEditor) -> bool:
    """Otherwise the same request is being answered afresh, which is a new run."""
    return recorder.trace.status != "completed" and editor.tree.branch[-1:] == [editor.id_at(len(editor) - 1)]


def _last_exchange(editor: BranchEditor, before: int) -> int:
    start = max(before - 1, 0)
    while start > 0 and editor.node_at(start).message.role == "tool":
        start -= 1
    return start


def _derive(editor: BranchEditor, recorder: Recorder, changed_from: int) -> None:
    if changed_from < len(editor):
        start = _last_exchange(editor, changed_from + 1)
        nodes = [editor.node_at(at) for at in range(start, len(editor))]
        recorder.derive([node.message for node in nodes], start, [node.id for node in nodes])


def _stands_for(editor: BranchEditor, stored: Message, given: Message) -> bool:
    previewed = (
        given.role == stored.role and PREVIEW_NOTE.search(given.text) and given.tool_call_id == stored.tool_call_id
    )
    return given.id == stored.id or bool(previewed) or editor.same(stored, given)
