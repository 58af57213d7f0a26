"""The rows of a framework's sessions. Like checkpoints, they are in the framework's form, and never searched."""

from dataclasses import dataclass
from typing import Any

from retentive.data.space import thread_key
from retentive.storage.entry import Entry
from retentive.storage.ids import hashed
from retentive.storage.lifecycle import Lifecycle, Retention


@dataclass(frozen=True, kw_only=True)
class SessionHead(Entry, type="session", lifecycle=Lifecycle(retention=Retention.BY_AGE)):
    """One session of an app. It is erased with its thread, and its events go with it."""

    UNMASKED = ("app",)

    app: str
    id: str
    thread: str
    updated: float
    """By the framework's clock."""
    written: float
    events: int = 0
    verbatim: str = "{}"
    """The session's own state, as JSON."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": session_key(self.app, self.id), "thread": thread_key(self.thread), "at": self.written}


@dataclass(frozen=True, kw_only=True)
class SessionEvent(Entry, type="event", lifecycle=Lifecycle()):
    """One event of a session, in the framework's own form."""

    parent: str
    """The session's key."""
    thread: str
    position: int
    verbatim: str

    def index_columns(self) -> dict[str, Any]:
        return {"id": hashed(self.parent, self.position), "thread": thread_key(self.thread), "lookup": self.parent}


@dataclass(frozen=True, kw_only=True)
class AppState(Entry, type="state", lifecycle=Lifecycle(retention=Retention.BY_AGE)):
    """What an app keeps across sessions: for one user, or in a shared space for all of them."""

    UNMASKED = ("app",)

    app: str
    written: float
    verbatim: str
    """As JSON."""

    def index_columns(self) -> dict[str, Any]:
        return {"id": state_key(self.app), "at": self.written}


def session_key(app: str, id: str) -> str:
    """Returns the id of a session's row."""
    return hashed("session", app, id)


def state_key(app: str) -> str:
    """Returns the id of the row with an app's state."""
    return hashed("state", app)
