"""Retentive's tools as LangChain tools, and the toolbox as a retriever for LangChain's tool search."""

from collections.abc import Sequence
from typing import Any, Unpack

from langchain.agents.middleware.tool_search import SearchHit
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import SkipValidation

from retentive import Memory, Tool
from retentive.adapters import AdapterBase, Reply, ToolOptions, as_memory, strict_ready
from retentive_integrations.langgraph.runs import Runs, UserResolver


def memory_tools(
    memory: Memory,
    *,
    user: UserResolver | None = None,
    tenant: UserResolver | None = None,
    **options: Unpack[ToolOptions],
) -> list[BaseTool]:
    """Returns the memory tools as LangChain tools.

    They learn the user and the thread from the run that calls them, never from the model.
    """
    return langchain_tools(Runs(AdapterBase.for_tools(memory, **options), user, tenant))


def langchain_tools(runs: Runs, more: Sequence[Tool] = ()) -> list[BaseTool]:
    """Wraps an adapter's tools, and any `more`, as LangChain tools."""
    return [
        _MemoryTool(
            name=tool.name,
            description=tool.description,
            args_schema=strict_ready(tool.parameters),
            tool=tool,
            runs=runs,
        )
        for tool in (*runs.adapter.tools, *more)
    ]


def described(tool: BaseTool | dict[str, Any]) -> Tool | None:
    """Describes a tool for choosing. A dict is one that the provider runs, and is always sent."""
    if not isinstance(tool, BaseTool):
        return None
    schema = tool.args_schema  # `tool.args` would build a model's whole JSON schema on every call
    fields = {
        name: {"description": each.description or ""} for name, each in getattr(schema, "model_fields", {}).items()
    }
    parameters = schema if isinstance(schema, dict) else {"properties": fields}
    return Tool(name=tool.name, description=tool.description, parameters=parameters)


class _MemoryTool(BaseTool):
    tool: SkipValidation[Any]
    runs: SkipValidation[Any]
    handle_tool_error: bool = True

    def _run(self, /, **arguments: Any) -> str:
        return _text(self.tool.call(arguments, self.runs.tool_context()))

    async def _arun(self, /, **arguments: Any) -> str:
        return _text(await self.tool.acall(arguments, self.runs.tool_context()))


def _text(reply: Reply) -> str:
    if reply.failed:
        raise ToolException(reply.text)
    return reply.text


class RetentiveToolRetriever:
    """A retriever for `ToolSearchMiddleware(retriever=…)`.

    It adds the agent's tools to the toolbox as it meets them.
    """

    def __init__(self, memory: Memory, k: int = 5) -> None:
        memory = as_memory(memory)
        self._toolbox, self._k = (memory if memory.user else memory.shared).toolbox, k

    def retrieve(self, query: str, tools: Sequence[BaseTool], runtime: Any = None) -> list[SearchHit]:
        """Returns the tools that best fit a query, after storing any that are new or changed."""
        by_name = {tool.name: tool for tool in tools}
        stored = {tool.name: tool for tool in self._toolbox.list()}
        stale = [
            tool
            for name, tool in by_name.items()
            if name not in stored or (stored[name].description != tool.description and not stored[name].source)
        ]
        self._toolbox.add_many(map(convert_to_openai_tool, stale), update=True)
        return [
            SearchHit(by_name[found.name], found.score) for found in self._toolbox.search(query, self._k, among=by_name)
        ]
