"""A provider is called once a run. These follow each model call and tool call within it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from agent_framework import (
    ChatContext,
    ChatMiddleware,
    ChatResponse,
    FunctionInvocationContext,
    FunctionMiddleware,
    MiddlewareTermination,
    ResponseStream,
)
from agent_framework import Message as AgentMessage

from retentive import Message, Run, ToolCall
from retentive.adapters import Edits, FailureWatch, ToolTimer, as_text, jsonable
from retentive_integrations.agent_framework.messages import from_agent, to_agent

Next = Callable[[], Awaitable[None]]


class Caller(NamedTuple):
    """The user, thread and tool call from which a sub-agent was started."""

    user: str | None
    thread: str
    call: str


CALLER: ContextVar[Caller | None] = ContextVar("retentive_caller", default=None)
"""The run whose tool is being called. The framework tells an agent that is used as a tool nothing of it."""


class ModelCalls(ChatMiddleware):
    """Middleware that records a run's messages and fits each model call to the budget."""

    def __init__(self, run: Run, source_id: str, opening: Sequence[Message]) -> None:
        """Follows one run. `opening` is the history and the input that the run starts with."""
        self.run, self._source_id, self._opening = run, source_id, opening
        self.watch = FailureWatch(run, (MiddlewareTermination,))

    async def process(self, context: ChatContext, call_next: Next) -> None:
        others = [message for message in context.messages if self._is_anothers(message)]
        own = [message for message in context.messages if not self._is_anothers(message)]
        restored, edits = self._unedited(from_agent(own))
        await asyncio.to_thread(self.run.catch_up, restored)
        options = context.options or {}
        if not options.get("conversation_id"):  # with an id, the service holds the history and is sent only what is new
            window = await asyncio.to_thread(self.run.window)
            context.messages = [*others, *to_agent(edits.applied_to(window))]
            if getattr(context.client, "STORES_BY_DEFAULT", False) and options.get("store") is None:
                context.options = {**options, "store": False}
        async with self.watch:
            await call_next()
        if isinstance(context.result, ChatResponse):
            await self._answered(context.result)
        elif (stream := context.result) is not None:
            context.result = ResponseStream(self._watched(stream), finalizer=lambda _: stream.get_final_response())

    async def _watched(self, stream: ResponseStream[Any, Any]) -> AsyncIterator[Any]:
        async with self.watch, stream:
            async for update in stream:
                yield update
            await self._answered(await stream.get_final_response())

    def _unedited(self, given: list[Message]) -> tuple[list[Message], Edits[Message]]:
        """Undoes what an outer middleware rewrote, and returns the messages to store and the edits to send."""
        opening, sent = self._opening, given[: len(self._opening)]
        rewritten = [each.role for each in sent] == [each.role for each in opening]
        pairs = [(old, new) for old, new in zip(opening, sent, strict=False) if rewritten and old.text != new.text]
        edits = Edits([old for old, _ in pairs], [new for _, new in pairs], lambda each: (each.role, each.text))
        return [*opening, *given[len(opening) :]] if edits else given, edits

    def _is_anothers(self, message: AgentMessage) -> bool:
        source = message.additional_properties.get("_attribution", {}).get("source_id", self._source_id)
        return message.role == "system" or source != self._source_id

    async def _answered(self, response: ChatResponse[Any]) -> None:
        await asyncio.to_thread(self.run.record, from_agent(response.messages))


class ToolCalls(FunctionMiddleware):
    """Middleware that times and records each tool call of a run."""

    def __init__(self, run: Run, user: str | None) -> None:
        self._run, self._user = run, user

    async def process(self, context: FunctionInvocationContext, call_next: Next) -> None:
        call = ToolCall(context.function.name, jsonable(context.arguments), id=context.metadata.get("call_id"))
        async with ToolTimer(self._run, call, (MiddlewareTermination,)) as timer:
            token = CALLER.set(Caller(self._user, self._run.thread.id, str(call.id)))
            try:
                await call_next()
            finally:
                CALLER.reset(token)
            results = context.result if isinstance(context.result, list) else [context.result]
            timer.returned("\n".join(as_text(getattr(result, "text", result)) for result in results))
