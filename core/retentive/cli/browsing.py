"""Commands that show users, conversations, traces and tools."""

from dataclasses import astuple
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from retentive.cli.app import Session, command
from retentive.cli.output import Result, table
from retentive.command_line import note
from retentive.errors import InvalidInputError, NotFoundError
from retentive.types.text import clip

if TYPE_CHECKING:
    from retentive.types import Message

Limit = Annotated[int | None, Option(min=0, help="Only the newest so many.")]


@command("users")
def users(session: Session) -> Result:
    """List the users of a --tenant, or else those who have none."""
    with session.look() as memory:
        names = memory.users()
    return Result(names, table(("user",), zip(names), "No users."))


@command("tenants")
def tenants(session: Session) -> Result:
    """List the tenants that have data in the store."""
    with session.look() as memory:
        names = memory.tenants()
    return Result(names, table(("tenant",), zip(names), "No tenants."))


@command("threads")
def threads(session: Session, limit: Limit = None) -> Result:
    """List threads, the last written first."""
    with session.look() as memory:
        found = memory.overviews(memory.threads()[:limit])
    return Result(found, table(("thread", "messages", "last", "opening", "title"), map(astuple, found), "No threads."))


@command("history")
def history(session: Session, thread: Annotated[str, Argument(help="The thread's id.")], limit: Limit = None) -> Result:
    """Show a thread's messages, oldest first."""
    with session.look() as memory:
        if thread not in memory.threads():
            raise NotFoundError(f"Thread {thread!r} was not found. Check --user, or see `retentive threads`.")
        summaries = memory.thread(thread).summaries()
        if summaries and not session.json:
            note("Summaries: " + ", ".join(f"{each.id} ({each.message_count} messages)" for each in summaries))
        return _transcript(session, memory.thread(thread).history(limit))


@command("expand")
def expand(session: Session, id: Annotated[str, Argument(help="The summary's id.")]) -> Result:
    """Show the original messages behind a summary."""
    with session.look() as memory:
        return _transcript(session, memory.expand(id))


@command("traces")
def traces(
    session: Session,
    task: Annotated[str | None, Argument(help="Show the traces of tasks like this one.")] = None,
    thread: Annotated[str | None, Option(help="Only in this thread.")] = None,
    lessons: Annotated[bool, Option("--lessons", help="Show recurring failures, and what fixed them.")] = False,
    limit: Annotated[int, Option(min=1, help="How many.")] = 20,
) -> Result:
    """List what agents did, newest first."""
    from retentive.data.traces.accounts import verdict

    if sum(map(bool, (task, thread, lessons))) > 1:
        raise InvalidInputError("A task, --thread and --lessons do not go together. Give one of them.")
    with session.open() if task else session.look() as memory:
        if lessons:
            learned = memory.traces.lessons()[:limit]
            return Result(learned, table(("times", "lesson"), ((each.count, each) for each in learned), "No failures."))
        found = memory.traces.similar(task, limit) if task else memory.traces.list(thread, limit)
    rows = (
        (each.id, session.local(each.at), verdict(each), len(each.tool_calls), clip(each.task, 100)) for each in found
    )
    return Result(found, table(("id", "time", "outcome", "calls", "task"), rows, "No traces."))


@command("tools")
def tools(
    session: Session, query: Annotated[str | None, Argument(help="Search the toolbox for this.")] = None
) -> Result:
    """List the toolbox, and how every tool that has been called has fared."""
    with session.open() if query else session.look() as memory:
        stats = memory.traces.tool_stats()
        kept = {tool.name: tool for tool in (memory.toolbox.search(query) if query else memory.toolbox.list())}
    found, rows = [], []
    for name in kept if query else {**stats, **kept}:
        used, about = stats.get(name), kept[name].description if name in kept else None
        found.append({"name": name, "description": about, "stats": used})
        mean = f"{used.mean_duration:.2f} s" if used and used.mean_duration is not None else None
        rows.append((name, used.calls if used else 0, used.failures if used else 0, mean, clip(about or "", 100)))
    return Result(found, table(("tool", "calls", "failures", "mean time", "description"), rows, "No tools."))


def _transcript(session: Session, messages: list["Message"]) -> Result:
    from retentive.data.threads.entries import text_with_calls

    rows = (
        (each.at and session.local(each.at), clip(each.name or each.role, 24), text_with_calls(each))
        for each in messages
    )
    return Result(messages, table(("time", "from", "text"), rows, "No messages."))
