"""Supplies the fixtures and helpers that the contracts share."""

import asyncio
import json
from collections.abc import Callable, Coroutine, Iterator
from functools import partial, wraps
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, ParamSpec

import pytest

from retentive.api.memory import Memory
from retentive.testing.driver import Driver
from retentive.testing.embedder import WordEmbedder
from retentive.testing.messages import Json
from retentive.testing.provider import ScriptedProvider

_Arguments = ParamSpec("_Arguments")
MakeAgent = Callable[..., Driver]


class Harness:
    """Gives each test a new store, a new provider, and a way to make an agent on them."""

    driver: ClassVar[Callable[..., Driver]]

    @pytest.fixture
    def memory(self, tmp_path: Path) -> Iterator[Memory]:
        """Opens an empty memory for the user "ada"."""
        with Memory(tmp_path / "store", user="ada", embedder=WordEmbedder()) as memory:
            yield memory

    @pytest.fixture
    def provider(self) -> Iterator[ScriptedProvider]:
        """Starts a scripted model."""
        with ScriptedProvider() as provider:
            yield provider

    @pytest.fixture
    def make_agent(self, memory: Memory, provider: ScriptedProvider) -> MakeAgent:
        """Returns a function that makes the driver from the adapter's options."""
        if not hasattr(self, "driver"):
            pytest.fail(f"Set `driver = YourDriver` in {type(self).__name__}.", pytrace=False)
        # Read from the class, so that a plain function is not bound as a method.
        return partial(type(self).driver, memory, provider.url)


def in_event_loop(test: Callable[_Arguments, Coroutine[Any, Any, None]]) -> Callable[_Arguments, None]:
    """Runs an async test in a loop of its own, so that pytest needs no plugin for it."""

    @wraps(test)
    def run(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> None:
        # With a factory, the thread's current loop, which a plugin may own, is left alone.
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            runner.run(test(*arguments, **keywords))

    return run


def order(code: str, lines: int = 1) -> str:
    """Returns the words that make the scripted model call `look_up`."""
    return "call look_up " + json.dumps({"code": code, "lines": lines})


async def long_conversation(agent: Driver) -> None:
    """Runs twelve turns in thread "t", each with a tool call, and three with a very long result."""
    for turn in range(12):
        await agent.say(f"This is request {turn}. " + order(f"B{turn}", 400 if turn % 4 == 1 else 8), "t")


def extends(requests: list[list[Json]]) -> list[bool]:
    """Tells, for each request after the first, whether it starts with the whole of the one before.

    An answer's `name` is left out, since a framework may add its agent's name only when the run has ended.
    """
    unnamed = [[each | {"name": None} if each["role"] == "assistant" else each for each in some] for some in requests]
    return [later[: len(earlier)] == earlier for earlier, later in pairwise(unnamed)]


def statuses(memory: Memory) -> list[tuple[str, list[str | None]]]:
    """Returns each trace's status and those of its calls, oldest first."""
    return [(trace.status, [call.status for call in trace.tool_calls]) for trace in memory.traces.list()[::-1]]
