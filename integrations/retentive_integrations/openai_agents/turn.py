"""One run of an agent: what it stores, and what each of its model calls is sent."""

from collections.abc import Collection, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from retentive import Memory, Message, ToolCall
from retentive.adapters import (
    BRIDGE,
    AdapterBase,
    ToolTimer,
    as_text,
    awaited_results,
    edits_between,
    mark_of,
    originals,
)
from retentive.formats import openai_responses

CURRENT_TURN: ContextVar["Turn | None"] = ContextVar("retentive_turn", default=None)
"""How a session and the memory tools find the run that calls them."""


class Turn:
    """The state of one run. Its methods block.

    A `RetentiveSession` stores what the SDK gives it, which leaves out whatever a guardrail stopped. Without one, each
    reply is stored at the next model call or when the run ends, by which time the guardrails have passed it too.
    """

    def __init__(
        self,
        adapter: AdapterBase,
        memory: Memory,
        thread: str | None,
        agent: object,
        request: Sequence[Any] | None,
        *,
        service_keeps_history: bool,
        other_session: bool,
        awaiting_approval: Collection[str | None] = (),
    ) -> None:
        """Follows a run whose input is `request`, or None if it resumes an interrupted one."""
        self.adapter, self.memory, self.run = adapter, memory, adapter.run(memory, thread)
        self.agent = agent
        """The agent whose turn it is, which a handoff changes."""
        self.session_stores = False
        self.tool_choice: object = None
        """The one in the run's configuration."""
        self._other_session = other_session
        """Whether the history comes from a session of another kind."""
        self._request, self._service_keeps_history = request, service_keeps_history
        self._begun = request is None
        self._ahead_of_session = False
        """Whether the request was stored before the session was given it."""
        self._held: list[Message] | None = None
        """The conversation as it was stored. Where a model call's input differs from it, a filter made the change."""
        self._reply: list[Message] = []
        """The model's latest reply, until it is stored."""
        self._timers: dict[str, ToolTimer] = {}
        self._ended_calls: dict[str | None, ToolCall] = {}
        self._not_approved = set(awaiting_approval)

    def model_input(self, given: Sequence[Any], filtered: Sequence[Any]) -> list[Any]:
        """Returns the items for a model call, from the SDK's and from what the application's filter made of them."""
        first, messages = self._held is None, openai_responses.read(given)
        self._catch_up(messages)
        if self._service_keeps_history:  # it is sent only what is new, so there is no window to fit
            recalled = self.run.context.text if first else ""
            block = [{"role": "user", "content": recalled}, {"role": "assistant", "content": BRIDGE}]
            return [*block, *filtered] if recalled else list(filtered)
        sent = messages if filtered is given else openai_responses.read(filtered)
        window = _without_stray_results(edits_between(self._held or [], sent).applied_to(self.run.window()), sent)
        positions = originals(window, ((message, at) for at, message in enumerate(sent)))
        if positions == list(range(len(sent))):
            return list(filtered)
        return openai_responses.write(
            message if at is None else sent[at] for message, at in zip(window, positions, strict=True)
        )

    def unstored(self) -> list[Message]:
        """Returns the request or the latest reply, if it is not stored yet."""
        return list(self._reply) if self._begun else openai_responses.read(self._request)

    def add_from_session(self, messages: list[Message]) -> None:
        """Stores what the SDK has given the session."""
        if not self._begun:
            self._begun = True
            self.run.advance(messages)
        elif self._ahead_of_session:
            self._ahead_of_session = False
            self.run.catch_up(messages)
        else:
            self._record(messages)

    def start_afresh(self) -> None:
        """Lets a session fill the thread again after clearing it. A `Run` would refuse to bring an erased one back."""
        self.run = self.adapter.run(self.memory, self.run.thread.id)

    def replied(self, items: Sequence[Any], input_tokens: int) -> None:
        """Takes note of the model's reply."""
        self._reply = [replace(each, input_tokens=input_tokens or None) for each in openai_responses.read(items)]

    def tool_started(self, id: str, name: str, arguments: str) -> None:
        """Starts the clock of a call."""
        self._not_approved.discard(id)
        self._timers[id] = ToolTimer(self.run, ToolCall.parse(name, arguments, id))

    def tool_ended(self, id: str, result: object, *, failed: bool = False) -> None:
        """Takes note of a call's result, unless it has ended already."""
        if timer := self._timers.pop(id, None):
            self._ended_calls[id] = timer.returned(result, failed=failed)

    def end(self, new_items: Sequence[Any], error: BaseException | None = None, *, waiting: bool = False) -> None:
        """Stores what is left, and closes the trace unless the run is `waiting` for approval."""
        if not self._begun:  # the thread's trace, if it has one, is an earlier run's
            return
        if not self.session_stores:
            if error and not any(message.tool_calls for message in self._reply):
                self._reply = []  # an output guardrail may have stopped it
            self._record_step(openai_responses.read(new_items), complete=False)
        if not waiting:
            self.run.finish(error=error)

    def _catch_up(self, messages: list[Message]) -> None:
        """Stores what a model call holds that is new."""
        if self.session_stores:
            if not self._begun:  # a streamed run gives the session its request only after this
                self._begun = self._ahead_of_session = True
                self.run.advance(openai_responses.read(self._request))
            self._held = self.run.history()
        elif not self._begun:
            self._begun = True
            self._begin(messages)
        elif self._held is None and (late := _late_results(self.run.history(), messages)):
            self._held = list(messages)
            self._record(late)
        elif self._held is None:
            self._record_step(messages, complete=True)
            self._held = _in_resumed_run(self._held or [], len(messages))
        else:
            self._record_step(messages, complete=True)

    def _begin(self, messages: list[Message]) -> None:
        """Stores the input of the first model call, which may repeat the thread without what a filter took out."""
        request, stored = openai_responses.read(self._request), self.run.history()
        if stored and self._other_session:
            was_cleared = len(messages) <= len(request)  # so no summary of what it held may be sent
            self.run.advance(request, "whole" if was_cleared else "new")
            self._held = self.run.history()
        else:
            self.run.advance(messages, "whole" if _retells(messages, stored) else "tail")
            self._held = list(messages)

    def _record_step(self, messages: list[Message], *, complete: bool) -> None:
        """Stores the latest reply and the results of its calls. If the step is `complete`, every call has ended."""
        if self._held is None:
            self._held = self.run.history()
        if not self._held and self._request is None:  # it was resumed on a thread that does not know it
            self._held = list(messages)
            self.run.advance(messages)
            return
        waiting = _waiting_calls(so_far := [*self._held, *self._reply])
        results = {each.tool_call_id: each for each in awaited_results(so_far, messages)}
        for id in (each for each in waiting if each not in results):  # a handoff's filter may have taken it out
            if (call := self._ended_calls.get(id)) or complete:
                results[id] = Message("tool", as_text(call.result) if call else "", tool_call_id=id)
        new = [*self._reply, *results.values()]
        self._held += new
        self._record(new)

    def _record(self, messages: list[Message]) -> None:
        input_tokens = self._reply[0].input_tokens if self._reply else None
        self._reply = []
        if messages:
            self.run.record([self._annotated(message, input_tokens) for message in messages])
        if ended := [call for each in messages if (call := self._ended_calls.pop(each.tool_call_id, None))]:
            self.run.record_tool_calls(ended)

    def _annotated(self, message: Message, input_tokens: int | None) -> Message:
        """Adds what the SDK's items do not say: a request's size, and how a call ended."""
        if message.role != "tool":
            return replace(message, input_tokens=input_tokens) if message.role == "assistant" else message
        if message.tool_call_id in self._not_approved:
            return replace(message, status="denied")
        call = self._ended_calls.get(message.tool_call_id)
        return replace(message, status="error") if call and call.status == "error" else message


def _waiting_calls(messages: Sequence[Message]) -> list[str | None]:
    """Lists the ids of the last reply's calls that have no result."""
    answered = set()
    for message in reversed(messages):
        if message.role != "tool":
            return [call.id for call in message.tool_calls if call.id not in answered]
        answered.add(message.tool_call_id)
    return []


def _late_results(stored: Sequence[Message], messages: Sequence[Message]) -> list[Message]:
    """Returns the results that a resumed run brings, if the thread has gone on to other turns since it paused."""
    results, latest = awaited_results(stored, messages), _waiting_calls(stored)
    return [] if any(each.tool_call_id in latest for each in results) else results


def _retells(messages: Sequence[Message], stored: Sequence[Message]) -> bool:
    """Tells whether messages are a copy of the thread: they have its first message and its last answer."""
    if not (messages and stored) or stored[-1].role != "assistant":
        return False
    return messages[0].text == stored[0].text and any(originals(stored[-1:], ((each, True) for each in messages)))


def _in_resumed_run(stored: list[Message], count: int) -> list[Message]:
    """Returns the part of a thread that a resumed run of `count` messages holds: at least its own turn."""
    asked = max((at for at, message in enumerate(stored) if message.role == "user"), default=0)
    return stored[min(asked, max(len(stored) - count, 0)) :]


def _without_stray_results(window: list[Message], sent: Sequence[Message]) -> list[Message]:
    """Drops the previews and stand-ins for results whose calls the SDK or a filter has taken out."""
    calls = {call.id for message in (*window, *sent) for call in message.tool_calls}
    return [each for each in window if each.role != "tool" or each.tool_call_id in calls or not mark_of(each)]
