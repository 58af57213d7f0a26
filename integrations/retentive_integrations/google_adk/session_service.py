"""ADK's sessions, with their events and state, in a Retentive store."""

import json
import math
from functools import partial
from typing import Any

from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event
from google.adk.flows.llm_flows.functions import REQUEST_EUC_FUNCTION_CALL_NAME
from google.adk.platform.time import get_time
from google.adk.platform.uuid import new_uuid
from google.adk.sessions import BaseSessionService, Session, State
from google.adk.sessions._session_util import extract_json_safe_state_delta
from google.adk.sessions.base_session_service import GetSessionConfig, ListSessionsResponse

from retentive import Memory
from retentive.adapters import Sessions, SessionState, StoredSession, as_memory, in_thread, run_user
from retentive.formats.gemini import PLACEHOLDER_SIGNATURE
from retentive_integrations.google_adk.events import (
    Reader,
    ThreadNamer,
    by_thread,
    is_incognito,
    rewinds,
    session_thread,
)

_SAID = {"text", "args", "response", "code", "output", "error_message", "input_transcription", "output_transcription"}
"""The fields of an event that hold what was said. The rest, such as signatures and state, must come back exactly."""


class RetentiveSessionService(BaseSessionService):
    """A session service. Events come back as they were given but for secrets, and what was said is in the memory."""

    def __init__(self, memory: Memory, *, thread: ThreadNamer = session_thread, incognito: bool = False) -> None:
        """Sets up the service. `thread` makes a thread's id of an app's name and a session's id."""
        self._memory, self._name_thread = as_memory(memory).bind(incognito=incognito), thread

    async def create_session(
        self, *, app_name: str, user_id: str, state: dict[str, Any] | None = None, session_id: str | None = None
    ) -> Session:
        """Starts a session, or raises `AlreadyExistsError`."""
        id, sessions, now = (session_id or "").strip() or new_uuid(), self._sessions(app_name, user_id), get_time()
        given = _scoped(state or {})
        if not await in_thread(sessions.create, id, self._name_thread(app_name, id), given, now):
            raise AlreadyExistsError(f"Session with id {id} already exists.")
        wider = await in_thread(sessions.state)
        return _session(app_name, user_id, StoredSession(id, now, SessionState(given.session, wider.user, wider.app)))

    async def get_session(
        self, *, app_name: str, user_id: str, session_id: str, config: GetSessionConfig | None = None
    ) -> Session | None:
        """Returns a session with its events in the order that they were added, or None."""
        return await in_thread(self._get, app_name, user_id, session_id.strip(), config or GetSessionConfig())

    async def list_sessions(self, *, app_name: str, user_id: str | None = None) -> ListSessionsResponse:
        """Lists a user's sessions without their events, the last updated last. With no user, those of every user."""

        def read() -> list[Session]:
            users = self._memory.users() if user_id is None else [user_id]
            return [_session(app_name, user, each) for user in users for each in self._sessions(app_name, user).all()]

        found = sorted(await in_thread(read), key=lambda each: (each.last_update_time, each.user_id, each.id))
        return ListSessionsResponse(sessions=found)

    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        """Erases a session from the disk, with its messages, summaries and traces. `user:` and `app:` state stay."""
        if await in_thread(self._sessions(app_name, user_id).get, id := session_id.strip()):
            await in_thread(self._memory.bind(user=user_id).thread(self._name_thread(app_name, id)).erase)

    async def get_user_state(self, *, app_name: str, user_id: str) -> dict[str, Any]:
        """Returns the user's state in an app, without the `user:` prefix."""
        return (await in_thread(self._sessions(app_name, user_id).state)).user

    async def append_event(self, session: Session, event: Event) -> Event:
        """Stores an event, and applies its change of state."""
        return (await self.append_events(session, [event]))[0]

    async def append_events(self, session: Session, events: list[Event]) -> list[Event]:
        """Stores all of the events or none. A session that has changed since it was read is refused as stale."""
        if whole := [event for event in events if not event.partial]:
            if recorded := [event for event in whole if not is_incognito(event)]:
                # The time is also the session's version, so it must move on even for an event that was made earlier.
                updated = max(recorded[-1].timestamp, math.nextafter(session.last_update_time, math.inf))
                await in_thread(self._append, session, recorded, updated)
                session.last_update_time = updated
            for event in whole:
                await super().append_event(session, event)
        return list(events)

    def _sessions(self, app: str, user: str) -> Sessions:
        return Sessions(self._memory.bind(user=run_user(user)), app)

    def _get(self, app: str, user: str, id: str, config: GetSessionConfig) -> Session | None:
        if (found := self._sessions(app, user).get(id)) is None:
            return None
        events = list(map(Event.model_validate_json, found[1]))
        if config.after_timestamp is not None:
            events = [event for event in events if event.timestamp >= config.after_timestamp]
        if config.num_recent_events is not None:
            events = events[max(len(events) - config.num_recent_events, 0) :]
        return _session(app, user, found[0], events)

    def _append(self, session: Session, events: list[Event], updated: float) -> None:
        app, user, id = session.app_name, session.user_id, session.id
        # The caller's copy of the session may hold only its latest events.
        stored = self._get(app, user, id, GetSessionConfig()) if rewinds(events) else None
        threads = by_thread([*stored.events, *events] if stored else events, Reader(app), self._name_thread(app, id))
        sessions = self._sessions(app, user)
        found = sessions.append(
            id,
            [_serialized(event, sessions) for event in events],
            _scoped({key: value for event in events for key, value in event.actions.state_delta.items()}),
            updated,
            messages=threads,
            mode="whole" if stored else "new",
            check=partial(_require_current, session),
        )
        if not found:
            raise SessionNotFoundError(f"Session {id} not found. It was deleted, or never created.")


def _require_current(session: Session, updated: float) -> None:
    if updated > session.last_update_time:
        raise StaleSessionError(f"Session {session.id} has changed since it was read. Call get_session, and try again.")


def _scoped(state: dict[str, Any]) -> SessionState:
    return SessionState(**extract_json_safe_state_delta(state))


def _serialized(event: Event, sessions: Sessions) -> str:
    masked = sessions.masked
    lasting = {key: value for key, value in event.actions.state_delta.items() if not key.startswith(State.TEMP_PREFIX)}
    actions = event.actions.model_copy(update={"state_delta": lasting})
    data = event.model_copy(update={"actions": actions}).model_dump(mode="json", exclude_none=True)
    for part in data.get("content", {}).get("parts", ()):
        call = part.get("function_call") or part.get("function_response") or {}
        if call.get("name") != REQUEST_EUC_FUNCTION_CALL_NAME:  # ADK reads the credential back from its event
            said = (part, call, part.get("executable_code", {}), part.get("code_execution_result", {}))
            original = json.dumps(part)
            for holder in said:
                holder.update({key: masked(holder[key]) for key in holder.keys() & _SAID})
            if "data" in (file := part.get("inline_data", {})):
                file["data"] = sessions.masked_file(file["data"])
            if "thought_signature" in part and json.dumps(part) != original:
                part["thought_signature"] = PLACEHOLDER_SIGNATURE
    data.update({key: masked(data[key]) for key in data.keys() & _SAID})
    return json.dumps(data, ensure_ascii=False)


def _session(app: str, user: str, stored: StoredSession, events: list[Event] | None = None) -> Session:
    scopes = {"": stored.state.session, State.APP_PREFIX: stored.state.app, State.USER_PREFIX: stored.state.user}
    state = {prefix + key: value for prefix, values in scopes.items() for key, value in values.items()}
    return Session(
        app_name=app, user_id=user, id=stored.id, state=state, events=events or [], last_update_time=stored.updated
    )
