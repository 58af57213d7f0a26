"""Retentive's tools as ADK's, and the choice of tools for a request."""

from typing import Any

from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from google.genai import types

from retentive import Run, Tool, ToolContext
from retentive.adapters import AdapterBase


class MemoryTool(BaseTool):
    """A memory tool or a toolbox tool, for one user and thread."""

    def __init__(self, tool: Tool, context: ToolContext) -> None:
        super().__init__(name=tool.name, description=tool.description)
        self._tool, self._context = tool, context

    def _get_declaration(self) -> types.FunctionDeclaration:
        return types.FunctionDeclaration(
            name=self.name, description=self.description, parameters_json_schema=self._tool.parameters
        )

    async def run_async(self, *, args: dict[str, Any], tool_context: object) -> dict[str, str]:
        """Runs the tool. A mistake in its arguments is told to the model."""
        reply = await self._tool.acall(args, self._context)
        return {"error" if reply.failed else "result": reply.text}


def offer_tools(adapter: AdapterBase, run: Run, context: ToolContext, request: LlmRequest) -> None:
    """Adds the adapter's tools to a request, unless the agent has one of that name, and leaves out those not needed."""
    tools = (*adapter.tools, *adapter.search_tools)
    request.append_tools([MemoryTool(tool, context) for tool in tools if tool.name not in request.tools_dict])
    choice = request.config.tool_config and request.config.tool_config.function_calling_config
    keep = ["transfer_to_agent", "set_model_response", *((choice.allowed_function_names or ()) if choice else ())]
    for group in request.config.tools or ():
        if isinstance(group, types.Tool) and group.function_declarations:
            group.function_declarations = adapter.narrowed(run, group.function_declarations, _described, keep)


def _described(declared: types.FunctionDeclaration) -> Tool:
    schema = declared.parameters and declared.parameters.json_schema.model_dump(mode="json", exclude_none=True)
    parameters = declared.parameters_json_schema or schema or {"type": "object"}
    return Tool(name=declared.name or "", description=declared.description or "", parameters=parameters)
