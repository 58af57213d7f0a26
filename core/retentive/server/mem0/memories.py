"""What stands for mem0's distilled facts: the user's statements and messages, quoted, and facts that were saved."""

import base64
from dataclasses import replace
from datetime import datetime
from typing import Any

from retentive import Hit, InvalidInputError, Memory, NotFoundError, Record
from retentive.adapters import derived_id
from retentive.server.mem0.filters import ENTITIES
from retentive.server.schemas import MOST_TOKENS, Json, ResponseBody

DEFAULT_USER = "default"
_IN_METADATA = ENTITIES[1:]
"""The ids that are kept in an item's metadata, where importing mem0's export puts them too."""
_FACT_KINDS = ("knowledge_base", "entity", "workflow", "persona")
_KEY_PREFIX = "mem0:"


class Mem0Memory(ResponseBody):
    """A memory, in mem0's form."""

    id: str
    memory: str
    user_id: str
    agent_id: str | None = None
    app_id: str | None = None
    run_id: str | None = None
    metadata: Json
    categories: list[str]
    created_at: datetime
    updated_at: datetime
    score: float | None = None


def split_id(id: str) -> tuple[str, str]:
    """Returns the user and the item that one of these routes' ids names. The routes themselves name no user."""
    item, _, encoded = id.partition("-")
    try:
        user = base64.urlsafe_b64decode(encoded + "==").decode()
    except ValueError:
        user = ""
    if not (user.strip() and item.isalnum()):
        raise NotFoundError(f"Memory {id!r:.80} was not found. Use an id that these routes returned.")
    return user, item


class Mem0View:
    """One user's memory, as mem0's clients see it."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory

    def present(self, item: Hit | Record, score: float | None = None) -> Mem0Memory:
        """Puts a statement, a message or a fact in mem0's form."""
        own_id = (item.statement or item.ref) if isinstance(item, Hit) else _first_id(item)
        user = self.memory.user or DEFAULT_USER
        ids: dict[str, Any] = {name: str(item.metadata[name]) for name in _IN_METADATA if name in item.metadata}
        return Mem0Memory(
            id=f"{own_id}-{base64.urlsafe_b64encode(user.encode()).decode().rstrip('=')}",
            memory=item.text,
            user_id=user,
            metadata={key: value for key, value in item.metadata.items() if key not in _IN_METADATA},
            categories=list(item.tags),
            created_at=item.at,
            updated_at=item.at,
            score=score,
            **ids,
        )

    def said_in(self, thread: str) -> list[Mem0Memory]:
        """Lists the statements of a thread, oldest first."""
        return [self.present(hit) for hit in reversed(self.memory.statements(thread=thread)) if hit.role]

    def all(self) -> list[Mem0Memory]:
        """Lists the facts, and the statements that still stand."""
        told = (hit for hit in self.memory.statements() if hit.role and not hit.withdrawn_by)
        return [*map(self.present, told), *map(self.present, self.memory.list())]

    def stored(self) -> list[Record]:
        """Lists every fact and message."""
        return self.memory.list([*_FACT_KINDS, "conversational"])

    def search(self, query: str, count: int) -> list[Mem0Memory]:
        """Returns the `count` closest of each: statements that still stand, facts, and the user's other messages."""
        told = [hit for hit in self.memory.statements(about=query) if hit.role]
        found = [self.present(hit, hit.score) for hit in [hit for hit in told if not hit.withdrawn_by][:count]]
        by_message: dict[str, list[Hit]] = {}
        for hit in told:
            by_message.setdefault(hit.ref, []).append(hit)
        for hit in self.memory.search(query, count, role="user"):
            if _says_more(hit, by_message.get(hit.ref, [])):
                found.append(self.present(hit, hit.score))
        for hit in self.memory.search(query, count, kind=_FACT_KINDS):
            if fact := self.memory.get(hit.ref):
                found.append(self.present(fact, hit.score))
        return found

    def find(self, id: str) -> Hit | Record:
        """Returns the fact, the statement or the message with this id, or raises `NotFoundError`."""
        if record := self.memory.get(id) or self.memory.get(key=_key_of(id)):
            return record
        if told := next((hit for hit in self.memory.statements() if hit.statement == id), None):
            return told
        page = self.memory.read(id, max_tokens=MOST_TOKENS)
        return replace(page.item, text=page.text)

    def update(self, id: str, text: str | None, details: Json) -> Record:
        """Stores a new version. A changed quotation is no longer one, so it becomes a fact under the same id."""
        item = self.find(id)
        if "metadata" in details:
            details["metadata"] |= {name: item.metadata[name] for name in _IN_METADATA if name in item.metadata}
        if isinstance(item, Record):
            return self.memory.update(item.id, text, **details)
        fact = self.memory.remember(item.text, key=_key_of(id), at=item.at, metadata=item.metadata)
        try:
            updated = self.memory.update(fact.id, text, **details)
        except InvalidInputError:
            self.memory.forget(fact.id)
            raise
        self.memory.forget(item.statement or item.ref)
        return updated

    def save(self, texts: list[str], ids: Json, details: Json) -> list[Record]:
        """Saves facts. The same text for another agent, app or run is another fact."""
        if not ids:
            return self.memory.remember_many(texts, **details)
        return [self.memory.remember(text, key=derived_id(sorted(ids.items()), text), **details) for text in texts]

    def delete(self, id: str) -> None:
        item = self.find(id)
        self.memory.forget(item.id if isinstance(item, Record) else item.statement or item.ref)


def _says_more(message: Hit, said: list[Hit]) -> bool:
    """Tells whether a message holds more than these statements of it, and none that has been taken back."""
    beyond = message.text
    for hit in said:
        beyond = beyond.replace(hit.text, "")
    return bool(beyond.strip()) and not any(hit.withdrawn_by for hit in said)


def _key_of(id: str) -> str:
    return _KEY_PREFIX + id


def _first_id(record: Record) -> str:
    """Returns the id under which a client knows a fact, which is that of the quotation it was made from, if any."""
    quoted = (record.key or "").removeprefix(_KEY_PREFIX)
    return quoted if quoted != record.key and quoted.isalnum() else record.id
