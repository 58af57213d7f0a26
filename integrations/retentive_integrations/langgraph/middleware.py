"""Memory for `create_agent`."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, Unpack
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime
from langgraph.types import Command

from retentive import Memory, Message, Run, ToolCall
from retentive.adapters import (
    AdapterBase,
    Edits,
    FailureWatch,
    Options,
    ToolTimer,
    in_thread,
    jsonable,
    names_in_choice,
)
from retentive_integrations.langgraph.messages import from_langchain, is_prompt, to_langchain
from retentive_integrations.langgraph.runs import Runs, UserResolver, history_mode
from retentive_integrations.langgraph.tools import described, langchain_tools

ToolOutcome = ToolMessage | Command[Any]
_PAUSES = (GraphBubbleUp,)
"""An interrupt or a hand-over."""


class RetentiveMiddleware(AgentMiddleware[Any, Any, Any]):
    """Middleware that recalls before each request, and records messages and a trace as they happen.

    It keeps nothing of a run, so one instance serves any number of users and threads at once. What is recalled goes
    to the model only: the graph's state is left as it is.
    """

    def __init__(
        self,
        memory: Memory,
        *,
        user: UserResolver | None = None,
        tenant: UserResolver | None = None,
        **options: Unpack[Options],
    ) -> None:
        """Sets up the middleware. `user` and `tenant` read the `Runtime`, in place of `user_id` and `tenant_id`."""
        super().__init__()
        self._runs = Runs(AdapterBase(memory, **options), user, tenant)
        self.tools = langchain_tools(self._runs, self._runs.adapter.search_tools)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Calls the model with the budgeted window and what was recalled, and records its response."""
        run, request = self._prepare(request)
        with FailureWatch(run, _PAUSES):
            response = handler(request)
        _record(run, response)
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        """Does the same as `wrap_model_call`, asynchronously."""
        run, request = await in_thread(self._prepare, request)
        async with FailureWatch(run, _PAUSES):
            response = await handler(request)
        await in_thread(_record, run, response)
        return response

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolOutcome]
    ) -> ToolOutcome:
        """Runs a tool call, and records its result and duration."""
        run = self._runs.run(request.state["messages"])
        with FailureWatch(run, _PAUSES), _timer(run, request) as timer:
            return _returned(timer, handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolOutcome]]
    ) -> ToolOutcome:
        """Does the same as `wrap_tool_call`, asynchronously."""
        run = self._runs.run(request.state["messages"])
        async with FailureWatch(run, _PAUSES), _timer(run, request) as timer:
            return _returned(timer, await handler(request))

    def after_agent(self, state: Any, runtime: Runtime[Any]) -> None:
        """Stores the remaining messages, and closes the trace."""
        run = self._runs.run(state["messages"])
        run.advance(from_langchain(state["messages"]), history_mode(state["messages"]))
        run.finish()

    async def aafter_agent(self, state: Any, runtime: Runtime[Any]) -> None:
        """Does the same as `after_agent`, asynchronously."""
        await in_thread(self.after_agent, state, runtime)

    def _prepare(self, request: ModelRequest[Any]) -> tuple[Run, ModelRequest[Any]]:
        run = self._runs.run(request.state["messages"])
        history = request.state["messages"]
        converted = from_langchain(history)
        run.advance(converted, history_mode(history))
        # A window leaves out the opening prompt, so that counts as an addition and keeps its place.
        held = [pair for pair in zip(converted, history, strict=True) if not is_prompt(pair[0])]
        edits = Edits([own for _, own in held], request.messages, lambda each: each.id)
        tools = self._runs.adapter.narrowed(run, request.tools, described, names_in_choice(request.tool_choice))
        return run, request.override(tools=tools, messages=edits.applied_to(to_langchain(run.window(), held)))


def _timer(run: Run, request: ToolCallRequest) -> ToolTimer:
    call = request.tool_call
    return ToolTimer(run, ToolCall(call["name"], jsonable(call["args"]), id=call["id"]), _PAUSES)


def _returned(timer: ToolTimer, outcome: ToolOutcome) -> ToolOutcome:
    if isinstance(outcome, ToolMessage):
        timer.returned(str(outcome.text), failed=outcome.status == "error")
    else:
        timer.returned("")
    return outcome


def _record(run: Run, response: ModelResponse[Any]) -> None:
    for message in response.result:
        # The graph would give it an id only later, and the id is how it is recognised then.
        message.id = message.id or str(uuid4())
    messages = from_langchain(response.result)
    if response.structured_response is not None:  # given as a call, which the agent has acknowledged itself
        answered = {message.tool_call_id for message in messages}
        messages = [_as_output(message, answered) for message in messages]
    run.record(messages)


def _as_output(message: Message, answered: set[str | None]) -> Message:
    calls = [replace(call, is_output=call.id in answered) for call in message.tool_calls]
    return replace(message, tool_calls=calls, is_receipt=message.role == "tool")
