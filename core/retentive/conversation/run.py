"""One turn of an agent: store the request, recall for it, record what happens, close the trace.

Adapters translate their framework's events into calls on a `Run`; what to store and what to show is decided here.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Self

from retentive.context.recall.builder import latest_exchange
from retentive.context.recall.request import read_request
from retentive.context.sizes import PER_MESSAGE
from retentive.context.window.compaction import SUMMARY_TOKENS
from retentive.context.window.fitting import Window
from retentive.context.window.previews import MARK
from retentive.conversation.fallback import Fallback
from retentive.conversation.options import RunOptions
from retentive.conversation.placing import HistoryMode
from retentive.conversation.recalling import Recollection, keep_recollection, recollect
from retentive.conversation.thread import Thread
from retentive.conversation.turns import Turn, TurnPlanner
from retentive.data.space import Space
from retentive.data.threads.tree import MessageTree
from retentive.errors import InvalidInputError
from retentive.search.indexing.embedders import Vectors
from retentive.storage.batch import Batch
from retentive.storage.ids import new_id
from retentive.types import Context, Message, MessageLike, ToolCall, as_messages
from retentive.types.limits import QUERY_CHARS
from retentive.types.pairing import awaits_results


class Run:
    """One turn of an agent on a thread. Get one from `memory.before_run`.

    The store knows which turn is in progress, so a new `Run` on the same thread joins it. Only the turn's unmasked
    secrets, and the messages that the store has failed to take, are held here alone.
    """

    def __init__(self, space: Space, thread: str | None, options: RunOptions) -> None:
        space.require_user()  # raises even with on_error="log"
        name = (space.thread or f"run-{new_id()}") if thread is None else thread
        self.thread = Thread(space, name, unmasked=lambda: self._turn.unmasked)
        self.context = Context()
        """What was recalled for the request."""
        self._space, self._options = self.thread.space, options
        self._turn = Turn()
        self._fallback = Fallback()
        self._anticipated: dict[str, Recollection] = {}
        """What was recalled for a request ahead of its arrival."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.finish(error=error)

    @property
    def trace_id(self) -> str:
        """Returns the id of the run's trace, for `memory.traces.grade`."""
        return self._turn.trace

    def advance(self, messages: Sequence[Message], mode: HistoryMode = "new") -> None:
        """Stores the messages. If the last user message among them is a new request, opens its trace and recalls."""
        indexing, request = self._space.indexing(), None
        with self._surviving("Recording"), self._fallback.storing(messages, replace=mode != "new", makes_up=True):
            advanced = self._space.write(partial(self._planner.advance, messages=messages, mode=mode), indexing)
            self._turn, request = advanced.turn, advanced.recall_for
        if request is not None and self._options.recall_tokens:
            with self._surviving("Recall"):
                found = self._anticipated.get(request) or self._recollect(request, indexing.query_vector(request))
                self.context, self._anticipated = found.context, {}
                keep_recollection(self._space, self.thread.id, self._turn.request, found)

    def restart(self, history: Sequence[Message]) -> None:
        """Makes `history` the conversation. It opens a trace only if that ends with a request."""
        if history and history[-1].role == "user":
            self.advance(history, "whole")
            return
        with self._surviving("Recording"), self._fallback.storing(history, replace=True, makes_up=True):
            self.thread.sync(history)

    def compact(self) -> None:
        """Summarises as much of the thread as it can now, however much room is left."""
        with self._surviving("Compaction"):
            self.thread.compact(keep_last=1, max_tokens=min(SUMMARY_TOKENS, self._options.max_tokens // 4))

    def window(self, max_tokens: int | None = None) -> list[Message]:
        """Returns the messages to send to the model, each recalled block just ahead of its request."""
        window = self._window(self._options.max_tokens if max_tokens is None else max_tokens)
        if not self._fallback.needed:
            with self._surviving("Building the window"):
                return window.messages()
        return self._fallback.window()

    def window_for(self, request: str) -> list[Message]:
        """Returns the window and then the recalled block, for a framework that will append the request itself."""
        with self._surviving("Recall"):
            if not self._is_answering(request) and self._options.recall_tokens:
                context = self.recall(request, PER_MESSAGE + self._space.settings.count_tokens(request))
                block = [Message("user", context.text, metadata={MARK: "recalled"})] if context.text else []
                return [*self.window(), *block]
        return self.window()

    def recall(self, request: str, reserve: int = 0) -> Context:
        """Recalls for a request that is not stored yet. The window makes room for the block and `reserve` more."""
        self._anticipated = {request: Recollection(Context(), [])}
        with self._surviving("Recall"):
            self._anticipated = {request: self._recollect(request, reserve=reserve)}
        return self._anticipated[request].context

    def instructions(self) -> list[Message]:
        """Returns the thread's system messages, for a framework that keeps the application's prompt in its memory."""
        with self._surviving("Reading the thread"), self._space.read() as partition:
            tree = MessageTree.of(partition, self.thread.id)
            return [tree.copy(id) for id in tree.branch if tree.message(id).role == "system"]
        return self._fallback.instructions()

    def record(self, messages: MessageLike | Iterable[MessageLike]) -> None:
        """Appends what the model or the tools have just produced."""
        with self._surviving("Recording"):
            self._extend(as_messages(messages), "new")

    def catch_up(self, messages: Sequence[Message]) -> None:
        """Appends the messages not stored yet. They may start with the request, the window or the whole history."""
        with self._surviving("Recording"):
            self._extend(messages, "turn")

    def record_tool_call(self, call: ToolCall) -> None:
        """Records how a tool call ended and how long it took. Call it as soon as the call ends."""
        with self._surviving("Recording"):
            self._turn = self._space.write(partial(self._planner.note_call, call=call))

    def record_tool_calls(self, calls: Sequence[ToolCall]) -> None:
        """Records how calls ended, for a framework that reports them only afterwards or keeps them out of messages."""
        with self._surviving("Recording"):
            self._turn = self._space.write(partial(self._planner.merge_calls, calls=calls))

    def finish(self, messages: str | Iterable[MessageLike] = (), error: BaseException | str | None = None) -> None:
        """Stores those of `messages` that are not stored yet, and closes the trace."""
        with self._surviving("Recording"):
            given = [Message("assistant", messages)] if isinstance(messages, str) else as_messages(messages)
            self._turn = self._space.write(partial(self._planner.finish, messages=given, error=error))
        self._turn = replace(self._turn, unmasked={})

    def finish_unless_waiting(self, messages: Sequence[Message], *, waiting: bool = False) -> None:
        """Stores what is new, and closes the trace unless tools have yet to run or the framework is `waiting`."""
        if waiting or awaits_results(messages):
            self.catch_up(messages)
        else:
            self.finish(messages)

    @property
    def _planner(self) -> TurnPlanner:
        return TurnPlanner(self.thread.id, self._turn, self._space.settings.is_error)

    def _extend(self, messages: Sequence[Message], mode: HistoryMode) -> None:
        with self._fallback.storing(messages, replace=mode != "new", makes_up=False):
            self._turn = self._space.write(partial(self._planner.extend, messages=messages, mode=mode))

    def _window(self, max_tokens: int) -> Window:
        return Window(self._space, self.thread.id, max_tokens, self._turn.unmasked)

    def _recollect(self, request: str, vector: Vectors | None = None, reserve: int = 0) -> Recollection:
        text = request if len(request) <= QUERY_CHARS else request[: QUERY_CHARS // 2] + request[-QUERY_CHARS // 2 :]
        read = read_request(self._space, text, latest_exchange(self._space, request), vector=vector)
        return recollect(self._space, self._window(self._options.max_tokens), read, self._options, reserve)

    def _is_answering(self, request: str) -> bool:
        with self._space.read() as partition:
            return self._planner.is_answering(Batch(partition, self._space.store.sanitizer), request)

    @contextmanager
    def _surviving(self, activity: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (self._options.on_error or self._space.settings.on_error) == "raise":
                raise
            self._space.store.report(activity, error)


def request_messages(prompt: str | MessageLike | Iterable[MessageLike]) -> list[Message]:
    """Converts a prompt to messages, and raises `InvalidInputError` if there are none."""
    messages = [Message("user", prompt)] if isinstance(prompt, str) else as_messages(prompt)
    if not messages:
        raise InvalidInputError("A run starts with a request. Pass the user's text, or their message.")
    return messages
