"""ADK's events as messages, and the threads that they belong to.

A message's id comes from its event's, so the plugin and both services can each store it and it is still stored once.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime

from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.events._rewind_events import get_active_events
from google.adk.flows.llm_flows.functions import REQUEST_CONFIRMATION_FUNCTION_CALL_NAME, REQUEST_EUC_FUNCTION_CALL_NAME
from google.genai import types

from retentive import Message
from retentive.adapters import INCOGNITO, sub_thread
from retentive.formats import gemini

APP, AUTHOR, ONLY_CALLS = "adk_app", "adk_author", "adk_only_calls"
"""Keys in the metadata of what is stored."""
ThreadNamer = Callable[[str, str], str]
"""Takes an app's name and a session's id, and returns the thread's id."""
_FRAMEWORK_CALLS = (REQUEST_CONFIRMATION_FUNCTION_CALL_NAME, REQUEST_EUC_FUNCTION_CALL_NAME, "adk_framework")


def session_thread(app_name: str, session_id: str) -> str:
    """Returns the id of a session's thread, which is "app/session"."""
    return "/".join(name.replace("%", "%25").replace("/", "%2F") for name in (app_name, session_id))


def thread_of(thread: str, source: Event | InvocationContext) -> str:
    """Returns the session's thread, or one under it for a task or a branch, whose calls may overlap those of others."""
    branch = source.isolation_scope or source.branch
    return sub_thread(thread, branch) if branch else thread


def messages_of(event: Event, app: str) -> list[Message]:
    """Returns what an event adds to the conversation, which is nothing for a chunk or for ADK's own signalling."""
    is_node_input = event.author == "user" and event.node_info.path and not event.get_function_responses()
    if event.partial or is_node_input or not event.content:
        return []
    parts = [part for part in event.content.parts or () if _is_said(part, event)]
    if not parts:
        return []
    role = "user" if event.author == "user" or any(part.function_response for part in parts) else "model"
    content = types.Content(role=role if event.author else event.content.role, parts=parts)
    source: dict[str, object] = {APP: app, AUTHOR: event.author}
    return [
        replace(
            message,
            id=f"{event.id}:{index}" if index else event.id,
            at=datetime.fromtimestamp(event.timestamp, UTC),
            metadata=source | ({ONLY_CALLS: True} if message.tool_calls and not message.text else {}),
            input_tokens=event.usage_metadata.prompt_token_count if event.usage_metadata else None,
        )
        for index, message in enumerate(gemini.read(content))
    ]


class Reader:
    """Gives the messages of an app's events, converting each event once."""

    def __init__(self, app: str) -> None:
        self._app = app
        self._known: dict[int, tuple[Event, list[Message]]] = {}
        """By identity, since a plugin may replace an event with another of the same id."""

    def __call__(self, event: Event) -> list[Message]:
        if id(event) not in self._known:
            self._known[id(event)] = event, messages_of(event, self._app)
        return self._known[id(event)][1]


def by_thread(events: Iterable[Event], read: Reader, thread: str) -> dict[str, list[Message]]:
    """Returns the messages of each of a session's threads. A thread that was rewound to its start has none."""
    given = list(events)
    threads: dict[str, list[Message]] = {thread_of(thread, event): [] for event in given if event.content}
    for event in get_active_events(given):
        if messages := read(event):
            threads[thread_of(thread, event)] += messages
    return threads


def rewinds(events: Iterable[Event]) -> bool:
    """Tells whether any of the events takes earlier ones back."""
    return any(event.actions.rewind_before_invocation_id for event in events)


def is_incognito(event: Event) -> bool:
    """Tells whether an event's run is off the record. ADK copies a run's `custom_metadata` to its events."""
    return bool((event.custom_metadata or {}).get(INCOGNITO))


def _is_said(part: types.Part, event: Event) -> bool:
    call = part.function_call or part.function_response
    if call is None:
        return True
    # ADK answers a call that waits for the user with a stand-in, and later with the real result.
    waiting = (*event.actions.requested_tool_confirmations, *event.actions.requested_auth_configs)
    return call.name not in _FRAMEWORK_CALLS and not (part.function_response and call.id in waiting)
