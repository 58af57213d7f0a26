"""Recall, the budget, traces and the memory tools for every agent of an ADK app."""

import asyncio
import weakref
from typing import Any, Unpack

from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.events._rewind_events import get_active_events
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins import BasePlugin
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext

from retentive import Memory, Run, ToolCall
from retentive.adapters import INCOGNITO, AdapterBase, Options, ToolTimer, in_thread, sub_thread
from retentive.formats import gemini
from retentive_integrations.google_adk.events import (
    Reader,
    ThreadNamer,
    by_thread,
    messages_of,
    rewinds,
    session_thread,
    thread_of,
)
from retentive_integrations.google_adk.tools import offer_tools
from retentive_integrations.google_adk.window import View, visible_threads


class RetentivePlugin(BasePlugin):
    """A plugin that gives an app's agents recall, a token budget, traces and the memory tools.

    It changes only what the model is sent. The session's events stay as ADK made them.
    """

    def __init__(self, memory: Memory, *, thread: ThreadNamer = session_thread, **options: Unpack[Options]) -> None:
        """Sets up the plugin. `thread` makes a thread's id of an app's name and a session's id."""
        super().__init__("retentive")
        self._adapter, self._name_thread = AdapterBase(memory, **options), thread
        self._invocations: dict[tuple[int, str], _Invocation] = {}

    async def before_run_callback(self, *, invocation_context: InvocationContext) -> None:
        """Stores the request, opens its trace and recalls for it."""
        await in_thread(self._of(invocation_context).begin, list(invocation_context.session.events))

    async def before_model_callback(self, *, callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        """Fits the request to the budget, and adds what was recalled and the tools."""
        context = callback_context.get_invocation_context()
        events = list(context.session.events)
        await in_thread(self._of(context).prepare, context, callback_context.agent_name, events, llm_request)

    async def on_event_callback(self, *, invocation_context: InvocationContext, event: Event) -> None:
        """Stores what an agent or a tool has produced."""
        if not event.partial:
            await in_thread(self._of(invocation_context).record, event)

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> None:
        """Starts the call's clock."""
        context, call_id = tool_context.get_invocation_context(), tool_context.function_call_id
        invocation = self._of(context)
        run = invocation.run(thread_of(invocation.thread, context))
        invocation.timers[call_id] = run, ToolTimer(run, ToolCall.parse(tool.name, tool_args, call_id))

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, result: dict[str, Any]
    ) -> None:
        """Records how the call ended, unless it waits for the user."""
        actions = tool_context.actions
        if not (actions.requested_tool_confirmations or actions.requested_auth_configs or tool.is_long_running):
            await self._call_ended(tool_context, result if isinstance(result, dict) else {"result": result})

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, error: Exception
    ) -> None:
        """Records the call as failed."""
        if isinstance(error, Exception):  # ADK reports a cancellation here too
            await self._call_ended(tool_context, {"error": f"{type(error).__name__}: {error}"})

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        """Closes the trace, unless a call waits for its result."""
        await self._end(invocation_context, None)

    async def on_run_error_callback(self, *, invocation_context: InvocationContext, error: Exception) -> None:
        """Closes the trace as failed."""
        await self._end(invocation_context, error)

    async def _call_ended(self, context: ToolContext, response: dict[str, Any]) -> None:
        if timed := self._of(context.get_invocation_context()).timers.pop(context.function_call_id, None):
            run, timer = timed
            [result] = gemini.read({"parts": [{"functionResponse": {"name": "tool", "response": response}}]})
            await in_thread(run.record_tool_call, timer.returned(result.text, failed=result.status == "error"))

    async def _end(self, context: InvocationContext, error: Exception | None) -> None:
        if invocation := self._invocations.pop((id(context.session), context.invocation_id), None):
            await in_thread(invocation.end, list(context.session.events), error)

    def _of(self, context: InvocationContext) -> "_Invocation":
        key = id(context.session), context.invocation_id
        if key not in self._invocations:
            memory, session = self._adapter.for_user(context.user_id), context.session
            # An `AgentTool` runs its agent in a session of its own, in which the "user" is the calling agent.
            callers = (each for (_, id), each in list(self._invocations.items()) if id == context._parent_invocation_id)
            caller = next(callers, None)
            thread = (
                sub_thread(caller.thread, session.id) if caller else self._name_thread(context.app_name, session.id)
            )
            asked = context.run_config and (context.run_config.custom_metadata or {}).get(INCOGNITO)
            memory = memory.bind(incognito=bool(asked or (caller and caller.run(caller.thread).incognito)))
            self._invocations[key] = _Invocation(self._adapter, memory, context.app_name, thread)
            weakref.finalize(session, self._invocations.pop, key, None)  # no callback follows a cancelled run
        return self._invocations[key]


class _Invocation:
    """The plugin's state for one invocation, which has a run on each thread that it writes to."""

    def __init__(self, adapter: AdapterBase, memory: Memory, app: str, thread: str) -> None:
        self.thread = thread
        self.timers: dict[str | None, tuple[Run, ToolTimer]] = {}
        self._adapter, self._memory, self._app = adapter, memory, app
        self._read = Reader(app)
        self._runs: dict[str, Run] = {}
        self._last: Event | None = None

    def run(self, thread: str) -> Run:
        return self._runs.get(thread) or self._runs.setdefault(thread, self._adapter.run(self._memory, thread))

    def begin(self, events: list[Event]) -> None:
        if messages := by_thread(events, self._read, self.thread).get(self.thread):
            self.run(self.thread).advance(messages, "whole" if rewinds(events) else "tail")

    def prepare(self, context: InvocationContext, agent: str, events: list[Event], request: LlmRequest) -> None:
        own = thread_of(self.thread, context)
        active, threads = get_active_events(events), by_thread(events, self._read, self.thread)
        runs = {
            # A branch that this invocation has no part in is only read, so its trace is not this one's to close.
            thread: self.run(thread) if thread in (self.thread, own) else self._adapter.run(self._memory, thread)
            for thread in visible_threads(context, self.thread, active)
        }
        for thread, run in runs.items():
            if messages := threads.get(thread):
                run.advance(messages, "whole" if rewinds(events) else "tail")

        def view_within(tokens: int) -> View:
            view = View(context, agent, self.thread, active, self._read)
            for thread, run in runs.items():
                view.show(thread, run.window(tokens))
            return view

        # ADK puts words of its own around what other agents did, and each branch has a window to itself.
        if len(runs) > 1 or any(event.content and event.author not in ("user", agent) for event in active):
            view = self._adapter.fitted(view_within, lambda view: gemini.read(view.contents(request)))
        else:
            view = view_within(self._adapter.options.max_tokens)
        view.apply_to(request)
        offer_tools(self._adapter, self.run(own), self._adapter.tool_context(self._memory, self.thread), request)

    def record(self, event: Event) -> None:
        if event.content or event.error_code or event.output is not None:
            self._last = event
        if messages := messages_of(event, self._app):
            self.run(thread_of(self.thread, event)).record(messages)

    def end(self, events: list[Event], raised: Exception | None) -> None:
        error, threads = raised or self._error(), by_thread(events, self._read, self.thread)
        for thread, run in self._runs.items():
            if error:
                run.finish(error=error)
            else:
                run.finish_unless_waiting(threads.get(thread, []))

    def _error(self) -> BaseException | str | None:
        """Tells why the invocation gave no answer. ADK ends one that its caller left as it ends any other."""
        last = self._last
        if last and last.error_code:
            return last.error_message or last.error_code
        answered = last and (last.is_final_response() or last.actions.escalate or last.actions.requested_auth_configs)
        return None if answered else asyncio.CancelledError()
