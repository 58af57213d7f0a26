"""`memory.toolbox`: tools that are stored, searched, and handed to agents by name."""

import builtins
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from retentive.data.searching import query_for
from retentive.data.space import Space
from retentive.data.stored_tools import StoredTool, id_of
from retentive.errors import InvalidInputError, NotFoundError
from retentive.search.ranking.weights import STANDALONE
from retentive.storage.batch import Batch
from retentive.storage.filters import Filter
from retentive.storage.labels import Label
from retentive.storage.rows import Row
from retentive.tools.schema import read_schema
from retentive.tools.source import load, source_of
from retentive.tools.tool import Tool
from retentive.types.limits import checked_count, checked_name
from retentive.types.times import now

_RUNNABLE_NAME = re.compile(r"\w{1,64}", re.ASCII)


class Toolbox:
    """A searchable collection of stored tools. A user sees their own tools and the shared ones."""

    def __init__(self, space: Space, reserved_names: Callable[[], Collection[str]] = tuple) -> None:
        """Opens a user's toolbox. `reserved_names` gives the names that a function may not take."""
        self._space, self._reserved_names = space, reserved_names

    def create(self, function: Callable[..., Any], update: bool = False) -> Tool:
        """Stores a function's name, schema and source. The schema comes from its type hints and docstring."""
        if not callable(function) or not _RUNNABLE_NAME.fullmatch(getattr(function, "__name__", "")):
            raise InvalidInputError(
                f"A tool is a function with a plain name, not {function!r:.80}. Define it with def."
            )
        if function.__name__ in self._reserved_names():
            raise InvalidInputError(f"The name {function.__name__!r} is taken by a memory tool. Rename the function.")
        tool, source = Tool.of(function), source_of(function)
        if source and self._space.store.sanitizer.text(source) != source:
            raise InvalidInputError(
                f"The source of {tool.name} holds a secret. Have it read that from the environment."
            )
        self._store([StoredTool(**tool.schema, source=source, at=now())], update)
        self._space.engine.tool_functions[self._space.owner, tool.name] = (source, function)
        return self.get(tool.name)

    def add(self, schema: Mapping[str, Any], update: bool = False) -> Tool:
        """Stores a tool that is known by its JSON schema alone, so that it can be searched for."""
        return self.add_many([schema], update)[0]

    def add_many(self, schemas: Iterable[Mapping[str, Any]], update: bool = False) -> builtins.list[Tool]:
        """Stores many tools by their JSON schemas, in one commit."""
        read = map(read_schema, schemas)
        return self._store(
            [StoredTool(name=name, description=text, parameters=fields, at=now()) for name, text, fields in read],
            update,
        )

    def get(self, name: str, *, trust_source: bool = False) -> Tool:
        """Returns the tool with this name, or raises `NotFoundError`.

        With `trust_source`, a tool that this process did not create is loaded by running its stored source.
        """
        for owner in self._readable():
            with self._space.read(owner) as partition:
                row = partition.get(id_of(checked_name(name, "The tool's name")))
            if row:
                tool = self._tool(row)
                loadable = trust_source and tool.function is None
                return replace(tool, function=load(name, tool.source)) if loadable and tool.source else tool
        raise NotFoundError(f"The tool {name!r} was not found in the toolbox. Search the toolbox for its exact name.")

    def remove(self, name: str) -> None:
        """Removes one of the user's own tools, or raises `NotFoundError`."""

        def plan(batch: Batch) -> bool:
            if row := batch.partition.get(id_of(name)):
                batch.delete(row)
            return row is not None

        if not self._space.write(plan):
            raise NotFoundError(
                f"The tool {name!r} was not found among this user's. A shared one goes through memory.shared."
            )

    def list(self) -> builtins.list[Tool]:
        """Lists the user's own and shared tools, sorted by name."""
        return sorted(map(self._tool, self._rows()), key=lambda tool: tool.name)

    def search(self, query: str, k: int = 5, *, among: Collection[str] | None = None) -> builtins.list[Tool]:
        """Finds the tools that best fit a request, best first. `among` limits it to the tools of those names."""
        hidden = set() if among is None else {row.id for row in self._rows()} - set(map(id_of, among))
        space, wanted = self._space, Filter(required_labels=((Label.TOOL,),), hidden=hidden)
        found = space.engine.searcher.ranked(
            self._readable(), query_for(space, query), wanted, 2 * checked_count(k, "k"), STANDALONE
        )
        best = {ranked.row.id: ranked.score for ranked in reversed(found)}
        rows = {ranked.row.id: ranked.row for ranked in found}
        for owner in reversed(self._readable()):  # of tools with one name, the narrowest space's wins
            rows |= {ranked.row.id: ranked.row for ranked in found if ranked.row.owner == owner}
        return [replace(self._tool(row), score=best[id]) for id, row in builtins.list(rows.items())[:k]]

    def _readable(self) -> tuple[str, ...]:
        """Returns the partitions to look in.

        An adapter is set up before it knows any user, and must find the shared tools even if one is required.
        """
        space = self._space
        return replace(space, shared=space.shared or (space.user is None and space.settings.require_user)).readable

    def _rows(self) -> builtins.list[Row]:
        rows: dict[str, Row] = {}
        for owner in reversed(self._readable()):
            with self._space.read(owner) as partition:
                rows |= {row.id: row for row in partition.of_type(StoredTool.TYPE)}
        return builtins.list(rows.values())

    def _store(self, tools: builtins.list[StoredTool], update: bool) -> builtins.list[Tool]:
        def plan(batch: Batch) -> builtins.list[Row]:
            for tool in tools:
                if not update and batch.get(id_of(tool.name)):
                    raise InvalidInputError(f"The name {tool.name!r} is taken. Pass update=True to replace that tool.")
                batch.put(tool)
            return builtins.list(batch.rows.values())

        return [self._tool(row) for row in self._space.write(plan)]

    def _tool(self, row: Row) -> Tool:
        stored = StoredTool.of(row)
        source, function = self._space.engine.tool_functions.get((row.owner, stored.name), (None, None))
        return Tool(
            id=row.id,
            name=stored.name,
            description=stored.description,
            parameters=stored.parameters,
            source=stored.source,
            function=function if source == stored.source else None,  # else another process has replaced it
        )
