"""Commands that ask the memory something."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from retentive.cli.app import Session, command
from retentive.cli.filters import InThread, Kinds, Metadata, Offset, Roles, Since, Tags, Until, as_metadata
from retentive.cli.output import Result, in_project, table
from retentive.command_line import note
from retentive.errors import NotFoundError
from retentive.types.text import clip

if TYPE_CHECKING:
    from rich.table import Table

    from retentive.types import Hit

Query = Annotated[str, Argument(help="What to look for, in plain words.")]


@command("search")
def search(
    session: Session,
    query: Query,
    k: Annotated[int, Option("-k", "--k", "--limit", help="How many hits.")] = 5,
    kind: Kinds = None,
    tag: Tags = None,
    role: Roles = None,
    metadata: Metadata = None,
    thread: InThread = None,
    scope: Annotated[str, Option(help="all or global.")] = "all",
    since: Since = None,
    until: Until = None,
    offset: Offset = 0,
) -> Result:
    """Search messages and memories."""
    from retentive.data.searching import Filters

    filters = Filters(
        tags=tag, role=role, metadata=as_metadata(metadata), thread=thread, since=since, until=until, scope=scope
    )
    with session.open() as memory:
        hits = memory.search(query, k, kind=kind, offset=offset, **filters)
    return Result(hits, hit_table(session, hits))


def hit_table(session: Session, hits: Iterable["Hit"]) -> "Table | str":
    """Lays hits out for the terminal."""
    rows = (
        (
            f"{hit.score:.2f}",
            hit.ref,
            f"{session.local(hit.at):%Y-%m-%d}",
            clip(hit.place, 48) if hit.kind == "file" and hit.place else clip(hit.name or hit.role or hit.kind, 24),
            in_project(hit.text, hit.project),
        )
        for hit in hits
    )
    return table(("score", "id", "date", "from", "text"), rows)


@command("recalled")
def recalled(session: Session, thread: Annotated[str, Argument(help="A thread's id, or a trace's.")]) -> Result:
    """Show what agents were given in a thread's past runs, and why."""
    from retentive.data.traces.recording.recorder import task_of

    with session.look() as memory:
        trace = memory.traces.get(thread)
        if (thread := trace.thread or "" if trace else thread) not in memory.threads():
            raise NotFoundError(f"Thread {thread!r} was not found. Check --user, or see `retentive threads`.")
        recalls = [
            each for each in memory.thread(thread).recalled() if not trace or task_of(each.request) == trace.task
        ]
    rows: list[tuple[object, ...]] = []
    for recall in recalls:
        rows.append((recall.request.id, "request", "", "", clip(recall.request.text, 200)))
        for hit in recall.context.items:
            rows.append((hit.ref, hit.reason, f"{hit.score:.2f}", clip(hit.thread or hit.source or "", 32), hit.text))
        for hit in recall.context.dropped:
            rows.append((hit.ref, f"left out: {hit.reason}", f"{hit.score:.2f}", clip(hit.thread or "", 32), hit.text))
    return Result(recalls, table(("id", "why", "score", "from", "text"), rows, "Nothing was recalled."))


@command("context")
def context(
    session: Session,
    query: Query,
    max_tokens: Annotated[int, Option(help="The budget.")] = 4000,
    thread: Annotated[str | None, Option(help="Include this thread's latest turns.")] = None,
) -> Result:
    """Show what an agent would be given for a request."""
    with session.open() as memory:
        found = memory.context(query, thread, max_tokens)
    if not session.json:
        note(f"{found.tokens} of {max_tokens} tokens; {len(found.items)} items kept, {len(found.dropped)} dropped.")
    return Result(found, found.text or "Nothing to recall.")


@command("profile")
def profile(
    session: Session,
    max_tokens: Annotated[int | None, Option(help="The budget. Default: that of Memory.profile().")] = None,
) -> Result:
    """Show what an agent is told of the user, whatever they ask."""
    with session.open() as memory:
        found = memory.profile() if max_tokens is None else memory.profile(max_tokens)
    return Result(found, found.text or "Nothing stands about this user yet.")


@command("stats")
def stats(session: Session) -> Result:
    """Count what is stored, and check the store's health."""
    with session.open() as memory:
        found = memory.stats()
    rows = {
        "store": memory.path,
        "messages": found.messages,
        "threads": found.threads,
        "memories": found.memories,
        "traces": found.traces,
        "by kind": ", ".join(f"{kind} {count}" for kind, count in found.kinds.items() if count),
        "entities": ", ".join(f"{type} {count}" for type, count in found.entity_types.items()),
        "on disk": f"{found.disk_bytes / 1e6:.1f} MB",
        "embedder": found.embedder,
        "health": found.health,
    }
    shown = [row for row in rows.items() if row[1] not in ("", None)]
    return Result({**asdict(found), "health": found.health}, table(("", ""), shown))
