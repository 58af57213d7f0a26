"""One turn of an agent: store the request, recall for it, record what happens, close the trace.

Adapters translate their framework's events into calls on a `Run`; what to store and what to show is decided here.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from operator import is_not
from typing import Self, TypeVar

from retentive.concurrency import in_thread
from retentive.context.recall.pipeline import Recollection, describe_recall
from retentive.context.recall.request import messages_before, read_request
from retentive.context.recall.statements import catch_up_soon
from retentive.context.sizes import PER_MESSAGE, size_of
from retentive.context.window.compaction import SUMMARY_TOKENS, compact
from retentive.context.window.fitting import Window
from retentive.context.window.previews import MARK, mark_of
from retentive.context.window.scaffolding import bridge
from retentive.conversation import incognito
from retentive.conversation.fallback import read_thread, read_window, require_saved, write_thread
from retentive.conversation.new_messages import HistoryMode
from retentive.conversation.options import RunOptions
from retentive.conversation.recalling import keep_recollection, recalled_for, recollect
from retentive.conversation.thread import Thread
from retentive.conversation.turns import TurnPlanner, TurnState, turn_of
from retentive.conversation.unstored_calls import UnstoredCalls
from retentive.data.space import Space
from retentive.data.threads.editor import Stamp
from retentive.data.threads.tree import MessageTree
from retentive.errors import InvalidInputError, NotFoundError, StoreError
from retentive.formats import as_messages
from retentive.search.indexing.embedders import Vectors
from retentive.search.indexing.indexer import BatchIndexer
from retentive.search.indexing.pending import index_pending
from retentive.storage.batch import Batch
from retentive.storage.ids import derived_id, new_id
from retentive.storage.outages import impatient
from retentive.storage.store import one_call
from retentive.types import Context, Message, MessageLike, ToolCall
from retentive.types.limits import QUERY_CHARS, checked_name
from retentive.types.pairing import awaits_results
from retentive.types.plain import jsonable

T = TypeVar("T")


class Run:
    """One turn of an agent on a thread. Get one from `memory.before_run`.

    The store knows which turn is in progress, so a new `Run` on the same thread joins it. Only the turn's unmasked
    secrets are held here alone. While the store fails, the run goes on in memory and its writes are saved later.
    """

    def __init__(self, space: Space, thread: str | None, options: RunOptions) -> None:
        space.require_user()  # raises even with on_error="log"
        space = space.off_the_record(options.incognito)
        name = (space.thread or f"run-{new_id()}") if thread is None else thread
        self.thread = Thread(space, name, unmasked=lambda: self._turn.unmasked)
        self._recalled = Recollection(Context())
        self._space, self._options = self.thread.space, options
        self._turn = TurnState()
        self._survives = (options.on_error or space.settings.on_error) != "raise"
        self._finished = False
        self._anticipated: dict[str, Recollection] = {}
        """What was recalled for a request ahead of its arrival."""
        self._unstored = UnstoredCalls()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None or not self._finished:
            self.finish(error=error)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await in_thread(self.__exit__, kind, error, traceback)

    @property
    def context(self) -> Context:
        """Gives what was recalled for the request."""
        return self._recalled.context

    @context.setter
    def context(self, context: Context) -> None:
        self._recalled = Recollection(context)

    @property
    def incognito(self) -> bool:
        """Tells whether the run is off the record."""
        return self._space.incognito

    @property
    def trace_id(self) -> str:
        """Returns the id of the run's trace, for `memory.traces.grade`."""
        return self._turn.trace

    @one_call()
    def advance(
        self, messages: Sequence[Message], mode: HistoryMode = "new", *, idempotency_key: str | None = None
    ) -> None:
        """Stores the messages. If the last user message among them is a new request, opens its trace and recalls.

        If a turn was begun with this `idempotency_key` before, nothing is stored and the run joins that turn.
        """
        planner = self._planner
        if idempotency_key is not None:
            planner = replace(planner, stamp=Stamp(derived_id(self.thread.id, idempotency_key)), repeatable=True)
        # Recall needs the request's vector, so this write is indexed at once.
        indexing = BatchIndexer(self._space.engine.indexer, survive=self._survives)
        with suppress(StoreError, OSError), impatient():  # the write below reports it
            self._space.warn_if_data_is_outside_tenant()
            index_pending(self._space.store, self._space.engine.indexer, self._space.owner)  # to keep their order
        if self._space.incognito:
            incognito.begin_turn(self._space, messages)
        else:
            messages = incognito.on_the_record(self._space, messages)
        advanced = self._write(partial(planner.advance, messages=_storable(messages), mode=mode), indexing)
        self._turn, self._finished, request = advanced.turn, False, advanced.recall_for
        if request is not None and self._options.recall_tokens:
            with self._surviving("Recall"):
                found = self._anticipated.get(request) or self._recollect(request, indexing.query_vector(request))
                self._recalled, self._anticipated = found, {}
                if self._space.incognito:
                    incognito.lend(self._space, [line.ref for line in found.lines])
                if found.lines or found.dropped:
                    self._write(
                        partial(keep_recollection, thread=self.thread.id, request=self._turn.request, found=found)
                    )
        elif advanced.how == "repeated":
            self.context = self._read("Recall", partial(recalled_for, request=self._turn.request))
        catch_up_soon(self._space)  # only now, or it would compete with recall

    def restart(self, history: Sequence[Message]) -> None:
        """Makes `history` the conversation. It opens a trace only if that ends with a request."""
        if history and history[-1].role == "user":
            self.advance(history, "whole")
        else:
            self._write_step(
                partial(self._planner.restart, messages=_storable(incognito.on_the_record(self._space, history)))
            )

    def compact(self) -> None:
        """Summarises as much of the thread as it can now, however much room is left."""
        tokens = min(SUMMARY_TOKENS, self._options.max_tokens // 4)
        with self._surviving("Compaction"):
            read_thread(self._space, lambda space: compact(space, self.thread.id, 1, tokens))

    def window(self, max_tokens: int | None = None) -> list[Message]:
        """Returns the messages to send to the model, each recalled block just ahead of its request."""
        budget = self._options.max_tokens if max_tokens is None else max_tokens
        activity = "Building the window" if self._survives else None
        request = "" if self._finished else self._turn.request
        return read_window(self._space, budget, self._turn.unmasked, activity, request)

    def window_for(self, request: str) -> list[Message]:
        """Returns the window and then the recalled block, for a framework that will append the request itself."""
        if self._read("Reading the thread", partial(self._is_answering, request)):
            return self.window()
        count = self._space.settings.count_tokens
        reserve = PER_MESSAGE + count(request) + size_of(bridge(), count)
        recalls = self._options.recall_tokens and not self._read("Reading the thread", partial(self._observes, request))
        recalled = self.recall(request, reserve).text if recalls else ""
        window = self.window()
        if window and mark_of(window[-1]) in ("summary", "unanswered"):
            window.append(bridge())
        return [*window, Message("user", recalled, metadata={MARK: "recalled"}), bridge()] if recalled else window

    def recall(self, request: str, reserve: int = 0) -> Context:
        """Recalls for a request that is not stored yet. The window makes room for the block and `reserve` more."""
        self._anticipated = {request: Recollection(Context())}
        with self._surviving("Recall"):
            self._anticipated = {request: self._recollect(request, reserve=reserve)}
        return self._anticipated[request].context

    def history(self) -> list[Message]:
        """Returns the thread's original messages. Unlike `Thread.history`, it survives a fault of the store."""
        return self._read("Reading the thread", lambda space: Thread(space, self.thread.id).history())

    def instructions(self) -> list[Message]:
        """Returns the thread's system messages, for a framework that keeps the application's prompt in its memory.

        Those that are `inline` are in the window instead.
        """

        def read(space: Space) -> list[Message]:
            with space.read() as partition:
                tree = MessageTree.of(partition, self.thread.id)
                return [tree.copy(id) for id in tree.branch if tree.message(id).role == "system"]

        return [message for message in self._read("Reading the thread", read) if not message.inline]

    def record(self, messages: MessageLike | Iterable[MessageLike]) -> None:
        """Appends what the model or the tools have just produced."""
        self._turn = self._write_step(
            partial(self._planner.extend, messages=_storable(as_messages(messages)), mode="new")
        )

    def catch_up(self, messages: Sequence[Message]) -> None:
        """Appends the messages not stored yet. They may start with the request, the window or the whole history."""
        self._turn = self._write_step(partial(self._planner.extend, messages=_storable(messages), mode="turn"))

    def record_tool_call(self, call: ToolCall) -> None:
        """Records how a tool call ended and how long it took. Call it as soon as the call ends."""
        self._turn = self._write_step(partial(self._planner.note_call, call=_storable_call(call)))

    def record_tool_calls(self, calls: Sequence[ToolCall]) -> None:
        """Records how calls ended, for a framework that reports them only afterwards or keeps them out of messages."""
        self._turn = self._write_step(partial(self._planner.merge_calls, calls=list(map(_storable_call, calls))))

    def advised(self, call: ToolCall, shown: str) -> str:
        """Returns what is `shown` for a call's result, with the known fix if it failed as one did before.

        It is for a framework that builds no window between tool calls, and must be given every call of the turn.
        """
        if self._advises:
            with self._surviving("Recall"):
                return self._unstored.advised(self._space, call, shown)
        return shown

    def finish(self, messages: str | Iterable[MessageLike] = (), error: BaseException | str | None = None) -> None:
        """Stores those of `messages` that are not stored yet, and closes the trace."""
        given = [Message("assistant", messages)] if isinstance(messages, str) else as_messages(messages)
        turn = self._write_step(partial(self._planner.finish, messages=_storable(given), error=error))
        self._turn, self._finished = replace(turn, unmasked={}), True
        self._unstored = UnstoredCalls()
        incognito.end_turn(self._space)

    def finish_unless_waiting(self, messages: Sequence[Message], *, waiting: bool = False) -> None:
        """Stores what is new, and closes the trace unless tools have yet to run or the framework is `waiting`."""
        if waiting or awaits_results(messages):
            self.catch_up(messages)
        else:
            self.finish(messages)

    def flush(self) -> None:
        """Saves any of the thread's writes that wait in memory because the store failed, or raises `StoreError`."""
        require_saved(self._space)

    async def awindow(self, max_tokens: int | None = None) -> list[Message]:
        """Returns the `window` without blocking the event loop."""
        return await in_thread(self.window, max_tokens)

    async def arecord(self, messages: MessageLike | Iterable[MessageLike]) -> None:
        """Records messages without blocking the event loop."""
        await in_thread(self.record, messages)

    async def arecord_tool_call(self, call: ToolCall) -> None:
        """Records how a tool call ended without blocking the event loop."""
        await in_thread(self.record_tool_call, call)

    async def afinish(
        self, messages: str | Iterable[MessageLike] = (), error: BaseException | str | None = None
    ) -> None:
        """Finishes the run without blocking the event loop."""
        await in_thread(self.finish, messages, error)

    @property
    def _planner(self) -> TurnPlanner:
        space = self._space
        return TurnPlanner(
            self.thread.id,
            self._turn,
            space.settings.is_error,
            project=space.project,
            advises=self._advises,
            defers=self._survives and space.store.backend.commits_quickly and not space.incognito,
        )

    @property
    def _advises(self) -> bool:
        return bool(self._options.recall_tokens and self._options.include_reasoning)

    def _write_step(self, plan: Callable[[Batch], T]) -> T:
        """Writes a step of the run, and has it traced, indexed and read for statements while the model thinks."""
        result = self._write(plan)
        catch_up_soon(self._space)
        return result

    def _write(self, plan: Callable[[Batch], T], indexing: BatchIndexer | None = None) -> T:
        space = self._space
        # A run that is to raise the embedder's faults has to wait for it.
        indexing = indexing or BatchIndexer(space.engine.indexer, survive=self._survives, defer=self._survives)
        if space.incognito:
            return incognito.scratch_for(space).write(plan, indexing)
        if self._survives:
            return write_thread(space, plan, indexing)
        require_saved(space)
        return space.write(plan, indexing)

    def _read(self, activity: str, read: Callable[[Space], T]) -> T:
        return read_thread(self._space, read, activity if self._survives else None)

    def _recollect(self, request: str, vector: Vectors | None = None, reserve: int = 0) -> Recollection:
        text = request if len(request) <= QUERY_CHARS else request[: QUERY_CHARS // 2] + request[-QUERY_CHARS // 2 :]

        def recall(space: Space) -> Recollection:
            # An incognito thread's copy of the store has no search index, and may not be whole.
            searched = self._space if self._space.incognito else space
            read = read_request(searched, text, messages_before(space, request), vector=vector)
            window = Window(space, self.thread.id, self._options.max_tokens, self._turn.unmasked)
            return recollect(searched, window, read, self._options, reserve)

        with self._space.operation("recall") as recalling:
            found = self._read("Recall", recall)
            describe_recall(recalling, self._space, text, found.kept)
        return found

    def _is_answering(self, request: str, space: Space) -> bool:
        with space.read() as partition:
            return self._planner.is_answering(Batch(partition, space.store.sanitizer), request)

    def _observes(self, text: str, space: Space) -> bool:
        with space.read() as partition:
            return self._planner.observes(Batch(partition, space.store.sanitizer), text)

    @contextmanager
    def _surviving(self, activity: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._survives:
                raise
            self._space.store.report(activity, error)


def resumed_run(space: Space, trace_id: str, options: RunOptions) -> Run:
    """Returns the run that has this trace, whichever process began it, or raises `NotFoundError`."""
    with space.read() as partition:
        found = turn_of(partition, checked_name(trace_id, "The trace's id"))
    if found is None:
        raise NotFoundError(f"No run has the trace {trace_id!r}. It may be another user's, or have been erased.")
    run = Run(space, found[0], options)
    run._turn = found[1]
    return run


def _storable(messages: Iterable[Message]) -> list[Message]:
    """Turns what JSON cannot hold, such as NaN, into text: a score or an odd argument is not worth a turn."""
    storable = []
    for message in messages:
        calls = tuple(map(_storable_call, message.tool_calls))
        changes = message.metadata or any(map(is_not, calls, message.tool_calls))
        storable.append(replace(message, metadata=jsonable(message.metadata), tool_calls=calls) if changes else message)
    return storable


def _storable_call(call: ToolCall) -> ToolCall:
    return call if (args := jsonable(call.args)) == call.args else replace(call, args=args)


def request_messages(prompt: str | MessageLike | Iterable[MessageLike]) -> list[Message]:
    """Converts a prompt to messages, and raises `InvalidInputError` if there are none."""
    messages = [Message("user", prompt)] if isinstance(prompt, str) else as_messages(prompt)
    if not messages:
        raise InvalidInputError("A run starts with a request. Pass the user's text, or their message.")
    return messages
