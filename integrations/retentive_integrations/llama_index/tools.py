"""Retentive's tools as LlamaIndex tools, the toolbox as a tool retriever, and a cap on any tool's output."""

import asyncio
import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Unpack

from llama_index.core.llms import TextBlock
from llama_index.core.objects import ObjectRetriever
from llama_index.core.schema import QueryType
from llama_index.core.tools import AsyncBaseTool, FunctionTool, ToolMetadata, ToolOutput

from retentive import Memory, Tool, ToolCall, ToolContext
from retentive.adapters import RESULT_TOKENS, AdapterBase, Reply, ToolOptions, capped_result, jsonable, tool_context
from retentive_integrations.llama_index.memory import RetentiveMemory


def memory_tools(memory: Memory | RetentiveMemory, **options: Unpack[ToolOptions]) -> list[AsyncBaseTool]:
    """Returns the memory tools as LlamaIndex tools. They act for the memory's user, and in its thread if it has one."""
    context = _context(memory)
    return [_MemoryTool(tool, context) for tool in AdapterBase(context.memory, **options).tools]


def cap_outputs(
    tools: Iterable[FunctionTool | Callable[..., Any]],
    memory: Memory | RetentiveMemory,
    max_tokens: int = RESULT_TOKENS,
) -> list[FunctionTool]:
    """Returns copies of the tools with their output capped.

    A longer output is stored, and the agent is shown a preview with a handle for `memory_read`. Given a
    `RetentiveMemory`, an output that reports a known failure is shown with its fix.
    """
    context = _context(memory)

    def cap(tool: FunctionTool) -> FunctionTool:
        def shortened(output: ToolOutput, arguments: dict[str, Any]) -> ToolOutput:
            name = tool.metadata.get_name()
            text = capped_result(context, name, output.content, max_tokens)
            if isinstance(memory, RetentiveMemory):
                given = jsonable({key: value for key, value in arguments.items() if key != tool.ctx_param_name})
                status = "error" if output.is_error else None
                text = memory.advised(ToolCall(name, given, result=output.content, status=status), text)
            if text != output.content:
                output.blocks = [TextBlock(text=text), *(b for b in output.blocks if not isinstance(b, TextBlock))]
            return output

        async def acall(*args: Any, **kwargs: Any) -> ToolOutput:
            return await asyncio.to_thread(shortened, await tool.acall(*args, **kwargs), kwargs)

        # A copy rather than a wrapper, because an agent gives its Context only to a FunctionTool.
        clone = copy.copy(tool)
        vars(clone).update(call=lambda *args, **kwargs: shortened(tool.call(*args, **kwargs), kwargs), acall=acall)
        return clone

    return [cap(tool if isinstance(tool, FunctionTool) else FunctionTool.from_defaults(tool)) for tool in tools]


class RetentiveToolRetriever(ObjectRetriever[AsyncBaseTool]):
    """A `tool_retriever` that finds the toolbox's best tools for each request, of those that can be run here."""

    def __init__(self, memory: Memory | RetentiveMemory, k: int = 5, *, trust_source: bool = False) -> None:
        self._context, self._k, self._trust_source = _context(memory), k, trust_source

    def retrieve(self, str_or_query_bundle: QueryType) -> list[AsyncBaseTool]:
        """Returns the runnable tools that best fit a request."""
        memory, trusted = self._context.memory, self._trust_source
        runnable = {tool.name for tool in memory.toolbox.list() if tool.function or (trusted and tool.source)}
        names = [tool.name for tool in memory.toolbox.search(str(str_or_query_bundle), self._k, among=runnable)]
        tools = memory.tools(names, include_base_tools=False, trust_source=trusted)
        return [_MemoryTool(tool, self._context) for tool in tools]

    async def aretrieve(self, str_or_query_bundle: QueryType) -> list[AsyncBaseTool]:
        """Does the same as `retrieve`, asynchronously."""
        return await asyncio.to_thread(self.retrieve, str_or_query_bundle)


@dataclass
class _Metadata(ToolMetadata):
    parameters: dict[str, Any] = field(default_factory=dict)

    def get_parameters_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self.parameters)  # some model clients modify the schema


class _MemoryTool(AsyncBaseTool):
    def __init__(self, tool: Tool, context: ToolContext) -> None:
        self._tool, self._context = tool, context

    @property
    def metadata(self) -> ToolMetadata:
        return _Metadata(self._tool.description, self._tool.name, parameters=self._tool.parameters)

    def call(self, *args: Any, **arguments: Any) -> ToolOutput:
        arguments |= dict(zip(self._tool.parameters["properties"], args, strict=False))
        return self._output(self._tool.call(arguments, self._context), arguments)

    async def acall(self, *args: Any, **arguments: Any) -> ToolOutput:
        arguments |= dict(zip(self._tool.parameters["properties"], args, strict=False))
        return self._output(await self._tool.acall(arguments, self._context), arguments)

    def _output(self, reply: Reply, arguments: dict[str, Any]) -> ToolOutput:
        return ToolOutput(
            tool_name=self._tool.name,
            content=reply.text,
            raw_input=arguments,
            raw_output=reply.data or reply.text,
            is_error=reply.failed,
        )


def _context(memory: Memory | RetentiveMemory) -> ToolContext:
    if isinstance(memory, RetentiveMemory):
        return tool_context(memory.memory, memory.thread, memory.max_tokens)
    return tool_context(memory)
