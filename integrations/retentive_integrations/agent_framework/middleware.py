"""Middleware for each model call and tool call of a run, since a provider's own hooks fire only once a run."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

from agent_framework import (
    ChatContext,
    ChatMiddleware,
    ChatResponse,
    FunctionInvocationContext,
    FunctionMiddleware,
    FunctionTool,
    MiddlewareTermination,
    ResponseStream,
)

from retentive import Message, Run, Tool, ToolCall
from retentive.adapters import (
    AdapterBase,
    FailureWatch,
    ToolTimer,
    as_text,
    awaited_results,
    edits_between,
    in_thread,
    jsonable,
    names_in_choice,
)
from retentive_integrations.agent_framework.messages import AUTHOR, from_agent, paired, to_agent

Next = Callable[[], Awaitable[None]]


class Caller(NamedTuple):
    """The user, tenant, thread and tool call from which a sub-agent was started."""

    user: str | None
    tenant: str | None
    thread: str
    call: str
    incognito: bool = False


CALLER: ContextVar[Caller | None] = ContextVar("retentive_caller", default=None)
"""The run whose tool is being called. The framework tells an agent that is used as a tool nothing of it."""


class ModelCalls(ChatMiddleware):
    """Middleware that records a run's messages and fits each model call to the budget."""

    def __init__(self, run: Run, opening: Sequence[Message], author: str, adapter: AdapterBase) -> None:
        """Follows one run of the agent `author`. `opening` is the history and the input that it starts with."""
        self.run, self._author, self._adapter = run, author, adapter
        self._held = list(opening)
        """The conversation so far. Any other message in a model call was added by a provider or by middleware."""
        self.watch = FailureWatch(run, (MiddlewareTermination,))

    async def process(self, context: ChatContext, call_next: Next) -> None:
        given = await in_thread(paired, context.messages)
        sent = [message for message, _ in given]
        results = self._new_results(sent)
        closing = list(takewhile(lambda each: each.role == "tool", reversed(sent)))[::-1]
        if any(each not in results and each not in reversed(self._held) for each in closing):
            # A call that was approved turns later may have left the window, so only the thread knows of it.
            results = awaited_results(await in_thread(self.run.history), sent)
        if results:
            self._held += results
            await in_thread(self.run.catch_up, results)
        options = context.options or {}
        if self._adapter.search_tools and (offered := options.get("tools")):
            forced = names_in_choice(options.get("tool_choice"))
            tools = await in_thread(self._adapter.narrowed, self.run, offered, _described, forced)
            options = context.options = {**options, "tools": tools}
        if not options.get("conversation_id"):  # with an id, the service holds the history and is sent only what is new
            window = await in_thread(self.run.window)
            context.messages = to_agent(edits_between(self._held, sent).applied_to(window), given)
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

    def _new_results(self, sent: Sequence[Message]) -> list[Message]:
        """Returns the results of the latest calls that are not held yet."""
        answered = [each.tool_call_id for each in takewhile(lambda each: each.role == "tool", reversed(self._held))]
        asking = self._held[: len(self._held) - len(answered)][-1:]
        waiting = {call.id for message in asking for call in message.tool_calls} - set(answered)
        since = takewhile(lambda each: waiting.isdisjoint(call.id for call in each.tool_calls), reversed(sent))
        return [each for each in since if each.role == "tool" and each.tool_call_id in waiting][::-1]

    async def _answered(self, response: ChatResponse[Any]) -> None:
        replies = from_agent(response.messages)
        input_tokens = (response.usage_details or {}).get("input_token_count")
        author = {AUTHOR: self._author}
        self._held += replies
        named = [replace(each, input_tokens=input_tokens, metadata=author | each.metadata) for each in replies]
        await in_thread(self.run.record, named)


class ToolCalls(FunctionMiddleware):
    """Middleware that times and records each tool call of a run."""

    def __init__(self, run: Run, user: str | None, tenant: str | None) -> None:
        self._run, self._user, self._tenant = run, user, tenant

    async def process(self, context: FunctionInvocationContext, call_next: Next) -> None:
        call = ToolCall(context.function.name, jsonable(context.arguments), id=context.metadata.get("call_id"))
        async with ToolTimer(self._run, call, (MiddlewareTermination,)) as timer:
            token = CALLER.set(Caller(self._user, self._tenant, self._run.thread.id, str(call.id), self._run.incognito))
            try:
                await call_next()
            finally:
                CALLER.reset(token)
            results = context.result if isinstance(context.result, list) else [context.result]
            timer.returned("\n".join(as_text(getattr(result, "text", result)) for result in results))


def _described(tool: object) -> Tool | None:
    if not isinstance(tool, FunctionTool):  # the service runs it
        return None
    return Tool(name=tool.name, description=tool.description, parameters=tool.parameters())
