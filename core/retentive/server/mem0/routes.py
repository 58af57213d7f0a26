"""mem0's requests and replies. Options that steer its model are accepted, and have no effect."""

import ast
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal
from uuid import uuid4

from fastapi import APIRouter, Query, Request
from pydantic import Field

from retentive import Hit, InvalidInputError, Message, Record
from retentive.server.access import Caller, CurrentCaller
from retentive.server.mem0.filters import ANY, ENTITIES, as_test, users_named
from retentive.server.mem0.memories import DEFAULT_USER, Mem0Memory, Mem0View, split_id
from retentive.server.messages import read_messages
from retentive.server.schemas import MOST_ITEMS, Body, IdempotencyKey, Json, Messages, ResponseBody, Text

router = APIRouter(tags=["mem0"])

_MOST_USERS = 100
_FURTHEST = 5000
"""How far down the ranking a search looks for memories that pass its filters."""


class Mem0Selection(Body, extra="ignore", coerce_numbers_to_str=True):
    """Whose memories are meant. mem0's clients give the ids in `filters`, or beside it."""

    user_id: str | None = None
    agent_id: str | None = None
    app_id: str | None = None
    run_id: str | None = None
    filters: Json | None = None

    def conditions(self) -> Json:
        """Returns all that narrows the selection as one filter."""
        ids = {name: getattr(self, name) for name in ENTITIES if getattr(self, name) is not None}
        return {"AND": [ids, self.filters or {}]}

    def views(self, caller: Caller) -> list[Mem0View]:
        """Returns the memories to look in. If no user is named, that is the key's own or else the default user's."""
        as_test(conditions := self.conditions())
        users = users_named(conditions) or [caller.user or DEFAULT_USER]
        if ANY in users:
            users = [caller.user] if caller.user else caller.memory().users()
        if len(users) > _MOST_USERS:
            raise InvalidInputError(f"The filters cover {len(users):,} users; the limit is {_MOST_USERS}. Name fewer.")
        return [Mem0View(caller.memory(user)) for user in users]


class Mem0Add(Mem0Selection):
    """Messages to remember."""

    messages: str | Messages
    metadata: Json | None = None
    infer: bool = True
    """False saves each message as a fact."""
    timestamp: datetime | None = None
    expiration_date: str | None = None
    """Only with `infer` false."""


class Mem0Listing(Mem0Selection):
    """Which memories to list."""

    metadata: Json | None = None
    categories: list[str] | None = None
    start_date: str | None = None
    end_date: str | None = None

    def conditions(self) -> Json:
        dates = {name: day for name, day in (("gte", self.start_date), ("lte", self.end_date)) if day}
        more = {"metadata": self.metadata, "categories": self.categories, "created_at": dates}
        return {"AND": [super().conditions(), {name: value for name, value in more.items() if value}]}


class Mem0Search(Mem0Listing):
    """A query."""

    query: Text
    top_k: Annotated[int, Field(ge=1, le=MOST_ITEMS)] = 10
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.1


class Mem0Update(Body, extra="ignore"):
    """What is to change in a memory."""

    text: Text | None = None
    metadata: Json | None = None
    timestamp: datetime | None = None
    expiration_date: str | None = None


class Mem0Ping(ResponseBody):
    """The Python client cannot be made without the ids."""

    status: str = "ok"
    org_id: str = "retentive"
    project_id: str = "retentive"
    user_email: str = "retentive"


class Mem0Added(Mem0Memory):
    """A memory that was added."""

    event: Literal["ADD"] = "ADD"


class Mem0Addition(ResponseBody):
    """What was added. It is final, so there is no event to poll."""

    status: Literal["SUCCEEDED"] = "SUCCEEDED"
    event_id: str
    results: list[Mem0Added]


class Mem0Results(ResponseBody):
    """What a search found, best first."""

    results: list[Mem0Memory]


class Mem0Page(Mem0Results):
    """A page of memories, newest first."""

    count: int
    next: str | None
    previous: str | None


class Mem0Change(ResponseBody):
    """One version of a memory."""

    id: str
    memory_id: str
    user_id: str
    event: Literal["ADD", "UPDATE"]
    old_memory: str | None
    new_memory: str
    metadata: Json
    created_at: datetime
    updated_at: datetime


class Mem0Message(ResponseBody):
    """What was done."""

    message: str


@router.get("/v1/ping/")
async def mem0_ping() -> Mem0Ping:
    """Checks the key."""
    return Mem0Ping()


@router.post("/v3/memories/add/")
def mem0_add(body: Mem0Add, caller: CurrentCaller, idempotency_key: IdempotencyKey = None) -> Mem0Addition:
    """Stores the messages as a thread, and returns the statements that the user made in them."""
    ids = {name: value for name in ENTITIES if (value := getattr(body, name) or (body.filters or {}).get(name))}
    if (body.filters or {}).keys() - set(ENTITIES) or not all(isinstance(value, str) for value in ids.values()):
        raise InvalidInputError(f"To add, name the memory's owner with plain values of: {', '.join(ENTITIES)}.")
    view = Mem0View(caller.memory(ids.pop("user_id", caller.user or DEFAULT_USER)))
    event, metadata = body.seed(idempotency_key) or uuid4().hex, (body.metadata or {}) | ids
    messages = read_messages(body.messages, "user", seed=event)
    if not body.infer:
        texts = [message.text for message in messages if message.role != "system" and message.text.strip()]
        facts = view.save(texts, ids, {"metadata": metadata, "at": body.timestamp, "expires": body.expiration_date})
        added = list(map(view.present, facts))
    elif body.expiration_date:
        raise InvalidInputError("A conversation does not expire. Add `infer: false` to save facts that do.")
    else:
        view.memory.thread(thread := f"mem0-{event}").add(_tagged(each, metadata, body.timestamp) for each in messages)
        added = view.said_in(thread)
    return Mem0Addition(event_id=event, results=[Mem0Added(**dict(each)) for each in added])


@router.post("/v3/memories/search/")
def mem0_search(body: Mem0Search, caller: CurrentCaller) -> Mem0Results:
    """Searches the user's statements, messages and facts."""
    admits, found = as_test(body.conditions()), list[Mem0Memory]()
    for view in body.views(caller):
        for reach in (2 * body.top_k, _FURTHEST):
            ranked = [each for each in view.search(body.query, reach) if (each.score or 0) >= body.threshold]
            passing = [each for each in ranked if admits(dict(each))]
            if len(passing) >= min(body.top_k, len(ranked)):
                break
        found += passing
    return Mem0Results(results=sorted(found, key=lambda each: -(each.score or 0))[: body.top_k])


@router.post("/v3/memories/")
def mem0_get_all(
    request: Request,
    body: Mem0Listing,
    caller: CurrentCaller,
    page: Annotated[int, Query(ge=1)] = 1,
    page_size: Annotated[int, Query(ge=1, le=MOST_ITEMS)] = 100,
) -> Mem0Page:
    """Lists the user's facts, and the statements that they have not taken back."""
    admits = as_test(body.conditions())
    every = [each for view in body.views(caller) for each in view.all() if admits(dict(each))]
    every.sort(key=lambda each: each.created_at, reverse=True)

    def link(number: int) -> str | None:
        exists = number > 0 and (number - 1) * page_size < len(every)
        return str(request.url.include_query_params(page=number, page_size=page_size)) if exists else None

    results = every[(page - 1) * page_size : page * page_size]
    return Mem0Page(count=len(every), next=link(page + 1), previous=link(page - 1), results=results)


@router.delete("/v1/memories/")
def mem0_delete_all(
    request: Request,
    caller: CurrentCaller,
    user_id: str | None = None,
    agent_id: str | None = None,
    app_id: str | None = None,
    run_id: str | None = None,
    filters: Annotated[str | None, Query(max_length=10_000)] = None,
) -> Mem0Message:
    """Erases a user. With any other filter, it forgets the messages and facts that pass."""
    # A filter that was ignored would delete more than was meant.
    if unknown := request.query_params.keys() - {*ENTITIES, "filters", "org_id", "project_id"}:
        raise InvalidInputError(f"Memories cannot be deleted by {min(unknown)!r:.80}. Use: {', '.join(ENTITIES)}.")
    chosen = Mem0Selection(user_id=user_id, agent_id=agent_id, app_id=app_id, run_id=run_id, filters=_parsed(filters))
    given = chosen.model_dump(exclude_none=True, exclude={"filters"}).keys() | (chosen.filters or {}).keys()
    if not _names_an_owner(chosen.conditions()):
        raise InvalidInputError(f"Say what to delete with one of: {', '.join(ENTITIES)}.")
    admits = as_test(chosen.conditions())
    # A run or an agent may be any user's, and a deletion that missed it would still say that it had succeeded.
    everyone = not (caller.user or users_named(chosen.conditions()))
    for view in (
        [Mem0View(caller.memory(user)) for user in caller.memory().users()] if everyone else chosen.views(caller)
    ):
        if given == {"user_id"} and admits({"user_id": view.memory.user}):
            view.memory.erase()
        elif items := [each for each in view.stored() if admits(dict(view.present(each)))]:
            view.memory.forget(items)
    return Mem0Message(message="Memories deleted successfully!")


@router.get("/v1/memories/{id}/")
def mem0_get(id: str, caller: CurrentCaller) -> Mem0Memory:
    """Returns one memory."""
    view, item = _located(id, caller)
    return view.present(view.find(item))


@router.put("/v1/memories/{id}/")
def mem0_update(id: str, body: Mem0Update, caller: CurrentCaller) -> Mem0Memory:
    """Stores a new version of a memory, under the same id."""
    view, item = _located(id, caller)
    details: Json = {
        name: value for name, value in (("metadata", body.metadata), ("at", body.timestamp)) if value is not None
    }
    details |= {"expires": body.expiration_date} if "expiration_date" in body.model_fields_set else {}
    if body.text is None and not details:
        raise InvalidInputError("Say what is to change: text, metadata, timestamp or expiration_date.")
    return view.present(view.update(item, body.text, details))


@router.delete("/v1/memories/{id}/")
def mem0_delete(id: str, caller: CurrentCaller) -> Mem0Message:
    """Forgets a memory, with every copy of it."""
    view, item = _located(id, caller)
    view.delete(item)
    return Mem0Message(message="Memory deleted successfully!")


@router.get("/v1/memories/{id}/history/")
def mem0_history(id: str, caller: CurrentCaller) -> list[Mem0Change]:
    """Lists a memory's versions, oldest first."""
    view, item = _located(id, caller)
    found = view.find(item)
    versions: list[Hit | Record] = [*view.memory.versions(found.id)] if isinstance(found, Record) else [found]
    shown = list(map(view.present, versions))
    return [
        Mem0Change(
            id=f"{id}-{number}",
            memory_id=id,
            user_id=each.user_id,
            event="UPDATE" if number else "ADD",
            old_memory=shown[number - 1].memory if number else None,
            new_memory=each.memory,
            metadata=each.metadata,
            created_at=shown[0].created_at,
            updated_at=each.updated_at,
        )
        for number, each in enumerate(shown)
    ]


def _located(id: str, caller: Caller) -> tuple[Mem0View, str]:
    user, item = split_id(id)
    return Mem0View(caller.memory(user)), item


def _names_an_owner(conditions: object) -> bool:
    """Tells whether filters mention any id. An empty AND admits every memory, and is surely a mistake."""
    if isinstance(conditions, list):
        return any(map(_names_an_owner, conditions))
    return isinstance(conditions, dict) and any(
        key in ENTITIES or _names_an_owner(conditions[key]) for key in conditions
    )


def _tagged(message: Message, metadata: Json, at: datetime | None) -> Message:
    return replace(message, metadata=message.metadata | metadata, at=message.at or at)


def _parsed(filters: str | None) -> Json | None:
    """Reads filters from a URL, where the Python client writes them as a Python dict."""
    try:
        parsed = None if filters is None else ast.literal_eval(filters)
        return Mem0Selection(filters=parsed).filters
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        raise InvalidInputError('`filters` is an object such as {"user_id": "ada"}.') from None
