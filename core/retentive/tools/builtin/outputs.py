"""The shapes of what the memory tools return."""

from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12


class SearchResult(TypedDict):
    id: str
    snippet: str
    date: str
    type: str
    score: NotRequired[float]
    project: NotRequired[str]


class Found(TypedDict):
    results: list[SearchResult]


class Listed(TypedDict):
    results: list[SearchResult]
    next_offset: int | None


class Told(TypedDict):
    id: str
    text: str
    date: str
    source: str
    in_profile: NotRequired[bool]
    withdrawn_by: NotRequired[list[str]]


class AllTold(TypedDict):
    statements: list[Told]
    next_offset: int | None


class Matched(TypedDict):
    status: str
    count: int
    results: NotRequired[list[SearchResult]]
    confirm: NotRequired[str]


class TextPage(TypedDict):
    id: str
    type: str
    length: int
    next_offset: int | None
    text: str
    about: NotRequired[dict[str, Any]]


class Gathered(TypedDict):
    items: int
    context: str


class Task(TypedDict):
    id: str
    task: str
    result: str
    score: float


class Tasks(TypedDict):
    tasks: list[Task]


class Counts(TypedDict):
    kinds: dict[str, int]
    threads: int
    entity_types: dict[str, int]
    disk_bytes: int
    health: str


class Reliability(TypedDict):
    tools: dict[str, dict[str, Any]]
    lessons: list[str]


class Done(TypedDict):
    status: str
    id: NotRequired[str]
    project: NotRequired[str]
    repeats: NotRequired[list[str]]
    similar: NotRequired[list[SearchResult]]
    hint: NotRequired[str]


class ToolList(TypedDict):
    tools: list[str]
    more: NotRequired[int]
    hint: NotRequired[str]
