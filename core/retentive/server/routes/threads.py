"""Conversations. A thread's id may hold a slash."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from retentive import Erased, Message, Summary, ThreadOverview, TranscriptEntry
from retentive.server.access import UserMemory
from retentive.server.messages import InFormat, Window, WindowOptions, read_messages
from retentive.server.schemas import MOST_OFFSET, Body, CurrentPage, IdempotencyKey, Messages, Paged, ResponseBody

router = APIRouter(tags=["threads"])


class NewMessages(InFormat):
    """Messages to append, all or none."""

    messages: Messages


class Folding(Body):
    """How much of a thread to leave unfolded."""

    keep_last: Annotated[int, Field(ge=0, le=MOST_OFFSET)] = 4


class ThreadWindow(ResponseBody):
    """A thread within a budget."""

    messages: Window


@router.get("/threads")
def list_threads(memory: UserMemory, page: CurrentPage) -> Paged[ThreadOverview]:
    """Lists threads, the last written first."""
    names = page.of(memory.threads())
    return Paged(items=memory.overviews(names.items), next_offset=names.next_offset)


@router.get("/threads/{thread:path}/overview")
def get_thread(thread: str, memory: UserMemory) -> ThreadOverview:
    """Returns a thread's length, opening and last time."""
    return memory.thread(thread).overview()


@router.get("/threads/{thread:path}/messages")
def list_messages(
    thread: str,
    memory: UserMemory,
    page: CurrentPage,
    around: Annotated[str | None, Query(description="Centre the page on this message, in place of `offset`.")] = None,
) -> Paged[TranscriptEntry]:
    """Lists a thread's messages, oldest first, each with what was recalled for it and the summary that folds it."""
    entries = memory.thread(thread).transcript(page.limit + 1, offset=page.offset, around=around)
    return Paged(items=entries[: page.limit], next_offset=entries[-1].position if len(entries) > page.limit else None)


@router.post("/threads/{thread:path}/messages")
def add_messages(
    thread: str, body: NewMessages, memory: UserMemory, idempotency_key: IdempotencyKey = None
) -> list[Message]:
    """Appends messages outside any turn, and returns them as stored."""
    return memory.thread(thread).add(read_messages(body.messages, "user", body.format, body.seed(idempotency_key)))


@router.get("/threads/{thread:path}/summaries")
def list_summaries(thread: str, memory: UserMemory, page: CurrentPage) -> Paged[Summary]:
    """Lists the summaries that a thread's older messages have been folded into, oldest first."""
    return page.of(memory.thread(thread).summaries())


@router.post("/threads/{thread:path}/window")
def get_window(thread: str, body: WindowOptions, memory: UserMemory) -> ThreadWindow:
    """Returns a thread within a budget, folding older turns into a summary if it must."""
    return ThreadWindow(messages=body.written(memory.thread(thread).window(body.max_tokens)))


@router.post("/threads/{thread:path}/compact")
def compact_thread(thread: str, body: Folding, memory: UserMemory) -> Summary | None:
    """Folds all but the last messages now. It returns null when there is nothing to fold."""
    return memory.thread(thread).compact(body.keep_last)


@router.post("/threads/{thread:path}/close")
def close_thread(thread: str, memory: UserMemory) -> Summary | None:
    """Ends a thread's working memories, and files a summary of it. A write reopens it."""
    return memory.thread(thread).close()


@router.delete("/threads/{thread:path}")
def erase_thread(thread: str, memory: UserMemory) -> Erased:
    """Erases a thread from the disk, with its summaries, its traces and the memories tied to it."""
    return memory.thread(thread).erase()
