"""Asking the memory: context, search, the profile, and anything by its id."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from retentive import Context, Hit, Page
from retentive.server.access import UserMemory
from retentive.server.messages import DEFAULTS
from retentive.server.schemas import (
    MOST_ITEMS,
    MOST_OFFSET,
    MOST_TOKENS,
    Body,
    Paged,
    Paging,
    SearchFilters,
    Tokens,
    When,
)

router = APIRouter(tags=["recall"])


class ContextRequest(Body):
    """A request to recall for."""

    query: str
    thread: str | None = None
    """Include this thread's latest turns."""
    max_tokens: Tokens = 4000
    profile_tokens: Tokens = DEFAULTS.profile_tokens
    include_reasoning: bool = True
    now: When | None = None
    """What a time in the query, such as "last Tuesday", is counted from."""


class Search(SearchFilters):
    """A query, its filters, and the page of hits to return."""

    query: str
    limit: Annotated[int, Field(ge=1, le=MOST_ITEMS)] = 10
    offset: Annotated[int, Field(ge=0, le=MOST_OFFSET)] = 0


@router.post("/context")
def get_context(body: ContextRequest, memory: UserMemory) -> Context:
    """Returns what a model should know to answer a request, with the score of what was kept and dropped."""
    return memory.context(**dict(body))


@router.post("/search")
def search(body: Search, memory: UserMemory) -> Paged[Hit]:
    """Searches messages and memories, best first."""
    page = Paging(body.limit, body.offset)
    return page.read(lambda limit, offset: memory.search(body.query, limit, offset=offset, **body.filters()))


@router.post("/matching")
def find_matching(body: Search, memory: UserMemory) -> Paged[Hit]:
    """Lists everything on a subject, to look over and then forget."""
    return Paging(body.limit, body.offset).of(memory.matching(body.query, **body.filters()))


@router.get("/profile")
def get_profile(
    memory: UserMemory, max_tokens: Annotated[int, Query(ge=1, le=MOST_TOKENS)] = DEFAULTS.profile_tokens
) -> Context:
    """Returns what bears on almost any request: who the user is, their health, and how they want to be answered."""
    return memory.profile(max_tokens)


@router.get("/items/{id}")
def read_item(
    id: str,
    memory: UserMemory,
    offset: Annotated[int, Query(ge=0, le=MOST_OFFSET, description="In characters.")] = 0,
    max_tokens: Annotated[int, Query(ge=1, le=MOST_TOKENS)] = 4000,
) -> Page:
    """Returns a page of the text of a message, a memory, a summary or a trace."""
    return memory.read(id, offset, max_tokens=max_tokens)
