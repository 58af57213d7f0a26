"""Commands that ask the memory something."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from retentive.api.commands import note
from retentive.cli.app import Session, command
from retentive.cli.output import Result, in_project, table
from retentive.context.recall.builder import PROFILE_TOKENS
from retentive.types.text import clip

Query = Annotated[str, Argument(help="What to look for, in plain words.")]


@command("search")
def search(
    session: Session,
    query: Query,
    k: Annotated[int, Option("-k", "--k", "--limit", help="How many hits.")] = 5,
    kind: Annotated[list[str] | None, Option(help="Only this kind. May be repeated.")] = None,
    tag: Annotated[list[str] | None, Option(help="Only with this tag. May be repeated.")] = None,
    thread: Annotated[str | None, Option(help="Only in this thread.")] = None,
    scope: Annotated[str, Option(help="all or global.")] = "all",
    since: Annotated[str | None, Option(help="Only from this date or time on.")] = None,
    until: Annotated[str | None, Option(help="Only up to this date or time.")] = None,
) -> Result:
    """Search messages and memories."""
    with session.open() as memory:
        hits = memory.search(query, k, kind=kind, tags=tag, thread=thread, scope=scope, since=since, until=until)
    rows = (
        (
            f"{hit.score:.2f}",
            hit.ref,
            f"{hit.at:%Y-%m-%d}",
            clip(hit.name or hit.role or hit.kind, 24),
            in_project(hit.text, hit.project),
        )
        for hit in hits
    )
    return Result(hits, table(("score", "id", "date", "from", "text"), rows))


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
def profile(session: Session, max_tokens: Annotated[int, Option(help="The budget.")] = PROFILE_TOKENS) -> Result:
    """Show what an agent is told of the user, whatever they ask."""
    with session.open() as memory:
        found = memory.profile(max_tokens)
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
