"""What the routes share in their requests. Responses are the library's own types, as `--json` prints them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from fastapi import Depends, Header, Query
from pydantic import BaseModel, Field, model_validator

from retentive import ToolCall
from retentive.adapters import derived_id

T = TypeVar("T")
Json = dict[str, Any]

PAGE_ITEMS, MOST_ITEMS, MOST_OFFSET, MOST_TOKENS = 50, 1000, 10**9, 10**7

Text = Annotated[str, Field(min_length=1)]
Tokens = Annotated[int, Field(ge=0, le=MOST_TOKENS)]
When = Annotated[str, Field(description='A date, a time, or words such as "3 days ago".', examples=["2026-05-01"])]
Scope = Literal["auto", "all", "global", "session", "agent", "project"]
Messages = Annotated[
    list[Json],
    Field(
        description="Messages, or a provider's whole reply.",
        examples=[[{"role": "user", "content": "I am allergic to peanuts."}]],
    ),
]
IdempotencyKey = Annotated[
    str | None,
    Header(max_length=255, description="Any unique text. A request that is sent again with it is stored only once."),
]


class Body(BaseModel, extra="forbid", use_attribute_docstrings=True):
    """A request's body. An unknown field is refused, since it is likelier misspelt than meant to be ignored."""

    @model_validator(mode="before")
    @classmethod
    def _well_formed(cls, given: object) -> object:
        """Replaces half of an emoji, which JavaScript leaves when it cuts a string, and NaN, which JSON lacks."""
        if not isinstance(given, dict):
            return given
        try:
            text = json.dumps(given, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            return json.loads(text, parse_constant=str)
        except RecursionError:
            raise ValueError("It is nested too deeply") from None

    def seed(self, idempotency_key: str | None) -> str | None:
        """Returns what is the same only for a retry: a key that comes again with another body is a new write."""
        return idempotency_key and derived_id(idempotency_key, self.model_dump(mode="json"))


class ResponseBody(BaseModel, use_attribute_docstrings=True):
    """A response that the library has no type for."""


class Paged(ResponseBody, Generic[T]):
    """One page of a list."""

    items: list[T]
    next_offset: int | None
    """The `offset` of the next page, or null on the last."""


@dataclass(frozen=True, slots=True)
class Paging:
    """The part of a list that a request asks for."""

    limit: int
    offset: int

    def read(self, fetch: Callable[[int, int], Sequence[T]]) -> Paged[T]:
        """Returns the page that `fetch` gives for a limit and an offset. One item more shows if others follow."""
        items = fetch(self.limit + 1, self.offset)
        next_offset = self.offset + self.limit if len(items) > self.limit else None
        return Paged(items=list(items[: self.limit]), next_offset=next_offset)

    def of(self, items: Sequence[T]) -> Paged[T]:
        """Returns the page of a whole list."""
        return self.read(lambda limit, offset: items[offset : offset + limit])


async def _paging(
    limit: Annotated[int, Query(ge=1, le=MOST_ITEMS)] = PAGE_ITEMS,
    offset: Annotated[int, Query(ge=0, le=MOST_OFFSET)] = 0,
) -> Paging:
    return Paging(limit, offset)


CurrentPage = Annotated[Paging, Depends(_paging)]


class SearchFilters(Body):
    """What narrows a search. An item must be of any of the kinds and roles given, and have every tag."""

    kind: list[str] | None = None
    role: list[str] | None = None
    category: list[str] | None = None
    tier: list[str] | None = None
    tags: list[str] | None = None
    metadata: Json | None = None
    thread: str | None = None
    scope: Scope = "auto"
    since: When | None = None
    until: When | None = None

    def filters(self) -> Json:
        """Returns the filters as the library's keyword arguments."""
        return {name: getattr(self, name) for name in SearchFilters.model_fields}


async def _filters_in_query(
    kind: Annotated[list[str] | None, Query()] = None,
    role: Annotated[list[str] | None, Query()] = None,
    category: Annotated[list[str] | None, Query()] = None,
    tier: Annotated[list[str] | None, Query()] = None,
    tags: Annotated[list[str] | None, Query()] = None,
    thread: str | None = None,
    scope: Scope = "auto",
    since: When | None = None,
    until: When | None = None,
) -> Json:
    labels = {"kind": kind, "role": role, "category": category, "tier": tier, "tags": tags}
    return {**labels, "thread": thread, "scope": scope, "since": since, "until": until}


QueryFilters = Annotated[Json, Depends(_filters_in_query)]


class CallOutcome(Body):
    """A tool call, and how it went."""

    name: Text
    args: Json = Field(default_factory=dict)
    result: Any = None
    status: Literal["success", "error", "pending", "denied"] | None = None
    """Without it, the result decides."""
    duration: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """In seconds."""
    id: str | None = None
    """The call's id in the model's reply."""

    def as_call(self) -> ToolCall:
        return ToolCall(**dict(self))
