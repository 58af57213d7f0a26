"""What every adapter needs: its options, the run's user, and the agent's tools."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any, Literal, TypedDict, Unpack

from retentive.api.memory import Memory
from retentive.conversation.run import Run, RunOptions
from retentive.data.space import OPEN, Space
from retentive.errors import InvalidInputError, UserRequiredError
from retentive.tools.tool import Tool, ToolContext


class ToolOptions(TypedDict, total=False):
    """As for `Memory.tools`, with `tools` for its `names`."""

    tools: Iterable[str]
    include_base_tools: bool
    preset: str
    read_only: bool
    trust_source: bool
    on_message: Callable[[str], object] | None


class Options(ToolOptions, total=False):
    """The same for every adapter: `ToolOptions` and the fields of `RunOptions`."""

    max_tokens: int
    recall_tokens: int
    include_reasoning: bool
    on_error: str | None


def blocking(memory: object) -> Memory:
    found = memory if isinstance(memory, Memory) else getattr(memory, "blocking", None)
    if not isinstance(found, Memory):
        raise InvalidInputError("An adapter's first argument is a Memory or an AsyncMemory.")
    return found


def reopened(path: str, embedder: str | Literal[False]) -> Memory:
    """For an adapter that was saved as plain data. A memory that this process has open lends its settings."""
    engine = OPEN.get(path)
    return Memory._on(Space(engine)) if engine and not engine.store.closed else Memory(path, embedder=embedder)


def run_user(named: object = None, resolver: Callable[[], object] | None = None) -> Any:
    """The resolver's answer, else the user that the run names. None leaves it to the handle."""
    user = resolver() if resolver else named
    if (resolver and user is None) or (isinstance(user, str) and not user.strip()):
        raise UserRequiredError("The run's user is empty, and guessing one could leak memories. Give a user's id.")
    return user


class AdapterBase:
    """It holds nothing of any one run, so an adapter can share it between users."""

    def __init__(self, memory: Memory, **options: Unpack[Options]) -> None:
        memory = blocking(memory)
        if unknown := options.keys() - Options.__annotations__.keys():
            raise InvalidInputError(f"Unknown option {min(unknown)!r}. Use: {', '.join(Options.__annotations__)}.")
        given: dict[str, Any] = dict(options)
        self.memory = memory
        self.options = RunOptions(
            **{each.name: given.pop(each.name) for each in fields(RunOptions) if each.name in given}
        )
        self.tools: list[Tool] = memory.tools(given.pop("tools", ()), **given)

    def for_user(self, named: object = None, resolver: Callable[[], object] | None = None) -> Memory:
        return self.memory.bind(user=run_user(named, resolver))

    def run(self, memory: Memory, thread: str | None, reserve: int = 0) -> Run:
        """The thread's run, with nothing stored or recalled yet. `reserve` is for what the framework adds."""
        return Run(memory.space, thread, self.options.leaving(reserve))

    def context(self, memory: Memory, thread: str | None) -> ToolContext:
        memory = memory.bind(thread=thread)
        return ToolContext(memory, memory.space.thread, self.options.max_tokens)
