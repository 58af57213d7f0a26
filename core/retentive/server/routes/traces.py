"""What agents did, and what they learned."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from retentive import Lesson, NotFoundError, ToolStats, Trace
from retentive.server.access import UserMemory
from retentive.server.schemas import MOST_ITEMS, Body, CallOutcome, CurrentPage, IdempotencyKey, Json, Paged, Text, When

router = APIRouter(tags=["traces"])


class Grade(Body):
    """Whether a run achieved its task."""

    success: bool | None
    outcome: str | None = None


class NewTrace(Body):
    """A finished run."""

    task: Text
    tool_calls: list[CallOutcome] = Field(default_factory=list)
    outcome: str | None = None
    success: bool | None = None
    thread: str | None = None
    at: When | None = None
    metadata: Json | None = None


class SimilarTasks(Body):
    """A task, for which to find the runs of like ones."""

    task: str
    k: Annotated[int, Field(ge=1, le=MOST_ITEMS)] = 3
    success: bool | None = None
    """Only those graded so."""


@router.get("/traces")
def list_traces(
    memory: UserMemory,
    page: CurrentPage,
    thread: str | None = None,
    results: Annotated[bool, Query(description="If false, calls' results and steps' observations are null.")] = True,
) -> Paged[Trace]:
    """Lists traces, newest first."""

    def fetch(limit: int, offset: int) -> list[Trace]:
        return [
            each if results else _without_results(each) for each in memory.traces.list(thread, offset + limit)[offset:]
        ]

    return page.read(fetch)


@router.post("/traces")
def record_trace(body: NewTrace, memory: UserMemory, idempotency_key: IdempotencyKey = None) -> Trace:
    """Stores a run that did not go through /turns."""
    given = {**dict(body), "tool_calls": [call.as_call() for call in body.tool_calls]}
    return memory.traces.record(**given, idempotency_key=body.seed(idempotency_key))


@router.post("/traces/similar")
def find_similar_traces(body: SimilarTasks, memory: UserMemory) -> list[Trace]:
    """Finds the `k` traces whose task is most like this one."""
    return memory.traces.similar(body.task, body.k, success=body.success)


@router.get("/traces/{id}")
def get_trace(id: str, memory: UserMemory) -> Trace:
    """Returns a trace with its steps."""
    if (trace := memory.traces.get(id)) is None:
        raise NotFoundError(f"Trace {id!r} was not found. It may be another user's, or have been erased.")
    return trace


@router.patch("/traces/{id}")
def grade_trace(id: str, body: Grade, memory: UserMemory) -> Trace:
    """Records whether a run achieved its task."""
    return memory.traces.grade(id, body.success, body.outcome)


@router.get("/lessons")
def list_lessons(memory: UserMemory, page: CurrentPage, tool: str | None = None) -> Paged[Lesson]:
    """Lists failures by tool and cause with what got past them, the most frequent first."""
    return page.of(memory.traces.lessons(tool))


@router.get("/tool-stats")
def get_tool_stats(memory: UserMemory) -> dict[str, ToolStats]:
    """Returns how each tool that has been called has fared, the most used first."""
    return memory.traces.tool_stats()


def _without_results(trace: Trace) -> Trace:
    steps = (
        replace(step, observation=None, tool_calls=tuple(replace(call, result=None) for call in step.tool_calls))
        for step in trace.steps
    )
    return replace(trace, steps=tuple(steps))
