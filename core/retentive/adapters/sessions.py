"""Storage for a framework whose sessions are logs of events, with state for the session, the user and the app."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from retentive.adapters.base import as_memory
from retentive.api.memory import Memory
from retentive.conversation.fallback import require_saved
from retentive.conversation.new_messages import HistoryMode, place
from retentive.data.forgotten import in_progress
from retentive.data.sessions import AppState, SessionEvent, SessionHead, session_key, state_key
from retentive.data.threads.editor import BranchEditor
from retentive.search.indexing.indexer import BatchIndexer
from retentive.storage.batch import Batch
from retentive.types import Message
from retentive.types.text_files import with_file_text


@dataclass(frozen=True, slots=True)
class SessionState:
    """JSON values by key, in each of three scopes. As a change, it holds the keys to set."""

    session: dict[str, Any] = field(default_factory=dict)
    user: dict[str, Any] = field(default_factory=dict)
    app: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class StoredSession:
    """A session, without its events."""

    id: str
    updated: float
    state: SessionState


class Sessions:
    """One user's sessions in one app. The app's own state is in the shared space, which is the tenant's if it has one.

    Events and state are never searched. Erasing a session's thread erases the session. With an incognito memory
    nothing is stored, and a session that was not there lasts only as long as the framework holds it.
    """

    def __init__(self, memory: Memory, app: str) -> None:
        memory = as_memory(memory)
        self._space, self._shared = memory.space, memory.shared.space
        self._app = self._space.name(app, "The app's name")

    def create(self, id: str, thread: str, state: SessionState, at: float) -> bool:
        """Starts a session. If there is one with this id, it changes nothing and returns False."""
        id, thread = self._space.name(id, "The session's id"), self._space.name(thread, "The thread's id")

        def plan(batch: Batch) -> bool:
            if batch.get(session_key(self._app, id)):
                return False
            self._save(batch, SessionHead(app=self._app, id=id, thread=thread, updated=at, written=0), state)
            return True

        return self._write(plan, state)

    def append(
        self,
        id: str,
        events: Sequence[str],
        change: SessionState,
        at: float,
        *,
        messages: Mapping[str, Sequence[Message]],
        mode: HistoryMode = "new",
        check: Callable[[float], None],
    ) -> bool:
        """Stores events, their change of state and, by thread, their messages. Returns False if there is no session.

        `check` is given the time of the session's last update, and raises to refuse the write. All is written in one
        commit except the app's state, which follows it.
        """

        def plan(batch: Batch) -> bool:
            if (row := batch.get(session_key(self._app, id))) is None:
                return False
            head = SessionHead.of(row)
            check(head.updated)
            for position, event in enumerate(events, head.events):
                batch.put(
                    SessionEvent(
                        parent=row.id,
                        thread=head.thread,
                        position=position,
                        verbatim=self._admitted(head.thread, event),
                    )
                )
            for thread, said in messages.items():
                place(editor := BranchEditor(batch, thread), said, mode)
                editor.save()
            self._save(batch, replace(head, updated=at, events=head.events + len(events)), change)
            return True

        for thread in messages:
            require_saved(self._space.bind(thread=thread))
        return self._write(plan, change)

    def get(self, id: str) -> tuple[StoredSession, list[str]] | None:
        """Returns a session and its events, oldest first, or None."""
        with self._space.read() as partition:
            if (row := partition.get(session_key(self._app, id))) is None:
                return None
            rows = partition.find(row.id)
        events = sorted(map(SessionEvent.of, rows), key=lambda event: event.position)
        return _stored(SessionHead.of(row), self.state()), [event.verbatim for event in events]

    def all(self) -> list[StoredSession]:
        """Lists the sessions, in no order."""
        with self._space.read() as partition:
            heads = [head for head in map(SessionHead.of, partition.of_type(SessionHead.TYPE)) if head.app == self._app]
        return [_stored(head, self.state()) for head in heads]

    def state(self) -> SessionState:
        """Returns the user's state and the app's."""
        scopes = []
        for space in (self._space, self._shared):
            with space.read() as partition:
                row = partition.get(state_key(self._app))
            scopes.append(json.loads(AppState.of(row).verbatim) if row else {})
        return SessionState({}, *scopes)

    def masked(self, data: Any) -> Any:
        """Returns the text or the data that was said in an event, with its secrets masked as a message's are."""
        return self._space.store.sanitizer.plain(data)

    def masked_file(self, encoded: str) -> str:
        """Returns an event's base64 file with its secrets masked if it is text, and otherwise as it is."""
        return with_file_text(encoded, self._space.store.sanitizer.text) or encoded

    def _admitted(self, thread: str, event: str) -> str:
        """Returns an event without any text that the user has asked to forget in the current turn."""
        for redaction in in_progress.held(self._space.store.backend, self._space.owner, thread):
            event = json.dumps(redaction.of_state(json.loads(event), in_thread=False), ensure_ascii=False)
        return event

    def _write(self, plan: Callable[[Batch], bool], change: SessionState) -> bool:
        if self._space.incognito:
            return True
        survive = self._space.settings.on_error != "raise"  # a fault of the embedder must not cost the event
        done = self._space.write(plan, BatchIndexer(self._space.engine.indexer, survive=survive))
        if done and change.app:
            self._shared.write(partial(self._update_state, change.app))
        return done

    def _save(self, batch: Batch, head: SessionHead, change: SessionState) -> None:
        batch.put(replace(head, written=time.time(), verbatim=_updated(head.verbatim, change.session)))
        if change.user:
            self._update_state(change.user, batch)

    def _update_state(self, change: dict[str, Any], batch: Batch) -> None:
        row = batch.get(state_key(self._app))
        state = _updated(AppState.of(row).verbatim if row else "{}", change)
        batch.put(AppState(app=self._app, written=time.time(), verbatim=state))


def _updated(state: str, change: dict[str, Any]) -> str:
    return json.dumps(json.loads(state) | change)


def _stored(head: SessionHead, wider: SessionState) -> StoredSession:
    return StoredSession(head.id, head.updated, replace(wider, session=json.loads(head.verbatim)))
