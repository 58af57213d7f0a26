"""Working out whose run this is, and which thread it writes to."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.runtime import get_runtime

from retentive import Memory
from retentive.hooks import Holding, for_user
from retentive.store.rows import derived_id

UserResolver = Callable[[Any], str | None]
"""Takes the run's `Runtime`, and returns its user."""


def named_user(config: RunnableConfig) -> object:
    """The `user_id` in the run's context, or else in its config."""
    configurable = config.get("configurable", {})
    context = getattr(configurable.get("__pregel_runtime"), "context", None)
    user = context.get("user_id") if isinstance(context, Mapping) else getattr(context, "user_id", None)
    return configurable.get("user_id") if user is None else user


def bind_run(memory: Memory, resolver: UserResolver | None, messages: Sequence[BaseMessage]) -> tuple[Memory, str]:
    """The memory of the current run's user, bound to its thread; and that thread."""
    config = get_config()
    configurable = config.get("configurable", {})
    thread = configurable.get("thread_id")
    if thread is None:
        # LangGraph gives every message a fresh id, so this is new for each run and steady within it.
        thread = f"run-{derived_id(messages[0].id if messages else None)}"
    # A sub-agent shares its parent's thread id. The last part of the namespace is the current node.
    if parents := configurable.get("checkpoint_ns", "").split("|")[:-1]:
        thread = f"{thread}/{parents[-1].partition(':')[0]}-{derived_id(parents)}"
    user = for_user(memory, named_user(config), resolver and partial(resolver, get_runtime()))
    return user.bind(thread=str(thread)), str(thread)


def holding() -> Holding:
    """With a checkpointer the graph's state is the whole conversation. Without, it may be just the latest turn."""
    return "whole" if get_config().get("configurable", {}).get("__pregel_checkpointer") is not None else "tail"
