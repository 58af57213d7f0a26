"""A thread as a session of the Agents SDK."""

from typing import Any, cast

from agents import SessionABC, SessionSettings, TResponseInputItem
from agents.memory.session import await_session_mutation
from agents.memory.session_settings import coerce_session_settings, resolve_session_limit

from retentive import Memory, Message
from retentive.adapters import address_of, as_memory, forget_last_message, in_thread
from retentive.formats import openai_responses
from retentive_integrations.openai_agents.turn import CURRENT_TURN, Turn


class RetentiveSession(SessionABC):
    """A session that keeps its items in the thread `session_id` of the memory's user, in place of `SQLiteSession`."""

    def __init__(
        self, memory: Memory, session_id: str, *, session_settings: SessionSettings | dict[str, Any] | None = None
    ) -> None:
        self.memory = as_memory(memory)
        self._thread = self.memory.thread(session_id)
        self.session_id = self._thread.id
        self.session_settings = coerce_session_settings(session_settings or {})

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """Returns the items, oldest first, or the last `limit` of them. As in SQLite, a negative limit is none."""
        window, limit = self._take_history_window(), resolve_session_limit(limit, self.session_settings)
        if window:
            window.limit = limit
        turn = self._turn()
        history = turn.run.history if turn else self._thread.history
        items = await in_thread(lambda: _items(history()))
        return items if limit is None or limit < 0 else items[max(len(items) - limit, 0) :]

    # This tells the SDK's runner that a limit may have parted a result from its call.
    _windowed_get_items = get_items

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Appends the items, all or none."""
        turn = self._turn()
        add = turn.add_from_session if turn else self._thread.add
        if items:
            await await_session_mutation(in_thread(lambda: add(openai_responses.read(items))))

    async def pop_item(self) -> TResponseInputItem | None:
        """Removes the last item and returns it, or None if there is none. It is forgotten, and so never recalled."""

        def remainder(last: Message) -> list[Message]:  # one reply's reasoning, text and calls are one message
            return openai_responses.read(_items_of_one(last)[:-1])

        last = await await_session_mutation(in_thread(forget_last_message, self._thread, remainder))
        return _items_of_one(last)[-1] if last else None

    async def clear_session(self) -> None:
        """Erases the thread, with its summaries, its traces and the memories tied to it."""
        await await_session_mutation(in_thread(self._thread.erase))
        if turn := self._turn():
            turn.start_afresh()

    def close(self) -> None:
        """Does nothing, since the memory may serve other sessions. It is here for code written for `SQLiteSession`."""

    def _turn(self) -> Turn | None:
        """Returns the `RetentiveRunner`'s turn on this thread, if any, and makes the session its writer."""
        turn = CURRENT_TURN.get()
        if turn and turn.run.thread.id == self.session_id and whose(turn.memory) == whose(self.memory):
            turn.session_stores = True
            return turn
        return None


def whose(memory: Memory) -> tuple[str, str | None, str | None]:
    """Returns a memory's store, tenant and user."""
    return address_of(memory)["path"], memory.tenant, memory.user


def _items(messages: list[Message]) -> list[TResponseInputItem]:
    return cast(list[TResponseInputItem], openai_responses.write(messages))


def _items_of_one(message: Message) -> list[TResponseInputItem]:
    if message.role == "tool" and openai_responses.FORMAT not in (message.native or {}):
        # `write` would leave out another framework's result, since its call is not beside it.
        return [{"type": "function_call_output", "call_id": message.tool_call_id or "", "output": message.text}]
    return _items([message])
