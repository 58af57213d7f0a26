"""An agent's turn: begin it, record each round of tool calls, and finish it."""

from contextlib import suppress
from itertools import dropwhile
from typing import Annotated, Literal

from cachetools import TTLCache
from fastapi import APIRouter, Depends, HTTPException, Request
from pydantic import Field

from retentive import Context, InvalidInputError, Memory, Message, NotFoundError, Run, RunOptions, Thread, Trace
from retentive.adapters import open_run
from retentive.locks import Level, Lock
from retentive.server.access import UserMemory
from retentive.server.errors import Error
from retentive.server.messages import DEFAULTS, InFormat, Window, WindowOptions, read_messages
from retentive.server.schemas import CallOutcome, IdempotencyKey, Messages, ResponseBody, Tokens

router = APIRouter(tags=["turns"])

_MOST_RUNS, _RUN_SECONDS = 1000, 900
_ENDED = ("completed", "failed")
"""An abandoned turn was only overtaken by another on its thread, and may still bring its answer."""


class NewTurn(WindowOptions):
    """A user's request."""

    messages: str | Messages
    """What the user said, as a text or as messages."""
    thread: str | None = None
    """The conversation. By default a new one."""
    history: Literal["new", "whole"] = "new"
    """Whether `messages` has only what is new, or the whole conversation as your client keeps it."""
    recall_tokens: Tokens = DEFAULTS.recall_tokens
    profile_tokens: Tokens = DEFAULTS.profile_tokens
    include_reasoning: bool = DEFAULTS.include_reasoning
    incognito: bool = False
    """Recall and keep to the budget, and store nothing. Begin again, with all that is unstored, for each model call."""
    explain: bool = False
    """Also return what was recalled and what was not, with scores and reasons."""


class Step(WindowOptions):
    """What has happened since the last window."""

    messages: Messages = Field(default_factory=list)
    """The model's reply, and the results of the tools that it called."""
    tool_calls: list[CallOutcome] = Field(default_factory=list)
    """How calls ended and how long they took, where the messages do not say."""


class Ending(InFormat):
    """How a turn ended."""

    messages: str | Messages = Field(default_factory=list)
    """The model's answer, as a text or as messages. Those that are stored already are not stored again."""
    error: str | None = None
    """Why the turn failed."""
    success: bool | None = None
    """Whether it achieved its task, if you know."""


class Turn(ResponseBody):
    """A turn in progress, with the window for its next model call."""

    id: str | None
    """Also the id of its trace. An incognito turn has none."""
    thread: str
    messages: Window
    recalled: Context | None = None
    """Only with `explain`."""


class OpenRuns:
    """The runs that this worker has served lately.

    Any worker can resume a run from the store. But only the one that was sent a secret holds it unmasked.
    """

    def __init__(self) -> None:
        self._runs: TTLCache[tuple[object, ...], Run] = TTLCache(_MOST_RUNS, _RUN_SECONDS)
        self._lock = Lock(Level.LAST)

    def keep(self, memory: Memory, run: Run) -> None:
        with self._lock:
            self._runs[memory.tenant, memory.user, run.trace_id] = run

    def take(self, memory: Memory, id: str) -> Run:
        """Returns the run of a turn, and holds it no longer."""
        with self._lock:
            run = self._runs.pop((memory.tenant, memory.user, id), None)
        return run or memory.resume_run(id)


async def _open_runs(request: Request) -> OpenRuns:
    runs: OpenRuns = request.app.state.runs
    return runs


Runs = Annotated[OpenRuns, Depends(_open_runs)]


@router.post("/turns")
def begin_turn(body: NewTurn, memory: UserMemory, runs: Runs, idempotency_key: IdempotencyKey = None) -> Turn:
    """Stores the user's request, recalls for it, and returns the window to send to the model."""
    messages, seed = read_messages(body.messages, "user", body.format), body.seed(idempotency_key)
    if not any(message.role == "user" for message in messages):
        raise InvalidInputError("A turn begins with a request. Send the user's text, or a message of theirs.")
    options = RunOptions(
        max_tokens=body.max_tokens,
        recall_tokens=body.recall_tokens,
        profile_tokens=body.profile_tokens,
        include_reasoning=body.include_reasoning,
        incognito=body.incognito,
    )
    if body.thread is not None and body.history == "new" and messages[0].role == "system":
        messages = _without_the_same_prompt(memory.thread(body.thread), messages)
    if body.incognito:
        return _off_the_record(body, memory, messages, options)
    run = open_run(memory, f"run-{seed}" if body.thread is None and seed else body.thread, options)
    run.advance(messages, body.history, idempotency_key=seed)
    run.flush()
    runs.keep(memory, run)
    recalled = run.context if body.explain else None
    return Turn(id=run.trace_id, thread=run.thread.id, messages=body.written(run.window()), recalled=recalled)


@router.post("/turns/{id}/steps", responses={409: {"model": Error, "description": "The turn has ended."}})
def record_step(id: str, body: Step, memory: UserMemory, runs: Runs, idempotency_key: IdempotencyKey = None) -> Turn:
    """Stores a round of tool calls with their results, and returns the next window."""
    seed = body.seed(idempotency_key and f"{id} {idempotency_key}")
    messages = read_messages(body.messages, "assistant", body.format, seed)
    calls = [call.as_call() for call in body.tool_calls]
    RunOptions(max_tokens=body.max_tokens)  # refuses a budget that is too small, before anything is stored
    if _trace(memory, id).status in _ENDED:
        raise HTTPException(409, "That turn has ended. Begin another with POST /api/v1/turns.")
    runs.keep(memory, run := runs.take(memory, id))
    run.record(messages)
    if calls:
        run.record_tool_calls(calls)
    run.flush()
    return Turn(id=id, thread=run.thread.id, messages=body.written(run.window(body.max_tokens)))


@router.post("/turns/{id}/finish", status_code=204)
def finish_turn(id: str, body: Ending, memory: UserMemory, runs: Runs) -> None:
    """Stores the answer and closes the trace. A turn that has ended already is left as it is."""
    messages = read_messages(body.messages, "assistant", body.format)
    if _trace(memory, id).status not in _ENDED:
        run = runs.take(memory, id)
        run.finish(messages, body.error)
        run.flush()
    if body.success is not None:
        memory.traces.grade(id, body.success)


def _without_the_same_prompt(thread: Thread, messages: list[Message]) -> list[Message]:
    """Leaves out a system prompt that the thread opens with already, as clients send theirs with every request."""
    with suppress(NotFoundError):
        opening = [(entry.message.role, entry.message.text) for entry in thread.transcript(len(messages))]
        return list(dropwhile(lambda each: each.role == "system" and (each.role, each.text) in opening, messages))
    return messages


def _trace(memory: Memory, id: str) -> Trace:
    if (trace := memory.traces.get(id)) is None:
        raise NotFoundError(f"No turn has the id {id!r}. It may be another user's, or have been erased.")
    return trace


def _off_the_record(body: NewTurn, memory: Memory, messages: list[Message], options: RunOptions) -> Turn:
    """Builds an incognito window. Another worker could not go on with it, so each is made on a new thread."""
    if body.thread is not None and body.history == "new":
        messages = [*memory.thread(body.thread).history(), *messages]
    after_request = max(at for at, message in enumerate(messages) if message.role == "user") + 1
    with open_run(memory, None, options) as run:
        run.advance(messages[:after_request])
        run.record(messages[after_request:])
        window, recalled = body.written(run.window()), run.context if body.explain else None
    return Turn(id=None, thread=body.thread or run.thread.id, messages=window, recalled=recalled)
