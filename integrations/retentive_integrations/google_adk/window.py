"""Showing a window to an ADK agent.

What an agent sees of a session is ADK's to say: it hides other branches, and quotes other agents. So a window is
turned back into events, and ADK's own function makes the request's contents of those.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.flows.llm_flows.context._contents import (
    _get_contents,
    _get_current_turn_contents,
    _should_include_event_in_context,
)
from google.adk.flows.llm_flows.functions import AF_FUNCTION_CALL_ID_PREFIX
from google.adk.models.llm_request import LlmRequest
from google.genai import types

from retentive import Message, ToolCall
from retentive.adapters import Edits, mark_of, originals, with_call_ids
from retentive.formats import gemini
from retentive_integrations.google_adk.events import Reader, thread_of


def visible_threads(context: InvocationContext, thread: str, events: Sequence[Event]) -> list[str]:
    """Lists the session's main thread, and then those under it that the agent can see."""
    seen = (each for each in events if _should_include_event_in_context(context.branch, each, context.isolation_scope))
    return sorted({thread, *(thread_of(thread, event) for event in seen)})


class View:
    """A session's events as one agent is to see them. `show` puts a thread's window in the place of its events."""

    def __init__(
        self, context: InvocationContext, agent: str, thread: str, events: Sequence[Event], read: Reader
    ) -> None:
        self._context, self._agent, self._thread, self._read = context, agent, thread, read
        self._session_events, self._events = list(events), list(events)
        self._needed: list[Event] = []
        """Events that are sent even to an agent that ADK gives no history: what was recalled, and any summary of the
        agent's own work in this turn."""

    def show(self, thread: str, window: Sequence[Message]) -> None:
        """Replaces the events of one of the session's threads."""
        events, context = self._events, self._context
        said = {
            at: messages
            for at, event in enumerate(events)
            if thread_of(self._thread, event) == thread and (messages := self._read(event))
        }
        held = [(message, at) for at, messages in said.items() for message in messages]
        place = {message.id: at for message, at in held}
        window = _with_named_results(with_call_ids(window, gemini.FORMAT))
        own_calls = {call.id for message, _ in held for call in message.tool_calls}
        # ADK has its own way with a call that has no result yet.
        window = [each for each in window if mark_of(each) != "unanswered" or each.tool_call_id not in own_calls]
        window = _with_calls_in_place(window, {message.id: message for message, _ in held})
        shown = [
            (place.get(message.id) if original is None else original, message, original is not None)
            for message, original in zip(window, originals(window, held), strict=True)
        ]
        absent = said.keys() - {at for at, _, _ in shown}
        folded = absent if any(mark_of(each) == "summary" for each in window) else set()
        folded_calls = own_calls - {call.id for message in window for call in message.tool_calls}
        # What other branches did before a fold of the main thread leaves the prompt with it.
        start = max(folded, default=0) if thread == self._thread else 0
        own = thread_of(self._thread, context)
        placed: list[tuple[int, Event]] = [
            (at, event)
            for at, event in enumerate(events)
            if at not in said
            and (at >= start or thread_of(self._thread, event) == own)
            # What ADK answered a waiting call with goes with that call.
            and folded_calls.isdisjoint(each.id for each in event.get_function_responses())
        ]
        own_work = any(
            (events[at].invocation_id, events[at].author) == (context.invocation_id, self._agent) for at in folded
        )
        needed = ("recalled", "summary") if own_work else ("recalled",)
        added: list[list[Message]] = []
        for at, group in _by_event(shown):
            messages = [message for _, message, _ in group]
            if at is None:
                added.append(messages)
                continue
            event = events[at]
            for each in added:
                placed.append((at, made := self._added(each, event)))
                self._needed += [made] if mark_of(each[0]) in needed else []
            is_whole = len(group) == len(said[at]) and all(unchanged for _, _, unchanged in group)
            placed.append((at, event if is_whole else event.model_copy(update={"content": _content(messages)})))
            added = []
        placed += [(len(events), self._added(each, events[max(said, default=-1)])) for each in added if events]
        self._events = [event for _, event in sorted(placed, key=lambda pair: pair[0])]

    def apply_to(self, request: LlmRequest) -> None:
        """Sets the request's contents, keeping what instructions, tools and other plugins changed in them."""
        if list(map(id, self._events)) == list(map(id, self._session_events)):
            return
        edits = Edits(self._contents(self._session_events, request), request.contents, _key)
        request.contents = edits.applied_to(self.contents(request))

    def contents(self, request: LlmRequest) -> list[types.Content]:
        """Returns the conversation as the agent is to be sent it."""
        contents, needed = self._contents(self._events, request), self._needed
        if request.previous_interaction_id:  # the provider holds what it was sent before
            turn = [each for each in self._session_events if each.invocation_id == self._context.invocation_id]
            begun = any(each.author == self._agent for each in turn)
            needed = [each for each in needed if not begun and each.invocation_id == self._context.invocation_id]
        sent = set(map(_key, contents))
        return [*(each.content for each in needed if each.content and _key(each.content) not in sent), *contents]

    def _sees_history(self, request: LlmRequest) -> bool:
        included = getattr(self._context.agent, "include_contents", "default")
        return included == "default" and not request.previous_interaction_id

    def _contents(self, events: list[Event], request: LlmRequest) -> list[types.Content]:
        context, sees_history = self._context, self._sees_history(request)
        calls = (part.function_call for content in request.contents for part in content.parts or ())
        thoughts = context.run_config is not None and context.run_config.include_thoughts_from_other_agents
        return (_get_contents if sees_history else _get_current_turn_contents)(
            context.branch,
            events,
            self._agent,
            preserve_function_call_ids=any(
                call and call.id and call.id.startswith(AF_FUNCTION_CALL_ID_PREFIX) for call in calls
            ),
            isolation_scope=context.isolation_scope,
            node_path=context.node_path,
            is_single_turn=getattr(context.agent, "mode", None) == "single_turn",
            user_content=context.user_content,
            include_thoughts_from_other_agents=thoughts and sees_history,
        )

    def _added(self, messages: list[Message], beside: Event) -> Event:
        """Makes an event of what the session lacks: a summary, a recalled block, or another framework's messages."""
        return Event(
            author="user" if messages[0].role in ("user", "system") else self._agent,
            content=_content(messages),
            invocation_id=beside.invocation_id,
            branch=beside.branch,
            isolation_scope=beside.isolation_scope,
            timestamp=beside.timestamp,
        )


def _with_named_results(window: Sequence[Message]) -> list[Message]:
    """Gives another framework's results the name of their tool, by which Gemini pairs them."""
    names = {call.id: call.name for message in window for call in message.tool_calls}
    return [
        replace(each, name=names.get(each.tool_call_id)) if each.role == "tool" and not each.name else each
        for each in window
    ]


def _with_calls_in_place(window: Sequence[Message], held: Mapping[str | None, Message]) -> list[Message]:
    """Takes out the repeat of a call that is still in view, since ADK itself moves a late result to its call."""
    calls = {call.id for message in window for call in message.tool_calls}
    kept: list[Message] = []
    for message in window:
        own = held.get(message.id)
        if own and own.tool_call_id in calls and kept and mark_of(kept[-1]) == "late":
            while mark_of(kept[-1]) == "late":
                kept.pop()
            message = replace(message, tool_call_id=own.tool_call_id) if mark_of(message) else own
        kept.append(message)
    return kept


_Shown = tuple[int | None, Message, bool]
"""The position of a message's event if it has one, the message, and whether it is unchanged."""


def _by_event(shown: list[_Shown]) -> Iterator[tuple[int | None, list[_Shown]]]:
    """Groups the messages that share an event, or that need to, as the results of one step do."""

    def event(each: _Shown) -> tuple[int | None, int]:
        at, message, _ = each
        return at, id(each) if at is None and message.role != "tool" else 0

    return ((at, list(group)) for (at, _), group in groupby(shown, event))


def _content(messages: list[Message]) -> types.Content:
    role = "model" if messages[0].role == "assistant" else "user"
    return types.Content.model_validate({"role": role, "parts": [part for each in messages for part in _parts(each)]})


def _parts(message: Message) -> list[object]:
    # A result is written only after its call.
    call = ToolCall(message.name or "tool", id=message.tool_call_id)
    step = [Message("assistant", tool_calls=[call]), message] if message.role == "tool" else [message]
    return [part for content in gemini.write(step)[-1:] for part in content["parts"]]


def _key(content: types.Content) -> Hashable:
    calls = [part.function_call or part.function_response for part in content.parts or ()]
    return content.role, *(part.text for part in content.parts or ()), *((call.id, call.name) for call in calls if call)
