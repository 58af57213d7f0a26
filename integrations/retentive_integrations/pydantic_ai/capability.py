"""Recall, history, compaction and traces for a PydanticAI agent."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

from pydantic_ai import AgentRunResult, ApprovalRequired, CallDeferred, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import (
    AbstractCapability,
    CompactionRequest,
    CompactionResult,
    WrapRunHandler,
    WrapToolExecuteHandler,
)
from pydantic_ai.messages import CompactionPart, ModelMessage, ModelResponse, ToolCallPart
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.tools import ToolDefinition

from retentive import Memory, Run, ToolCall
from retentive.adapters import Options, ToolTimer
from retentive_integrations.pydantic_ai.messages import History, from_response
from retentive_integrations.pydantic_ai.toolset import RetentiveToolset, UserResolver

_SUMMARY_FRAME_TOKENS = 140
"""PydanticAI puts words of its own around a summary."""


class RetentiveCapability(AbstractCapability[Any]):
    """A capability that gives an agent recall, history, compaction and traces.

    The conversation id is the thread, so a run that gives one needs no `message_history`.
    """

    def __init__(self, memory: Memory, *, user: UserResolver | None = None, **options: Unpack[Options]) -> None:
        """Sets up the capability. `user` picks the user from the run's deps, in place of `user_id`."""
        self.id = "retentive"
        self._toolset = RetentiveToolset(memory, user=user, **options)

    @classmethod
    def get_serialization_name(cls) -> None:
        """Returns None: the capability holds an open store, so it cannot be part of an agent's spec."""

    def get_toolset(self) -> RetentiveToolset:
        """Returns the memory tools."""
        return self._toolset

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        """Returns the capability for one run, bound to its user and conversation."""
        run = self._toolset.adapter.run(self._toolset.memory_of(ctx), ctx.conversation_id, _SUMMARY_FRAME_TOKENS)
        return _InRun(self._toolset, run)


class _InRun(AbstractCapability[Any]):
    """The capability as it acts within one run."""

    def __init__(self, toolset: RetentiveToolset, run: Run) -> None:
        self.id = "retentive"
        self._toolset, self._run = toolset, run
        self._latest: RunContext[Any] | None = None
        """The context that `wrap_run` has never sees the run's own messages."""

    def get_toolset(self) -> RetentiveToolset:
        return self._toolset

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        try:
            result = await handler()
        except BaseException as error:
            await asyncio.to_thread(self._end, self._latest.messages if self._latest else [], error)
            raise
        if isinstance(result.output, DeferredToolRequests):  # the run that brings the answers goes on with this trace
            await asyncio.to_thread(self._advance, result.all_messages())
        else:
            await asyncio.to_thread(self._end, result.all_messages(), None)
        return result

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._latest = ctx
        history = await asyncio.to_thread(self._advance, ctx.messages)
        window = await asyncio.to_thread(self._run.window)
        outgoing = history.around(window)
        summary = _summary(outgoing)
        if summary and summary != _summary(ctx.messages):
            ctx.request_compaction(reason="threshold", capability=self)
            return request_context
        return replace(request_context, messages=outgoing)

    async def compact_history(self, ctx: RunContext[Any], request: CompactionRequest) -> CompactionResult | None:
        if self not in (request.capabilities or ()):  # the application asked, or the model refused the request's size
            await asyncio.to_thread(self._run.compact)
        outgoing = History.of(ctx.messages).around(await asyncio.to_thread(self._run.window))
        summary = _summary(outgoing)
        return CompactionResult(messages=outgoing, part=summary, handler="retentive") if summary else None

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if response.parts:
            await asyncio.to_thread(self._run.record, from_response(response))
        return response

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        asked = ToolCall.parse(call.tool_name, call.args, call.tool_call_id)
        async with ToolTimer(self._run, asked, (ApprovalRequired, CallDeferred)) as timer:
            result = await handler(args)
            timer.returned(result)
        return result

    def _advance(self, messages: Iterable[ModelMessage]) -> History:
        history = History.of(messages)
        if history.messages:
            self._run.advance(history.messages, "tail")
        return history

    def _end(self, messages: Iterable[ModelMessage], error: BaseException | None) -> None:
        if self._advance(messages).messages:
            self._run.finish(error=error)


def _summary(messages: Iterable[ModelMessage]) -> CompactionPart | None:
    parts = [part for message in messages for part in message.parts if isinstance(part, CompactionPart)]
    return parts[-1] if parts else None
