"""Memory for a hand-built `StateGraph` whose state has `messages`."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Unpack

from langchain_core.messages import AnyMessage, RemoveMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from retentive import InvalidInputError, Memory, RetentiveWarning, Tool
from retentive.adapters import AdapterBase, Options, mark_of
from retentive_integrations.langgraph.messages import from_langchain, is_prompt, to_langchain
from retentive_integrations.langgraph.runs import (
    OPENING_KEY,
    Runs,
    UserResolver,
    current_messages,
    history_mode,
    opening_of,
)
from retentive_integrations.langgraph.tools import described, langchain_tools

Node = Callable[[Any], dict[str, Any]]
AnyTool = BaseTool | Callable[..., Any] | dict[str, Any]
_ADDED = "retentive-"
"""Starts the id of a message that is in the state only for the model's sake."""


class RecallNode:
    """The node that `recall_node` returns.

    Attributes:
        tools: The memory tools that the options ask for, with `find_tools` if some tools may be left out. Give them to
            the graph's `ToolNode` beside your own.
    """

    def __init__(self, runs: Runs, into: str, has_max_tools: bool) -> None:
        self.__name__ = "recall"  # `add_node` names a node after it
        self.tools = langchain_tools(runs, runs.adapter.search_tools)
        self._runs, self._into = runs, into
        self._must_choose, self._has_run = has_max_tools, False

    def __call__(self, state: Any) -> dict[str, Any]:
        history = _messages(state)
        self._warn_if_unchosen(history)
        run = self._runs.run(history)
        converted = from_langchain(history)
        run.advance(converted, history_mode(history))
        window, held = run.window(), list(zip(converted, history, strict=True))
        instructions, outgoing = [own for message, own in held if is_prompt(message)], to_langchain(window, held)
        if self._into != "messages":
            return {self._into: [*instructions, *outgoing]}
        if any(message.id is None for message in history):
            raise InvalidInputError("`messages` needs the add_messages reducer. Use it, or pass into='another_key'.")
        shown: list[Any] = list(outgoing)
        for index, message in enumerate(window):
            if (mark := mark_of(message)) in ("recalled", "summary", "bridge", "late"):
                # As a dict, so that it is not streamed to the user as if it had been said.
                id = message.id if mark == "summary" else f"{_ADDED}{index}"
                opening = opening_of(history)
                shown[index] = {"role": message.role, "content": message.text, "id": id, OPENING_KEY: opening}
                if message.tool_calls:
                    shown[index]["tool_calls"] = message.to_openai()["tool_calls"]
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *instructions, *shown]}

    def choose_tools(self, tools: Sequence[AnyTool], keep: Collection[str] = ()) -> list[AnyTool]:
        """Returns those of `tools` to bind for the next model call. Call it in the model's node.

        `keep` names tools that must be sent, such as one that `tool_choice` forces.
        """
        self._must_choose = False
        run = self._runs.run(current_messages())
        return self._runs.adapter.narrowed(run, tools, _described, keep)

    def _warn_if_unchosen(self, history: Sequence[AnyMessage]) -> None:
        """Warns once if a step has gone by in which `max_tools` had no effect."""
        if self._must_choose and self._has_run and any(each.type == "ai" for each in history):
            self._must_choose = False
            warnings.warn(
                "max_tools has had no effect, since a node cannot bind a model's tools. In the model's node, bind "
                "what this node's choose_tools(tools) returns.",
                RetentiveWarning,
                stacklevel=2,
            )
        self._has_run = True


def recall_node(
    memory: Memory,
    *,
    into: str = "messages",
    user: UserResolver | None = None,
    tenant: UserResolver | None = None,
    **options: Unpack[Options],
) -> RecallNode:
    """Returns a node to run before every model call. It records what is new, and puts the budgeted window in the state.

    By default the window takes the place of `messages`. With `into` it goes to that key, and `messages` stay whole.
    """
    runs = Runs(AdapterBase(memory, **options), user, tenant)
    return RecallNode(runs, into, options.get("max_tools") is not None)


def record_node(
    memory: Memory,
    *,
    user: UserResolver | None = None,
    tenant: UserResolver | None = None,
    on_error: str | None = None,
    incognito: bool = False,
) -> Node:
    """Returns a node to run last.

    It records the rest, closes the trace, and takes what was added for the model's sake out of the state.
    """
    runs = Runs(AdapterBase(memory, recall_tokens=0, on_error=on_error, incognito=incognito), user, tenant)

    def record(state: Any) -> dict[str, Any]:
        history = _messages(state)
        run = runs.run(history)
        run.advance(from_langchain(history), history_mode(history))
        run.finish()
        recalled = [RemoveMessage(id) for message in history if (id := message.id or "").startswith(_ADDED)]
        return {"messages": recalled} if recalled else {}

    return record


def _messages(state: Any) -> list[AnyMessage]:
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)
    if messages is None:
        raise InvalidInputError("The graph's state has no `messages`. Build it on MessagesState, or add that key.")
    return convert_to_messages(messages)  # type: ignore[return-value]


def _described(tool: AnyTool) -> Tool | None:
    """Describes a tool for choosing. A model can also be bound to plain functions."""
    if isinstance(tool, BaseTool | dict):
        return described(tool)
    about = convert_to_openai_tool(tool)["function"]
    return Tool(name=about["name"], description=about.get("description", ""), parameters=about["parameters"])
