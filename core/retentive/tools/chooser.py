"""Sending a model the few of its tools that fit, with a search tool for the rest."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from cachetools import LRUCache

from retentive.conversation.fallback import read_thread
from retentive.data.space import Space
from retentive.errors import InvalidInputError
from retentive.locks import Level, Lock, cached_property
from retentive.search.indexing.embedders import Vectors
from retentive.tools.builtin.outputs import ToolList
from retentive.tools.fit import ToolIndex
from retentive.tools.needed import SEARCH_TOOL, Need, found_by, needed_tools, needs_of
from retentive.tools.schema import read_schema
from retentive.tools.tool import Tool, ToolContext
from retentive.types.limits import checked_count
from retentive.types.text import clip

T = TypeVar("T")

MAX_TOOLS = 20


class ToolChooser:
    """A chooser of the tools to send with each model call. One serves any number of users and threads at once."""

    def __init__(self, max_tools: int = MAX_TOOLS) -> None:
        """`max_tools` does not count the memory tools or the search tool, and gives way to tools that must stay."""
        self.max_tools = checked_count(max_tools, "max_tools")
        self._caching = Lock(Level.LAST)
        self._indexes = LRUCache[object, ToolIndex](16)
        self._embedded = LRUCache[object, LRUCache[str, Vectors]](4)
        self._searched = LRUCache[object, ToolIndex](4096)
        """By thread, the tools of its latest model call, which the search tool is not told of."""

    def choose(
        self,
        memory: Any,
        tools: Iterable[Tool | Mapping[str, Any]],
        thread: str | None = None,
        keep: Iterable[str] = (),
    ) -> list[Tool]:
        """Returns the tools for a thread's next model call. If any is left out, `find_tools` is among them.

        Args:
            memory: The `Memory` that has the thread.
            tools: `Tool`s, or schemas in OpenAI's, Anthropic's or MCP's form.
            thread: By default the handle's.
            keep: The names of tools that must be sent, such as one that `tool_choice` forces.
        """
        memory = memory.bind(thread=thread)
        if memory.space.thread is None:
            raise InvalidInputError("Tools are chosen for a thread. Give one, such as run.thread.id.")
        search = replace(self.search_tool, context=ToolContext(memory, memory.space.thread))
        given = [search, *(each if isinstance(each, Tool) else _from_schema(each) for each in tools)]
        kept = [keep] if isinstance(keep, str) else list(keep)
        return self.narrowed(
            memory.space, given, lambda tool: tool if tool is search or not tool.built_in else None, kept
        )

    def narrowed(
        self,
        space: Space,
        tools: Sequence[T],
        describe: Callable[[T], Tool | None],
        keep: Collection[str] = (),
        unstored: Sequence[Need] = (),
    ) -> list[T]:
        """Does as `choose` does for a framework's tools, of which the search tool is one.

        `describe` gives None for a tool that is always sent. `unstored` has needs that the thread does not show yet.
        """
        described = [(each, describe(each)) for each in tools]
        by_name = {tool.name: (each, tool) for each, tool in described if tool and tool.name != SEARCH_TOOL}
        searchable = any(tool and tool.name == SEARCH_TOOL for _, tool in described)
        if len(by_name) <= self.max_tools or not searchable:  # without the search, the rest would be out of reach
            return [each for each, tool in described if not tool or tool.name != SEARCH_TOOL]
        index = self._index(space, [tool for _, tool in by_name.values()])
        with self._caching:
            self._searched[space.owner, space.thread] = index
        needs = [*read_thread(space, needs_of, "Choosing tools"), *unstored]
        names = dict.fromkeys([*needed_tools(index, needs, self.max_tools), *keep])
        always = [each for each, tool in described if not tool or tool.name == SEARCH_TOOL]
        return [*always, *(by_name[name][0] for name in names if name in by_name)]

    @cached_property
    def search_tool(self) -> Tool:
        """Returns the tool with which a model finds those that it was not sent."""

        def find_tools(context: ToolContext, query: str) -> ToolList:
            """Use when none of your tools fits: you have many more. Those that it finds can be called next. Read-only.

            Args:
                query: What the tool should do
            """
            with self._caching:
                index = self._searched.get((context.space.owner, context.thread))
            if index is None:  # another process made the model call, and the next call reads this search all the same
                return ToolList(tools=[], hint="Any tools that fit have been added to yours.")
            found = found_by(index, context.space.store.sanitizer.text(query), self.max_tools)
            listed = [f"{name}: {clip(index.tools[name].description, 120)}" for name in found]
            return ToolList(tools=listed) if listed else ToolList(tools=[], hint="Try other words.")

        return Tool.of(find_tools, read_only=True, built_in=True)

    def _index(self, space: Space, tools: Sequence[Tool]) -> ToolIndex:
        indexer = space.engine.indexer
        key = (indexer, frozenset((tool.name, tool.description) for tool in tools))
        with self._caching:
            if key in self._indexes:
                return self._indexes[key]
            embedded = self._embedded.setdefault(indexer, LRUCache(10_000))
        index = ToolIndex(tools, indexer, embedded)
        with self._caching:
            return self._indexes.setdefault(key, index)


def _from_schema(schema: Mapping[str, Any]) -> Tool:
    name, description, parameters = read_schema(schema)
    return Tool(name=name, description=description, parameters=parameters)
