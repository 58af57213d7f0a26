"""Memories and statements: saving, listing, correcting and forgetting them."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from retentive import Hit, InvalidInputError, NotFoundError, Record
from retentive.server.access import UserMemory
from retentive.server.schemas import MOST_ITEMS, Body, CurrentPage, Json, Paged, QueryFilters, Text, When

router = APIRouter()


class MemoryDetails(Body):
    """What describes a memory, besides its text."""

    title: str | None = None
    key: str | None = None
    """Saving under a key that exists makes a new version of that memory."""
    kind: str | None = None
    category: str | None = None
    tier: str | None = None
    scope: str | None = None
    tags: list[str] | None = None
    metadata: Json | None = None
    at: When | None = None
    discovered: When | None = None
    expires: When | None = None
    pinned: bool | None = None
    name: str | None = None
    entity_type: str | None = None
    source: str | None = None


class NewMemory(MemoryDetails):
    """A fact to remember."""

    text: Text
    thread: str | None = None
    """The thread of a working memory, or of one in the session scope."""


class Correction(MemoryDetails):
    """What is to change. Null clears an optional detail."""

    text: Text | None = None


class StatementChoice(Body):
    """What is to become of a statement. Give one of the two."""

    pinned: bool | None = None
    """Whether it is in the profile, ahead of all others."""
    disowned: bool | None = None
    """Whether it is not about the user."""


class Forgetting(Body):
    """What to forget: all of it, or none if an id is unknown."""

    ids: Annotated[list[Text], Field(min_length=1, max_length=MOST_ITEMS)]
    """Of memories, messages or statements."""
    repeats: bool = False
    """Also forget the replies that repeat them."""


@router.get("/statements", tags=["statements"])
def list_statements(
    memory: UserMemory,
    page: CurrentPage,
    filters: QueryFilters,
    disowned: bool = False,
    about: Annotated[str | None, Query(description="Put those closest to this text first.")] = None,
) -> Paged[Hit]:
    """Lists all that the user has told of themselves, newest first, or else what they have `disowned`."""
    return page.read(
        lambda limit, offset: memory.statements(limit, offset=offset, disowned=disowned, about=about, **filters)
    )


@router.patch("/statements/{id}", tags=["statements"], status_code=204)
def choose_for_statement(id: str, body: StatementChoice, memory: UserMemory) -> None:
    """Pins a statement or says that it is not about the user, or takes either back."""
    if body.pinned is not None and body.disowned is None:
        memory.pin(id, body.pinned)
    elif body.disowned is not None and body.pinned is None:
        memory.disown(id, body.disowned)
    else:
        raise InvalidInputError("Give either `pinned` or `disowned`. To correct the text, PATCH /api/v1/memories/{id}.")


@router.post("/memories", tags=["memories"])
def remember(body: NewMemory, memory: UserMemory) -> Record:
    """Stores a fact. The same text or key again is the same memory, so a retry is safe."""
    return memory.bind(thread=body.thread).remember(**body.model_dump(exclude_unset=True, exclude={"thread"}))


@router.get("/memories", tags=["memories"])
def list_memories(memory: UserMemory, page: CurrentPage, filters: QueryFilters) -> Paged[Record]:
    """Lists memories, newest first. A `role`, or the kind "conversational", lists messages."""
    return page.read(lambda limit, offset: memory.list(limit=limit, offset=offset, **filters))


@router.get("/memories/{id}", tags=["memories"])
def get_memory(id: str, memory: UserMemory) -> Record:
    """Returns the memory with this id, or else with this key."""
    if (record := memory.get(id) or memory.get(key=id)) is None:
        raise NotFoundError(f"Memory {id!r} was not found. It may have expired or been forgotten.")
    return record


@router.patch("/memories/{id}", tags=["memories"])
def correct(id: str, body: Correction, memory: UserMemory) -> Record:
    """Stores a new version of a memory or a message. Given a statement's id, the text replaces that sentence alone."""
    return memory.update(id, **body.model_dump(exclude_unset=True))


@router.delete("/memories/{id}", tags=["memories"], status_code=204)
def forget_one(id: str, memory: UserMemory, repeats: bool = False) -> None:
    """Forgets a memory, a message or a statement with every copy of it, and with `repeats` what repeats it."""
    memory.forget(id, repeats=repeats)


@router.get("/memories/{id}/versions", tags=["memories"])
def list_versions(id: str, memory: UserMemory, page: CurrentPage) -> Paged[Record]:
    """Lists a memory's versions, oldest first."""
    return page.of(memory.versions(id))


@router.get("/memories/{id}/repeats", tags=["memories"])
def list_repeats(id: str, memory: UserMemory, page: CurrentPage) -> Paged[Hit]:
    """Lists the replies that repeat a memory, a message or a statement, and what a model saved from it."""
    return page.of(memory.repeats(id))


@router.post("/forget", tags=["memories"], status_code=204)
def forget_many(body: Forgetting, memory: UserMemory) -> None:
    """Forgets several memories, messages or statements at once."""
    memory.forget(body.ids, repeats=body.repeats)
