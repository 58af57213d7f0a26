"""Recall, the budget, traces and the memory tools for a run of the Agents SDK."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import aclosing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from agents import (
    Agent,
    ItemHelpers,
    RunConfig,
    RunContextWrapper,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    StreamEvent,
    TResponseInputItem,
)

from retentive import InvalidInputError, Memory
from retentive.adapters import INCOGNITO, AdapterBase, Options, in_thread, run_tenant
from retentive_integrations.openai_agents.hooks import TurnHooks, with_window
from retentive_integrations.openai_agents.session import RetentiveSession, whose
from retentive_integrations.openai_agents.tools import equip
from retentive_integrations.openai_agents.turn import CURRENT_TURN, Turn

Input = str | list[TResponseInputItem] | RunState[Any]
Resolver = Callable[[Any], str | None]
"""Takes the run's context, and returns its user, or else its tenant."""

_SERVICE_HISTORY = ("conversation_id", "previous_response_id", "auto_previous_response_id")
"""The options with which OpenAI keeps the history."""


class RetentiveRunner:
    """A stand-in for the SDK's `Runner` that adds recall, the budget, traces and the memory tools.

    Its methods take the arguments of `Runner`'s, `thread`, which names the conversation of a run with no session,
    and `incognito`.
    """

    def __init__(
        self,
        memory: Memory,
        *,
        user: Resolver | None = None,
        tenant: Resolver | None = None,
        **options: Unpack[Options],
    ) -> None:
        """Sets up the runner. `user` and `tenant` read the run's context, in place of its `user_id` and `tenant_id`."""
        self._adapter, self._user, self._tenant = AdapterBase(memory, **options), user, tenant

    async def run(
        self, starting_agent: Agent[Any], input: Input, *, thread: str | None = None, **options: Any
    ) -> RunResult:
        """Does what `Runner.run` does, with the memory."""
        turn, options = self._prepare(starting_agent, input, thread, options)
        try:
            with _during(turn):
                result = await Runner.run(starting_agent, input, **options)
        except BaseException as error:
            await in_thread(turn.end, [], error)
            raise
        await in_thread(_end, turn, result)
        return result

    def run_sync(
        self, starting_agent: Agent[Any], input: Input, *, thread: str | None = None, **options: Any
    ) -> RunResult:
        """Does what `Runner.run_sync` does, with the memory."""
        turn, options = self._prepare(starting_agent, input, thread, options)
        try:
            with _during(turn):
                result = Runner.run_sync(starting_agent, input, **options)
        except BaseException as error:
            turn.end([], error)
            raise
        _end(turn, result)
        return result

    def run_streamed(
        self, starting_agent: Agent[Any], input: Input, *, thread: str | None = None, **options: Any
    ) -> RunResultStreaming:
        """Does what `Runner.run_streamed` does, with the memory. The trace is closed when `stream_events()` ends."""
        turn, options = self._prepare(starting_agent, input, thread, options)
        with _during(turn):
            result = Runner.run_streamed(starting_agent, input, **options)
        events: Callable[[], Any] = result.stream_events

        async def watched() -> AsyncGenerator[StreamEvent, None]:
            del result.stream_events  # the turn ends once
            try:
                async with aclosing(events()) as stream:
                    async for event in stream:
                        yield event
            except BaseException as error:
                await in_thread(turn.end, [], error)
                raise
            cancelled = result.final_output is None and not result.interruptions
            await in_thread(_end, turn, result, asyncio.CancelledError() if cancelled else None)

        result.stream_events = watched  # type: ignore[method-assign]  # the SDK has no hook for a run's failure
        return result

    def _prepare(
        self, agent: Agent[Any], input: Input, thread: str | None, options: dict[str, Any]
    ) -> tuple[Turn, dict[str, Any]]:
        """Returns a run's turn, and its options with the turn's hooks and filter."""
        config, session, context = options.get("run_config") or {}, options.get("session"), options.get("context")
        config = RunConfig(**config) if isinstance(config, dict) else config
        service_keeps_history = any(map(options.get, _SERVICE_HISTORY))
        request, awaiting_approval = None, []
        if isinstance(input, RunState):  # it has no public way to read what it resumes with
            agent, context = input._current_agent or agent, input._context if context is None else context
            service_keeps_history |= any(getattr(input, f"_{name}") for name in _SERVICE_HISTORY)
            calls = [each.raw_item for each in input.get_interruptions()]
            awaiting_approval = [_field(call, "call_id") for call in calls if _field(call, "type") == "function_call"]
        else:
            request = ItemHelpers.input_to_new_input_list(input)
        if session is not None and thread not in (None, session.session_id):
            raise InvalidInputError("A session's id is its thread. Give `session` or `thread`, not both.")
        if session is not None:
            thread = session.session_id
        elif thread is None:
            thread = options.get("conversation_id") or config.group_id
        memory = self._memory_for(context.context if isinstance(context, RunContextWrapper) else context, session)
        memory = memory.bind(incognito=options.pop("incognito", None))
        turn = Turn(
            self._adapter,
            memory,
            thread,
            agent,
            request,
            service_keeps_history=service_keeps_history,
            other_session=session is not None and not isinstance(session, RetentiveSession),
            awaiting_approval=awaiting_approval,
        )
        turn.session_stores = isinstance(session, RetentiveSession)
        turn.tool_choice = config.model_settings and config.model_settings.tool_choice
        equip(agent, turn.adapter)
        if self._adapter.search_tools:  # a call to a tool that was left out is answered, and brings that tool
            config = replace(config, tool_not_found_behavior="return_error_to_model")
        return turn, options | {"run_config": with_window(config, turn), "hooks": TurnHooks(turn, options.get("hooks"))}

    def _memory_for(self, context: object, session: object) -> Memory:
        """Returns the memory of the user whom the context names, or else of the session's."""
        own = session.memory if isinstance(session, RetentiveSession) else None
        user, tenant = _field(context, "user_id"), _field(context, "tenant_id")
        if own is not None:
            user, tenant = own.user if user is None else user, own.tenant if tenant is None else tenant
        tenant = run_tenant(tenant, self._tenant and partial(self._tenant, context))
        resolver, incognito = self._user and partial(self._user, context), _field(context, INCOGNITO)
        memory = self._adapter.for_user(user, resolver, tenant=tenant, incognito=incognito)
        if own is not None and whose(own) != whose(memory):
            raise InvalidInputError(
                "The session and the run differ in their user, tenant or store. Make the session from the runner's "
                "memory: RetentiveSession(memory.bind(user=…, tenant=…), session_id)."
            )
        return memory


@contextmanager
def _during(turn: Turn) -> Iterator[None]:
    token = CURRENT_TURN.set(turn)
    try:
        yield
    finally:
        CURRENT_TURN.reset(token)


def _end(turn: Turn, result: RunResult | RunResultStreaming, error: BaseException | None = None) -> None:
    items = [item.to_input_item() for item in result.new_items if item.type != "tool_approval_item"]
    turn.end(items, error, waiting=bool(result.interruptions))


def _field(holder: object, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
