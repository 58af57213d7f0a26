"""Recall, history, compaction and traces for a PydanticAI agent."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from pydantic_ai import AgentRunResult, ApprovalRequired, CallDeferred, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    CompactionRequest,
    CompactionResult,
    WrapModelRequestHandler,
    WrapRunHandler,
    WrapToolExecuteHandler,
)
from pydantic_ai.messages import CompactionPart, ModelMessage, ModelRequest, ModelResponse, ToolCallPart
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.tools import ToolDefinition

from retentive import Memory, Run, Tool, ToolCall
from retentive.adapters import HistoryMode, Options, ToolTimer, edits_between, in_thread, names_in_choice
from retentive_integrations.pydantic_ai.messages import History, from_response, is_bridge
from retentive_integrations.pydantic_ai.toolset import CapabilityToolset, RetentiveToolset, UserResolver

if TYPE_CHECKING:
    from pydantic_ai.durable_exec import DurabilityEngineSpec

_SUMMARY_FRAME_TOKENS = 170
"""Kept out of the budget for the tags and the two notes that PydanticAI sends with a summary."""


class RetentiveCapability(AbstractCapability[Any]):
    """A capability that gives an agent recall, history, compaction and traces.

    The conversation id is the thread, so a run that gives one needs no `message_history`.
    """

    def __init__(
        self,
        memory: Memory,
        *,
        user: UserResolver | None = None,
        tenant: UserResolver | None = None,
        **options: Unpack[Options],
    ) -> None:
        """Sets up the capability. `user` and `tenant` read the run's deps, in place of `user_id` and `tenant_id`."""
        self.id = "retentive"
        self._toolset = CapabilityToolset(memory, user=user, tenant=tenant, **options)

    @classmethod
    def get_serialization_name(cls) -> None:
        """Returns None: the capability holds an open store, so it cannot be part of an agent's spec."""

    def get_toolset(self) -> RetentiveToolset:
        """Returns the memory tools."""
        return self._toolset

    def get_ordering(self) -> CapabilityOrdering:
        """Puts the capability last, so that history processors see the conversation and not a window of it."""
        return CapabilityOrdering(position="innermost")

    def durable_unsupported_reason(self, spec: "DurabilityEngineSpec") -> str | None:
        """Refuses an engine that replays the run's code, which would read and write the store again."""
        reason = "its hooks use the store, which replayed code must not. RetentiveToolset gives the tools alone"
        return reason if spec.replays_orchestrator_code else None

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
        """The latest model request's context. The one given to `wrap_run` holds only the earlier history."""
        self._given_history, self._compacted = False, False
        self._unprocessed: list[list[Any]] = []
        """The parts of each message, before this step's history processors ran."""

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_toolset(self) -> RetentiveToolset:
        return self._toolset

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        self._given_history = bool(ctx.messages)
        try:
            result = await handler()
        except BaseException as error:
            await in_thread(self._end, self._latest.messages if self._latest else [], error)
            raise
        if isinstance(result.output, DeferredToolRequests):  # the run that brings the answers goes on with this trace
            await in_thread(self._advance, result.all_messages())
        else:
            await in_thread(self._end, result.all_messages(), None)
        return result

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        self._unprocessed, self._compacted = _parts(ctx.messages), False
        try:
            return await handler(request_context)
        finally:
            if self._compacted:  # what a compaction returns is both sent and kept, and a bridge is only to be sent
                # An empty request takes its place, since `new_messages()` goes by position.
                ctx.messages[:] = [ModelRequest([]) if is_bridge(each) else each for each in ctx.messages]

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._latest = ctx
        # What a processor makes of the application's history takes that history's place.
        processed = self._given_history and _parts(ctx.messages) != self._unprocessed
        held = await in_thread(self._advance, ctx.messages, "whole" if processed else "tail")
        if self._toolset.adapter.search_tools:
            request_context = await in_thread(self._with_needed_tools, request_context)
        edited = _parts(request_context.messages) != _parts(ctx.messages)
        sent = await in_thread(History.of, request_context.messages) if edited else held
        stored = await in_thread(self._run.window)
        window = edits_between(held.messages, sent.messages).applied_to(stored)
        if sent.is_all_of(window):
            return request_context
        if stored and stored[0] in window:
            sent.move_instructions(held.instructions, stored[0])
        outgoing = sent.around(window)
        summary = _summary(outgoing)
        if summary and summary != _summary(ctx.messages):
            ctx.request_compaction(reason="threshold", capability=self)
            return request_context
        return replace(request_context, messages=outgoing)

    async def compact_history(self, ctx: RunContext[Any], request: CompactionRequest) -> CompactionResult | None:
        if self not in (request.capabilities or ()):  # the application asked, or the model refused the request's size
            await in_thread(self._run.compact)
        outgoing = History.of(ctx.messages).around(await in_thread(self._run.window))
        summary = _summary(outgoing)
        self._compacted = summary is not None
        return CompactionResult(messages=outgoing, part=summary, handler="retentive") if summary else None

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if response.parts:
            await in_thread(self._run.record, from_response(response))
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

    def _with_needed_tools(self, request: ModelRequestContext) -> ModelRequestContext:
        parameters, choice = request.model_request_parameters, (request.model_settings or {}).get("tool_choice")
        forced = names_in_choice(getattr(choice, "function_tools", choice))
        tools = self._toolset.adapter.narrowed(self._run, parameters.function_tools, _described, forced)
        return replace(request, model_request_parameters=replace(parameters, function_tools=tools))

    def _advance(self, messages: Iterable[ModelMessage], mode: HistoryMode = "tail") -> History:
        history = History.of(messages)
        if history.messages:
            # A processor may rebuild a prompt on every step, and so give it a new id each time.
            rebuilt = "user" if mode == "whole" else None
            self._run.advance([replace(m, id=None) if m.role == rebuilt else m for m in history.messages], mode)
        return history

    def _end(self, messages: Iterable[ModelMessage], error: BaseException | None) -> None:
        if self._advance(messages).messages:
            self._run.finish(error=error)


def _described(tool: ToolDefinition) -> Tool | None:
    if tool.defer_loading or tool.unless_native or tool.with_native:  # PydanticAI decides itself when these are sent
        return None
    return Tool(name=tool.name, description=tool.description or "", parameters=tool.parameters_json_schema)


def _parts(messages: Iterable[ModelMessage]) -> list[list[Any]]:
    return [list(message.parts) for message in messages]


def _summary(messages: Iterable[ModelMessage]) -> CompactionPart | None:
    parts = [part for message in messages for part in message.parts if isinstance(part, CompactionPart)]
    return parts[-1] if parts else None
