"""ADK's long-term memory, as a user's memory in a Retentive store."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from google.adk.events import Event
from google.adk.memory import BaseMemoryService
from google.adk.memory.base_memory_service import SearchMemoryResponse
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions import Session
from google.genai import types

from retentive import Hit, InvalidInputError, Memory
from retentive.adapters import AppMemories, as_memory, in_thread, jsonable, recalled_hits, run_user
from retentive.formats import gemini
from retentive_integrations.google_adk.events import (
    APP,
    AUTHOR,
    ONLY_CALLS,
    Reader,
    ThreadNamer,
    by_thread,
    is_incognito,
    rewinds,
    session_thread,
)

_NO_SESSION = "(no session)"
_MOST_CANDIDATES = 1000
_KINDS = ("conversational", "knowledge_base", "entity", "skills", "file", "persona")
"""Not summaries and traces, which do not say which app they were made in, nor tools and their raw results."""


class RetentiveMemoryService(BaseMemoryService):
    """A memory service that searches by words and meaning.

    An app finds what it stored for the user, and what other frameworks did, but not what another ADK app stored.
    """

    def __init__(
        self, memory: Memory, *, k: int = 50, thread: ThreadNamer = session_thread, incognito: bool = False
    ) -> None:
        """Sets up the service. A search returns up to `k` memories. `thread` names a session's thread."""
        if type(k) is not int or k < 1:
            raise InvalidInputError(f"k is how many memories a search returns, so it is 1 or more, not {k!r}.")
        self._memory, self._k, self._name_thread = as_memory(memory).bind(incognito=incognito), k, thread
        self._incognito = incognito

    async def add_session_to_memory(self, session: Session) -> None:
        """Stores those of the session's messages that are not stored yet."""
        await in_thread(self._add, session.app_name, session.user_id, session.id, list(session.events), {}, whole=True)

    async def add_events_to_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        events: Sequence[Event],
        session_id: str | None = None,
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        """Adds the events' messages to the session's, with `custom_metadata` as their metadata."""
        await in_thread(self._add, app_name, user_id, session_id or _NO_SESSION, events, custom_metadata or {})

    async def add_memory(
        self,
        *,
        app_name: str,
        user_id: str,
        memories: Sequence[MemoryEntry],
        custom_metadata: Mapping[str, object] | None = None,
    ) -> None:
        """Remembers the text of each entry. One with the id of an earlier entry, or of a result, takes its place."""
        stored = AppMemories(self._of(user_id), app_name, APP)
        texts = [
            "\n".join(each.text for each in gemini.read({"parts": entry.content.parts or []})) for entry in memories
        ]
        if not all(map(str.strip, texts)):
            raise InvalidInputError("A memory needs some text, and one has none. Nothing was stored.")
        for entry, text in zip(memories, texts, strict=True):
            metadata = {**(custom_metadata or {}), **entry.custom_metadata, AUTHOR: entry.author}
            await in_thread(stored.add, text, entry.id, entry.timestamp, jsonable(metadata))

    async def search_memory(self, *, app_name: str, user_id: str, query: str) -> SearchMemoryResponse:
        """Returns the messages and memories that bear on the query, the best first."""
        hits = await in_thread(self._search, self._of(user_id), app_name, query) if query.strip() else []
        return SearchMemoryResponse(memories=list(map(_entry, hits)))

    async def delete_memory(self, *, app_name: str, user_id: str, memory_id: str | None = None) -> None:
        """Forgets the app's message or memory with this id. An unknown id, or another app's, raises `NotFoundError`."""
        if not memory_id:
            raise InvalidInputError("Give a memory_id from a search. To erase a user, use memory.bind(user=…).erase().")
        await in_thread(AppMemories(self._of(user_id), app_name, APP).forget, memory_id)

    def _of(self, user: str) -> Memory:
        return self._memory.bind(user=run_user(user))

    def _add(
        self,
        app: str,
        user: str,
        session: str,
        events: Sequence[Event],
        metadata: Mapping[str, object],
        *,
        whole: bool = False,
    ) -> None:
        events = [event for event in events if not (self._incognito or is_incognito(event))]
        for name, messages in by_thread(events, Reader(app), self._name_thread(app, session)).items():
            thread = self._of(user).thread(name)
            store = thread.sync if whole and rewinds(events) else thread.add
            store([replace(each, metadata=jsonable(metadata) | each.metadata) for each in messages])

    def _search(self, memory: Memory, app: str, query: str) -> list[Hit]:
        count, stored = self._k, AppMemories(memory, app, APP)
        while True:
            hits = recalled_hits(memory, query, count, _KINDS)
            own = [seen for hit in hits if ONLY_CALLS not in hit.metadata and (seen := stored.visible(hit))]
            if len(own) >= self._k or len(hits) < count or count >= _MOST_CANDIDATES:
                return own[: self._k]
            count = min(4 * count, _MOST_CANDIDATES)


def _entry(hit: Hit) -> MemoryEntry:
    return MemoryEntry(
        id=hit.id,
        content=types.Content(role="model" if hit.role == "assistant" else "user", parts=[types.Part(text=hit.text)]),
        author=hit.metadata.get(AUTHOR) or hit.name or hit.role,
        timestamp=hit.at.isoformat(),
        custom_metadata={key: value for key, value in hit.metadata.items() if key not in (APP, AUTHOR)},
    )
