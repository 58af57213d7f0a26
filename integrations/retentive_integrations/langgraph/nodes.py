"""Memory for a hand-built `StateGraph` whose state has `messages`."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

from langchain_core.messages import AnyMessage, RemoveMessage, convert_to_messages
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from retentive import InvalidInputError, Memory
from retentive.adapters import AdapterBase, Options, mark_of
from retentive_integrations.langgraph.messages import from_langchain, to_langchain
from retentive_integrations.langgraph.runs import OPENING_KEY, Runs, UserResolver, history_mode, opening_of

Node = Callable[[Any], dict[str, Any]]
_ADDED = "retentive-"
"""Starts the id of a message that is in the state only for the model's sake."""


def recall_node(
    memory: Memory, *, into: str = "messages", user: UserResolver | None = None, **options: Unpack[Options]
) -> Node:
    """Returns a node to run before every model call. It records what is new, and puts the budgeted window in the state.

    By default the window takes the place of `messages`. With `into` it goes to that key, and `messages` stay whole.
    """
    runs = Runs(AdapterBase(memory, **options), user)

    def recall(state: Any) -> dict[str, Any]:
        history = _messages(state)
        run = runs.run(history)
        run.advance(from_langchain(history), history_mode())
        window, instructions = run.window(), [message for message in history if message.type == "system"]
        if into != "messages":
            return {into: [*instructions, *to_langchain(window)]}
        if any(message.id is None for message in history):
            raise InvalidInputError("`messages` needs the add_messages reducer. Use it, or pass into='another_key'.")
        in_state = {message.id: message for message in history}
        shown: list[Any] = []
        for index, (message, native) in enumerate(zip(window, to_langchain(window), strict=True)):
            if (mark := mark_of(message)) in ("recalled", "summary"):
                # As a dict, so that it is not streamed to the user as if it had been said.
                id = f"{_ADDED}{index}" if mark == "recalled" else message.id
                shown.append({"role": "user", "content": message.text, "id": id, OPENING_KEY: opening_of(history)})
            else:
                original = in_state.get(message.id)  # it may hold more than is stored, such as an artifact
                shown.append(original if original and original.content == native.content and not mark else native)
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *instructions, *shown]}

    return recall


def record_node(memory: Memory, *, user: UserResolver | None = None, on_error: str | None = None) -> Node:
    """Returns a node to run last.

    It records the rest, closes the trace, and takes what was recalled out of the state.
    """
    runs = Runs(AdapterBase(memory, recall_tokens=0, on_error=on_error), user)

    def record(state: Any) -> dict[str, Any]:
        history = _messages(state)
        run = runs.run(history)
        run.advance(from_langchain(history), history_mode())
        run.finish()
        recalled = [RemoveMessage(id) for message in history if (id := message.id or "").startswith(_ADDED)]
        return {"messages": recalled} if recalled else {}

    return record


def _messages(state: Any) -> list[AnyMessage]:
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)
    if messages is None:
        raise InvalidInputError("The graph's state has no `messages`. Build it on MessagesState, or add that key.")
    return convert_to_messages(messages)  # type: ignore[return-value]
