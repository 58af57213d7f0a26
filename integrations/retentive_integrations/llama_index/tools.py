"""Retentive's tools as LlamaIndex tools, the toolbox as a tool retriever, and a cap on any tool's output."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Unpack

from llama_index.core.llms import TextBlock
from llama_index.core.objects import ObjectRetriever
from llama_index.core.schema import QueryType
from llama_index.core.tools import AsyncBaseTool, BaseTool, FunctionTool, ToolMetadata, ToolOutput, adapt_to_async_tool

from retentive import Memory, Tool, ToolCall, ToolChooser, ToolContext
from retentive.adapters import (
    RESULT_TOKENS,
    AdapterBase,
    Need,
    Reply,
    ToolOptions,
    capped_result,
    in_thread,
    jsonable,
    tool_context,
)
from retentive_integrations.llama_index.memory import RetentiveMemory

_MOST_NEEDS = 200


def memory_tools(memory: Memory | RetentiveMemory, **options: Unpack[ToolOptions]) -> list[AsyncBaseTool]:
    """Returns the memory tools as LlamaIndex tools. They act for the memory's user, and in its thread if it has one."""
    context = _context(memory)
    adapter = AdapterBase.for_tools(context.memory, **options)
    return [_MemoryTool(tool, context) for tool in adapter.tools]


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
            return await in_thread(shortened, await tool.acall(*args, **kwargs), kwargs)

        # A copy rather than a wrapper, because an agent gives its Context only to a FunctionTool.
        clone = copy.copy(tool)
        vars(clone).update(call=lambda *args, **kwargs: shortened(tool.call(*args, **kwargs), kwargs), acall=acall)
        return clone

    return [cap(tool if isinstance(tool, FunctionTool) else FunctionTool.from_defaults(tool)) for tool in tools]


class RetentiveToolRetriever(ObjectRetriever[AsyncBaseTool]):
    """A `tool_retriever` that finds the toolbox's best `k` tools for each request, of those that can be run here.

    Given `max_tools`, or `tools` of the agent's own to choose from as well, it keeps the choice steady within the
    memory's thread and adds a search tool for the rest.
    """

    def __init__(
        self,
        memory: Memory | RetentiveMemory,
        k: int = 5,
        *,
        trust_source: bool = False,
        tools: Iterable[BaseTool | Callable[..., Any]] = (),
        max_tools: int | None = None,
    ) -> None:
        self._context, self._k, self._trust_source = _context(memory), k, trust_source
        self._own = [
            adapt_to_async_tool(tool if isinstance(tool, BaseTool) else FunctionTool.from_defaults(tool))
            for tool in tools
        ]
        self._chooser = ToolChooser(max_tools) if max_tools is not None else ToolChooser() if self._own else None
        self._turn: list[Need] = []
        """The latest request, and the calls made for it. An agent stores those only when its run ends."""

    def retrieve(self, str_or_query_bundle: QueryType) -> list[AsyncBaseTool]:
        """Returns the tools to send for a request. To run a tool, an agent asks for it here by its name."""
        query, memory = str(str_or_query_bundle), self._context.memory
        runnable = {
            each.name for each in memory.toolbox.list() if each.function or (self._trust_source and each.source)
        }
        if self._chooser is None:
            found = [tool.name for tool in memory.toolbox.search(query, self._k, among=runnable)]
            return self._from_toolbox([query, *found][: self._k] if query in runnable - set(found) else found)
        search = _SearchTool(self._chooser.search_tool, self._context, lambda need: self._turn.append(need))
        offered = {tool.metadata.get_name(): tool for tool in (search, *self._own)}
        offered |= {tool.metadata.get_name(): tool for tool in self._from_toolbox(sorted(runnable - offered.keys()))}
        if query in offered:
            self._turn.append(Need("call", query))
        elif self._turn[:1] != [Need("request", query)]:
            # One word may be a tool that the model made up, and must not cost it those that it has found.
            self._turn = [Need("request", query), *(self._turn if query.isidentifier() else ())][:_MOST_NEEDS]
        return self._chooser.narrowed(self._context.space, list(offered.values()), _described, (), self._turn)

    def _from_toolbox(self, names: list[str]) -> list[AsyncBaseTool]:
        tools = self._context.memory.tools(names, include_base_tools=False, trust_source=self._trust_source)
        return [_MemoryTool(tool, self._context) for tool in tools]

    async def aretrieve(self, str_or_query_bundle: QueryType) -> list[AsyncBaseTool]:
        """Does the same as `retrieve`, asynchronously."""
        return await in_thread(self.retrieve, str_or_query_bundle)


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


class _SearchTool(_MemoryTool):
    def __init__(self, tool: Tool, context: ToolContext, note: Callable[[Need], None]) -> None:
        super().__init__(tool, context)
        self._note = note

    def _output(self, reply: Reply, arguments: dict[str, Any]) -> ToolOutput:
        if not reply.failed:
            self._note(Need("search", arguments["query"]))
        return super()._output(reply, arguments)


def _described(tool: AsyncBaseTool) -> Tool:
    about = tool.metadata
    return Tool(name=about.get_name(), description=about.description, parameters=about.get_parameters_dict())


def _context(memory: Memory | RetentiveMemory) -> ToolContext:
    if isinstance(memory, RetentiveMemory):
        return tool_context(memory.memory, memory.thread, memory.max_tokens)
    return tool_context(memory)
