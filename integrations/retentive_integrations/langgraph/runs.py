"""Working out whose run this is, and which thread it writes to."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph._internal._constants import CONFIG_KEY_READ
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.runtime import Runtime, get_runtime

from retentive import Memory, Run, ToolContext, UserRequiredError
from retentive.adapters import INCOGNITO, AdapterBase, HistoryMode, derived_id, run_tenant, sub_thread

UserResolver = Callable[[Any], str | None]
"""Takes the run's `Runtime`, and returns its user, or else its tenant."""

OPENING_KEY = "retentive_opening"
"""A key on the messages that `recall_node` adds to the state. It holds the id of the conversation's first message."""


class _FirstTasks:
    """A registry of the first task to ask for each sub-agent's thread, for the latest steps of this process.

    It is shared because a graph's nodes, middleware and tools are built apart and must all choose the same thread.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._tasks: dict[Hashable, list[str]] = {}

    def first_of(self, step: Hashable, task: list[str]) -> list[str]:
        """Returns the first task that asked in this step, which may be `task` itself."""
        first = self._tasks.setdefault(step, task)  # atomic, so it needs no lock
        if len(self._tasks) > self._capacity:
            for old in list(self._tasks)[: self._capacity // 2]:
                self._tasks.pop(old, None)
        return first


_FIRST_TASKS = _FirstTasks(10_000)


@dataclass(frozen=True)
class Runs:
    """The link from the graph run in progress to its user's memory, its `Run` and its tools' context."""

    adapter: AdapterBase
    resolver: UserResolver | None
    tenant_resolver: UserResolver | None

    def memory(self) -> Memory:
        """Returns the memory of the current run's user."""
        config, runtime = ensure_config(), current_runtime()
        if (self.resolver or self.tenant_resolver) and runtime is None:
            option = "user" if self.resolver else "tenant"
            raise UserRequiredError(
                f"`{option}=` needs a graph's runtime, and there is none here. Call this from a graph."
            )
        tenant = tenant_of(config, runtime, self.tenant_resolver)
        return self.adapter.for_user(
            named_user(config, runtime),
            resolving(self.resolver, runtime),
            tenant=tenant,
            incognito=is_incognito(config, runtime),
        )

    def run(self, messages: Sequence[BaseMessage]) -> Run:
        """Returns the `Run` for the current thread."""
        return self.adapter.run(self.memory(), _thread(messages))

    def tool_context(self) -> ToolContext:
        """Returns the context that the memory tools are called with in the current run."""
        return self.adapter.tool_context(self.memory(), _thread(current_messages()))


def current_messages() -> Sequence[BaseMessage]:
    """Returns the `messages` of the graph in progress. There are none outside a graph, or in one without that key."""
    read = ensure_config()["configurable"].get(CONFIG_KEY_READ)  # LangGraph has no public way to read them
    with suppress(KeyError):
        return read("messages") or () if read else ()
    return ()


def current_runtime() -> Runtime[Any] | None:
    """Returns the runtime of the graph in progress. A tool, a node or a store may be called outside any."""
    with suppress(RuntimeError, KeyError):
        return get_runtime()
    return None


def runtime_in(config: RunnableConfig) -> Runtime[Any] | None:
    """Returns the runtime in a config, for a checkpointer, which is called where `get_runtime` does not work."""
    return next((each for each in config.get("configurable", {}).values() if isinstance(each, Runtime)), None)


def named_user(config: RunnableConfig, runtime: Runtime[Any] | None) -> object:
    """Returns the `user_id` in the run's context, or else in its config."""
    return _named("user_id", config, runtime)


def is_incognito(config: RunnableConfig, runtime: Runtime[Any] | None) -> Any:
    """Tells whether the run's context, or else its config, asks for it to be off the record."""
    return _named(INCOGNITO, config, runtime)


def tenant_of(config: RunnableConfig, runtime: Runtime[Any] | None, resolver: UserResolver | None) -> Any:
    """Returns the resolver's answer, or the `tenant_id` in the run's context, or else in its config."""
    return run_tenant(_named("tenant_id", config, runtime), resolving(resolver, runtime))


def _named(key: str, config: RunnableConfig, runtime: Runtime[Any] | None) -> object:
    context = runtime.context if runtime else None
    name = context.get(key) if isinstance(context, Mapping) else getattr(context, key, None)
    return config.get("configurable", {}).get(key) if name is None else name


def resolving(resolver: UserResolver | None, runtime: Runtime[Any] | None) -> Callable[[], object] | None:
    """Binds the resolver to the run's runtime. Returns None outside a run, as in `get_state`, or with no resolver."""
    return partial(resolver, runtime) if resolver and runtime else None


def history_mode(messages: Sequence[BaseMessage]) -> HistoryMode:
    """Returns "whole" if a checkpointer keeps the conversation in the state, or LangChain has summarised it."""
    saved = any(isinstance(each, BaseCheckpointSaver) for each in ensure_config()["configurable"].values())
    summarised = any(each.additional_kwargs.get("lc_source") == "summarization" for each in messages[:2])
    return "whole" if saved or summarised else "tail"


def opening_of(messages: Sequence[BaseMessage]) -> str | None:
    """Returns the first message's id, which identifies the conversation, since LangGraph gives each a fresh one."""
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
