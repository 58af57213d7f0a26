"""Memory for a hand-built `StateGraph` whose state has `messages`."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

from langchain_core.messages import AnyMessage, RemoveMessage, convert_to_messages
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from retentive import InvalidInputError, Memory
from retentive.adapters import AdapterBase, Options, mark_of
from retentive_integrations.langgraph.messages import from_langchain, is_prompt, to_langchain
from retentive_integrations.langgraph.runs import OPENING_KEY, Runs, UserResolver, history_mode, opening_of

Node = Callable[[Any], dict[str, Any]]
_ADDED = "retentive-"
"""Starts the id of a message that is in the state only for the model's sake."""


def recall_node(
    memory: Memory,
    *,
    into: str = "messages",
    user: UserResolver | None = None,
    tenant: UserResolver | None = None,
    **options: Unpack[Options],
) -> Node:
    """Returns a node to run before every model call. It records what is new, and puts the budgeted window in the state.

    By default the window takes the place of `messages`. With `into` it goes to that key, and `messages` stay whole.
    """
    runs = Runs(AdapterBase(memory, **options), user, tenant)

    def recall(state: Any) -> dict[str, Any]:
        history = _messages(state)
        run = runs.run(history)
        converted = from_langchain(history)
        run.advance(converted, history_mode(history))
        window, held = run.window(), list(zip(converted, history, strict=True))
        instructions, outgoing = [own for message, own in held if is_prompt(message)], to_langchain(window, held)
        if into != "messages":
            return {into: [*instructions, *outgoing]}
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

    return recall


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
