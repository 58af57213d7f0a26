"""Working out whose run this is, and which thread it writes to."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, ensure_config

from retentive import Memory, Run, ToolContext
from retentive.adapters import AdapterBase, HistoryMode, derived_id, sub_thread

UserResolver = Callable[[Any], str | None]
"""Takes the run's `Runtime`, and returns its user."""

# LangGraph has no public names for these parts of a task's config.
_RUNTIME, _CHECKPOINTER, _READ = "__pregel_runtime", "__pregel_checkpointer", "__pregel_read"
OPENING_KEY = "retentive_opening"
"""On a message that a window put first in the state: the id of the one that the conversation began with."""


class _FirstTasks:
    """Remembers which task was the first to ask for each sub-agent's thread, for the latest steps of this process.

    It is shared because a graph's nodes, middleware and tools are built apart and must all choose the same thread.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity, self._lock = capacity, threading.Lock()
        self._tasks: OrderedDict[Hashable, list[str]] = OrderedDict()

    def first_of(self, step: Hashable, task: list[str]) -> list[str]:
        with self._lock:
            first = self._tasks.setdefault(step, task)
            self._tasks.move_to_end(step)
            if len(self._tasks) > self._capacity:
                self._tasks.popitem(last=False)
            return first


_FIRST_TASKS = _FirstTasks(10_000)


@dataclass(frozen=True)
class Runs:
    """Its methods answer for the graph run that they are called in."""

    adapter: AdapterBase
    resolver: UserResolver | None

    def memory(self) -> Memory:
        config = ensure_config()
        return self.adapter.for_user(named_user(config), resolving(self.resolver, config))

    def run(self, messages: Sequence[BaseMessage]) -> Run:
        return self.adapter.run(self.memory(), _thread(messages))

    def tool_context(self) -> ToolContext:
        read = ensure_config()["configurable"].get(_READ)
        messages = ()
        with suppress(KeyError):  # a graph need not have messages
            messages = read("messages") or () if read else ()
        return self.adapter.tool_context(self.memory(), _thread(messages))


def named_user(config: RunnableConfig) -> object:
    """The `user_id` in the run's context, or else in its config."""
    configurable = config.get("configurable", {})
    context = getattr(configurable.get(_RUNTIME), "context", None)
    user = context.get("user_id") if isinstance(context, Mapping) else getattr(context, "user_id", None)
    return configurable.get("user_id") if user is None else user


def resolving(resolver: UserResolver | None, config: RunnableConfig) -> Callable[[], object] | None:
    """Outside a run, as in `get_state`, there is no runtime to ask."""
    runtime = config.get("configurable", {}).get(_RUNTIME)
    return partial(resolver, runtime) if resolver and runtime else None


def history_mode() -> HistoryMode:
    """With a checkpointer the graph's state is the whole conversation. Without, it may be just the latest turn."""
    return "tail" if ensure_config()["configurable"].get(_CHECKPOINTER) is None else "whole"


def opening_of(messages: Sequence[BaseMessage]) -> str | None:
    """LangGraph gives every message a fresh id, so the first one tells one conversation from another."""
    first = messages[0] if messages else None
    return first.additional_kwargs.get(OPENING_KEY, first.id) if isinstance(first, BaseMessage) else None


def _thread(messages: Sequence[BaseMessage]) -> str | None:
    configurable, opening = ensure_config()["configurable"], opening_of(messages)
    thread = configurable.get("thread_id", opening and f"run-{derived_id(opening)}")
    # A sub-agent has its parent's thread id. Its namespace lists the nodes that led to it, then its own.
    parents = configurable.get("checkpoint_ns", "").split("|")[:-1]
    if thread is None or not parents:
        return None if thread is None else str(thread)
    # As a tool it starts afresh with each call. As a node it may carry one conversation on from turn to turn.
    path = [part if part.startswith("tools:") else part.partition(":")[0] for part in parents]
    name = next(part for part in reversed(parents) if not part.isdigit()).partition(":")[0]
    key = derived_id(path, opening)
    # Workers that `Send` starts in one step have all that in common, and must not write to one thread at once.
    step = configurable.get("checkpoint_map", {}).get("|".join(parents[:-1]))
    if _FIRST_TASKS.first_of((str(thread), key, step), parents) != parents:
        key = derived_id(parents, opening)
    return sub_thread(str(thread), f"{name}-{key}")
