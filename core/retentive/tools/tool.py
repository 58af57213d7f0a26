"""A tool in no framework's form: a schema, and a way to call it that answers a model's mistakes with a message."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

from retentive.concurrency import in_thread, result_of
from retentive.context.paging import PAGE_TOKENS
from retentive.conversation.incognito import is_in_turn
from retentive.data.space import Space
from retentive.errors import InvalidInputError, NotFoundError, RetentiveError
from retentive.locks import cached_property
from retentive.tools.replies import Reply, capped, structured
from retentive.tools.schema import Schema, Signature, read_signature
from retentive.types.text import clip, escaped

_WINDOW_SHARE = 0.25


@dataclass(frozen=True, slots=True)
class ToolContext:
    """The facts that a tool learns from the run rather than from the model. Take it as the first parameter."""

    memory: Any
    """The `Memory` of the run's user, bound to the thread."""
    thread: str | None = None
    window_tokens: int | None = None
    on_message: Callable[[str], object] | None = None
    """Where `send_message` delivers."""

    @property
    def space(self) -> Space:
        """Returns the user's part of the store, which the built-in tools work on."""
        space: Space = self.memory.space
        return space

    def within_window(self, tokens: int = PAGE_TOKENS) -> int:
        """Returns `tokens`, lowered if need be so that the window will show a result of that size whole."""
        return tokens if self.window_tokens is None else min(tokens, int(self.window_tokens * _WINDOW_SHARE))


@dataclass(frozen=True, kw_only=True)
class Tool:
    """A tool in no framework's form: its name, description and parameters, and the function behind it, if any."""

    name: str
    description: str
    parameters: Schema
    function: Callable[..., Any] | None = field(default=None, repr=False)
    """None for a tool that is known only by its schema or its stored source."""
    read_only: bool = False
    destructive: bool = False
    built_in: bool = False
    id: str | None = None
    source: str | None = field(default=None, repr=False)
    score: float | None = None
    """On the results of a search."""
    context: ToolContext | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, function: Callable[..., Any], **details: Any) -> "Tool":
        """Builds a tool from a function's name, type hints and docstring."""
        found = _signature(function)
        return cls(
            name=function.__name__,
            description=found.description,
            parameters=found.parameters,
            function=function,
            **details,
        )

    @property
    def schema(self) -> Schema:
        """Returns the tool's name, description and parameters."""
        return {"name": self.name, "description": self.description, "parameters": self.parameters}

    def to_openai(self) -> Schema:
        """Returns the schema in OpenAI's chat-completions form."""
        return {"type": "function", "function": self.schema}

    def to_anthropic(self) -> Schema:
        """Returns the schema in Anthropic's form."""
        return {"name": self.name, "description": self.description, "input_schema": self.parameters}

    def __call__(self, /, **arguments: Any) -> str:
        return self.call(arguments).text

    def call(self, arguments: Mapping[str, Any], context: ToolContext | None = None) -> Reply:
        """Runs the tool, and answers a `RetentiveError` with a failed reply.

        Any other exception is left to the framework, which may mean something by it.
        """
        context = self._context(context)
        try:
            return self._reply(result_of(self._bound(arguments, context)(), "tool"), context)
        except RetentiveError as error:
            return self._refusal(error, context)

    async def acall(self, arguments: Mapping[str, Any], context: ToolContext | None = None) -> Reply:
        """Runs the tool as `call` does, without blocking the event loop."""
        if not inspect.iscoroutinefunction(self.function):
            return await in_thread(self.call, arguments, context)
        context = self._context(context)
        try:
            return await in_thread(self._reply, await self._bound(arguments, context)(), context)
        except RetentiveError as error:
            return self._refusal(error, context)

    def _context(self, given: ToolContext | None) -> ToolContext:
        context = given or self.context
        if self.function is None or context is None:
            raise InvalidInputError(
                f"The tool {self.name} is not bound to a memory. Get it from memory.tools([name]), "
                "with trust_source=True if another process created it."
            )
        if is_in_turn(context.space):  # the tool was made for the thread, and knows nothing of its run
            context = replace(context, memory=context.memory.bind(incognito=True))
        return replace(context, on_message=self.context.on_message) if self.context else context

    def _bound(self, arguments: Mapping[str, Any], context: ToolContext) -> Callable[[], Any]:
        from pydantic import ValidationError

        assert self.function
        signature = _signature(self.function)
        try:
            checked = signature.validate(arguments)
        except ValidationError as error:
            faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:3])
            raise InvalidInputError(
                f"{faults}. {self.name} takes: {', '.join(self.parameters['properties'])}."
            ) from error
        return partial(self.function, *([context] if signature.injected else []), **checked)

    def _reply(self, result: Any, context: ToolContext) -> Reply:
        return structured(result) if self.built_in else capped(result, self.name, context.space)

    def _refusal(self, error: RetentiveError, context: ToolContext) -> Reply:
        if not isinstance(error, InvalidInputError | NotFoundError):
            context.space.store.report(f"The tool {self.name}", error)
        return Reply(f"Error: {escaped(clip(str(error), 400))}", failed=True)


@lru_cache(maxsize=4096)
def _signature(function: Callable[..., Any]) -> Signature:
    return read_signature(function, ToolContext)


def built_in(*, read_only: bool = False, destructive: bool = False) -> Callable[[Callable[..., Any]], "BuiltIn"]:
    """Returns a decorator that makes a function one of Retentive's own tools."""
    return lambda function: BuiltIn(function, read_only, destructive)


@dataclass(frozen=True)
class BuiltIn:
    """One of Retentive's own tools. Its schema is worked out on first use rather than at import."""

    function: Callable[..., Any]
    read_only: bool
    destructive: bool

    @cached_property
    def tool(self) -> Tool:
        return Tool.of(self.function, read_only=self.read_only, destructive=self.destructive, built_in=True)
