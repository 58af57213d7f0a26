"""Retentive's tools as function tools of the Agents SDK, and the choice of tools for a model call."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any

from agents import Agent, FunctionTool, RunContextWrapper
from agents import Tool as AgentTool
from agents.tool_context import ToolContext

from retentive import Tool
from retentive.adapters import AdapterBase, in_thread, names_in_choice
from retentive_integrations.openai_agents.turn import CURRENT_TURN, Turn


def equip(agent: Agent[Any], adapter: AdapterBase) -> None:
    """Gives an agent the adapter's tools and, if some of its tools may be left out, has them chosen for each call."""
    if agent.tool_use_behavior == "stop_on_first_tool":  # a look in the memory would become the agent's answer
        return
    _add_tools(agent, [*adapter.tools, *adapter.search_tools])
    if adapter.search_tools and "get_all_tools" not in vars(agent):
        # The SDK has no hook for a call's tools. This one method gives them all, those of MCP servers included.
        vars(agent)["get_all_tools"] = partial(_needed_tools, agent)


async def _needed_tools(agent: Agent[Any], run_context: RunContextWrapper[Any]) -> list[AgentTool]:
    """Returns the tools for the agent's next model call, or all of them outside a turn of its own."""
    tools, turn = await type(agent).get_all_tools(agent, run_context), CURRENT_TURN.get()
    if turn is None or turn.agent is not agent:
        return tools
    keep = names_in_choice([turn.tool_choice, agent.model_settings.tool_choice])
    return await in_thread(lambda: turn.adapter.narrowed(turn.run, tools, _described, keep, turn.unstored()))


def _described(tool: AgentTool) -> Tool | None:
    if not isinstance(tool, FunctionTool) or tool.defer_loading or tool.qualified_name != tool.name:
        return None  # the provider runs it, or the SDK's own tool search decides when it is sent
    return Tool(name=tool.name, description=tool.description, parameters=tool.params_json_schema)


def _add_tools(agent: Agent[Any], tools: list[Tool]) -> None:
    """Adds the tools that an agent lacks. They are enabled only in a run that has them, and hold no memory.

    The SDK has no tools for a single run, and a copy of the agent would break `last_agent`, handoffs back to it and
    saved approvals, which all go by its identity.
    """
    functions = [each for each in agent.tools if isinstance(each, FunctionTool)]
    added = [each.is_enabled for each in functions if isinstance(each.is_enabled, _Switch)]
    own = {each.name for each in functions if not isinstance(each.is_enabled, _Switch)}
    # In place, since the SDK refuses a new list while another run uses the agent.
    agent.tools.extend(_function_tool(tool) for tool in tools if tool.name not in own and _Switch.of(tool) not in added)


@dataclass(frozen=True)
class _Switch:
    """Enables a tool for the agent whose turn it is, if the run in progress has a tool of this very form."""

    name: str
    description: str
    parameters: dict[str, Any]

    @classmethod
    def of(cls, tool: Tool) -> "_Switch":
        return cls(tool.name, tool.description, tool.parameters)

    def tool_in(self, turn: Turn) -> Tool | None:
        tools = (*turn.adapter.tools, *turn.adapter.search_tools)
        return next((tool for tool in tools if tool.name == self.name and self.of(tool) == self), None)

    def __call__(self, context: RunContextWrapper[Any], agent: object) -> bool:
        turn = CURRENT_TURN.get()
        return bool(turn and turn.agent is agent and self.tool_in(turn))


def _function_tool(tool: Tool) -> FunctionTool:
    switch = _Switch.of(tool)

    async def call(context: ToolContext[Any], arguments: str) -> str:
        turn = CURRENT_TURN.get()
        if turn is None or (found := switch.tool_in(turn)) is None:
            return f"Error: {switch.name} works only in a run of a RetentiveRunner."
        try:
            given = json.loads(arguments or "{}")
        except ValueError:
            given = None
        if not isinstance(given, dict):
            return "Error: the arguments must be a JSON object."
        reply = await found.acall(given, turn.adapter.tool_context(turn.memory, turn.run.thread.id))
        turn.tool_ended(context.tool_call_id, reply.text, failed=reply.failed)
        return reply.text

    return FunctionTool(tool.name, tool.description, tool.parameters, call, strict_json_schema=False, is_enabled=switch)
