"""History, recall, tools and traces for an Agent Framework agent."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from typing import Any, Unpack

from agent_framework import AgentSession, FunctionTool, HistoryProvider, SessionContext
from agent_framework import Message as AgentMessage

from retentive import Memory, Message, Tool, ToolContext
from retentive.adapters import INCOGNITO, AdapterBase, Options, in_thread, mark_of, run_tenant, sub_thread
from retentive_integrations.agent_framework.messages import from_agent, to_agent
from retentive_integrations.agent_framework.middleware import CALLER, ModelCalls, ToolCalls

_UNNAMED = "UnnamedAgent"
"""The author that the framework gives to the answers of an agent with no name."""


class RetentiveProvider(HistoryProvider):
    """A provider of history, recall, tools and traces.

    The session's id is the thread. It is a history provider, so that the agent adds none of its own.
    """

    def __init__(
        self,
        memory: Memory,
        *,
        source_id: str = "retentive",
        user: Callable[[AgentSession], str | None] | None = None,
        tenant: Callable[[AgentSession], str | None] | None = None,
        **options: Unpack[Options],
    ) -> None:
        """Sets up the provider. `user` and `tenant` read the session, in place of its `user_id` and `tenant_id`."""
        super().__init__(source_id)
        self._adapter, self._resolver, self._tenant_resolver = AdapterBase(memory, **options), user, tenant

    async def before_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        """Adds the history, recalled memories, tools and middleware to a run."""
        caller, thread = CALLER.get(), context.session_id
        tenant = run_tenant(
            session.state.get("tenant_id", caller and caller.tenant),
            self._tenant_resolver and partial(self._tenant_resolver, session),
        )
        memory = self._adapter.for_user(
            session.state.get("user_id", caller and caller.user),
            self._resolver and partial(self._resolver, session),
            tenant=tenant,
            incognito=session.state.get(INCOGNITO, caller and caller.incognito),
        )
        if caller and thread == caller.thread:
            thread = sub_thread(caller.thread, f"{agent.name}-{caller.call}")
        run = self._adapter.run(memory, thread)
        given = [each for each in from_agent(context.input_messages) if each.role != "system" or each.inline]
        await in_thread(run.advance, given, "tail")
        window = await in_thread(run.window)
        if session.service_session_id:
            latest = takewhile(lambda each: mark_of(each) in ("recalled", "bridge"), reversed(window[:-1]))
            earlier = to_agent(each for each in latest if mark_of(each) == "recalled")
        else:
            earlier = to_agent(_before(given, window))
        opening = [*from_agent(earlier), *given]
        calls = context.metadata[self.source_id] = ModelCalls(run, opening, agent.name or _UNNAMED, self._adapter)
        tool_context = self._adapter.tool_context(memory, run.thread.id)
        context.extend_messages(self, earlier)
        tools = (*self._adapter.tools, *self._adapter.search_tools)
        context.extend_tools(self.source_id, [_function_tool(tool, tool_context) for tool in tools])
        context.extend_middleware(self.source_id, [calls, ToolCalls(run, memory.user, memory.tenant)])

    async def after_run(
        self, *, agent: Any, session: AgentSession, context: SessionContext, state: dict[str, Any]
    ) -> None:
        """Stores the response, and closes the trace unless the run is waiting."""
        if (calls := context.metadata.get(self.source_id)) and (response := context.response):
            # A run that waits for approval is not over: the one that brings the answer goes on with its trace.
            waiting = bool(response.user_input_requests or calls.watch.failed)
            await in_thread(calls.run.finish_unless_waiting, from_agent(response.messages), waiting=waiting)

    async def get_messages(
        self, session_id: str | None, *, state: dict[str, Any] | None = None, **kwargs: Any
    ) -> list[AgentMessage]:
        """Returns the session's original messages, for the handle's user."""
        thread = self._adapter.memory.thread(session_id) if session_id else None
        return to_agent(await in_thread(thread.history)) if thread else []

    async def save_messages(
        self,
        session_id: str | None,
        messages: Sequence[AgentMessage],
        *,
        state: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        """Appends messages to the session's thread, for the handle's user."""
        run = self._adapter.run(self._adapter.memory, session_id)
        await in_thread(run.record if run.incognito else run.thread.add, from_agent(messages))


def _before(given: Sequence[Message], window: Sequence[Message]) -> list[Message]:
    """Returns the history ahead of a run's input, without what only a model call needs.

    The framework appends the input itself, and answers the calls that were waiting for approval.
    """
    history = [each for each in window if mark_of(each) not in ("recalled", "bridge")]
    return history[: -len(given)] if given else [each for each in history if mark_of(each) != "unanswered"]


def _function_tool(tool: Tool, context: ToolContext) -> FunctionTool:
    async def call(**arguments: Any) -> str:
        return (await tool.acall(arguments, context)).text

    return FunctionTool(name=tool.name, description=tool.description, func=call, input_model=tool.parameters)
