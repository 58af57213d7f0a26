"""The hooks and the input filter through which a turn follows the SDK's run."""

import inspect
from dataclasses import replace
from typing import Any

from agents import Agent, ModelResponse, RunConfig, RunContextWrapper, RunHooks, Tool, default_tool_error_function
from agents.run_config import CallModelData, ModelInputData
from agents.tool_context import ToolContext

from retentive.adapters import in_thread
from retentive_integrations.openai_agents.tools import equip
from retentive_integrations.openai_agents.turn import Turn


class TurnHooks(RunHooks[Any]):
    """Hooks that tell a turn what happens. Every event also goes to the application's own hooks."""

    def __init__(self, turn: Turn, others: RunHooks[Any] | None) -> None:
        self._turn, self._others = turn, others or RunHooks[Any]()

    async def on_agent_start(self, context: Any, agent: Agent[Any]) -> None:
        await self._others.on_agent_start(context, agent)
        self._turn.agent = agent
        equip(agent, self._turn.adapter)

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        await self._others.on_agent_end(context, agent, output)

    async def on_handoff(self, context: RunContextWrapper[Any], from_agent: Agent[Any], to_agent: Agent[Any]) -> None:
        await self._others.on_handoff(context, from_agent, to_agent)

    async def on_llm_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        await self._others.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        self._turn.replied(response.to_input_items(), response.usage.input_tokens)
        await self._others.on_llm_end(context, agent, response)

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool) -> None:
        await self._others.on_tool_start(context, agent, tool)
        if isinstance(context, ToolContext):  # the shell and the computer do not say which call they answer
            self._turn.tool_started(context.tool_call_id, context.tool_name, context.tool_arguments)

    async def on_tool_end(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object) -> None:
        if isinstance(context, ToolContext):
            raised = isinstance(result, str) and result == default_tool_error_function(context, Exception())
            self._turn.tool_ended(context.tool_call_id, result, failed=raised)
        await self._others.on_tool_end(context, agent, tool, result)


def with_window(config: RunConfig, turn: Turn) -> RunConfig:
    """Returns the configuration with a filter that runs the application's own, and then fits the turn's window."""

    async def fit(data: CallModelData[Any]) -> ModelInputData:
        given, filtered = list(data.model_data.input), data.model_data
        if config.call_model_input_filter:
            answer = config.call_model_input_filter(data)
            filtered = await answer if inspect.isawaitable(answer) else answer
        if data.agent is not turn.agent:  # an agent that is used as a tool inherits the configuration
            return filtered
        sent = filtered.input if config.call_model_input_filter else given
        return replace(filtered, input=await in_thread(turn.model_input, given, sent))

    return replace(config, call_model_input_filter=fit)
