"""Memory for `create_agent`."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, Unpack
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime
from langgraph.types import Command

from retentive import Memory, Run, ToolCall
from retentive.adapters.base import AdapterBase, Options
from retentive.types.trace import error_text, jsonable
from retentive_integrations.langgraph.messages import from_langchain, to_langchain
from retentive_integrations.langgraph.runs import Runs, UserResolver, history_mode
from retentive_integrations.langgraph.tools import langchain_tools

ToolOutcome = ToolMessage | Command[Any]


class RetentiveMiddleware(AgentMiddleware[Any, Any, Any]):
    """Recalls before each request, and records messages and a trace as they happen.

    It keeps nothing of a run, so one instance serves any number of users and threads at once. What is recalled goes
    to the model only: the graph's state is left as it is.
    """

    def __init__(self, memory: Memory, *, user: UserResolver | None = None, **options: Unpack[Options]) -> None:
        """`user` picks the user from the run's `Runtime`, in place of `user_id`."""
        super().__init__()
        self._runs = Runs(AdapterBase(memory, **options), user)
        self.tools = langchain_tools(self._runs)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        run, request = self._prepare(request)
        try:
            response = handler(request)
        except BaseException as error:
            _fail(run, error)
            raise
        _record(run, response)
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        run, request = await asyncio.to_thread(self._prepare, request)
        try:
            response = await handler(request)
        except BaseException as error:
            await asyncio.to_thread(_fail, run, error)
            raise
        await asyncio.to_thread(_record, run, response)
        return response

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolOutcome]
    ) -> ToolOutcome:
        started = time.perf_counter()
        try:
            outcome = handler(request)
        except BaseException as error:
            self._tool_ended(request, error, time.perf_counter() - started)
            raise
        self._tool_ended(request, outcome, time.perf_counter() - started)
        return outcome

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolOutcome]]
    ) -> ToolOutcome:
        started = time.perf_counter()
        try:
            outcome = await handler(request)
        except BaseException as error:
            await asyncio.to_thread(self._tool_ended, request, error, time.perf_counter() - started)
            raise
        await asyncio.to_thread(self._tool_ended, request, outcome, time.perf_counter() - started)
        return outcome

    def after_agent(self, state: Any, runtime: Runtime[Any]) -> None:
        run = self._runs.run(state["messages"])
        run.advance(from_langchain(state["messages"]), history_mode())
        run.finish()

    async def aafter_agent(self, state: Any, runtime: Runtime[Any]) -> None:
        await asyncio.to_thread(self.after_agent, state, runtime)

    def _prepare(self, request: ModelRequest[Any]) -> tuple[Run, ModelRequest[Any]]:
        run = self._runs.run(request.state["messages"])
        history = request.state["messages"]
        run.advance(from_langchain(history), history_mode())
        # What an outer middleware changed, added or removed for this call alone is honoured, but not stored.
        in_state = {message.id: message for message in history}
        passing = [message for message in request.messages if message is not in_state.get(message.id)]
        edited = {message.id: message for message in passing if in_state.get(message.id, message) != message}
        added = [message for message in passing if message.id not in in_state and message.type != "system"]
        instructions = [message for message in request.messages if message.type == "system"]
        removed = in_state.keys() - {message.id for message in request.messages}
        window = [edited.get(each.id, each) for each in to_langchain(run.window()) if each.id not in removed]
        return run, request.override(messages=[*instructions, *window, *added])

    def _tool_ended(self, request: ToolCallRequest, outcome: ToolOutcome | BaseException, seconds: float) -> None:
        if isinstance(outcome, GraphBubbleUp):  # an interrupt or a hand-over, not a failure
            return
        run, asked = self._runs.run(request.state["messages"]), request.tool_call
        if isinstance(outcome, ToolMessage):
            result, status = str(outcome.text), str(outcome.status)
        elif isinstance(outcome, Exception):
            result, status = error_text(outcome), "error"
        else:
            result, status = "", "success" if isinstance(outcome, Command) else "pending"
        run.record_tool_call(
            ToolCall(
                asked["name"], jsonable(asked["args"]), id=asked["id"], result=result, status=status, duration=seconds
            )
        )
        if isinstance(outcome, BaseException):
            _fail(run, outcome)


def _record(run: Run, response: ModelResponse[Any]) -> None:
    for message in response.result:
        # The graph would give it an id only later, and the id is how it is recognised then.
        message.id = message.id or str(uuid4())
    run.record(from_langchain(response.result))


def _fail(run: Run, error: BaseException) -> None:
    if not isinstance(error, GraphBubbleUp):
        run.finish(error=error)
