"""Commands for remembered facts."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from retentive.cli.app import Session, command
from retentive.cli.output import Result, in_project, table
from retentive.data.traces.accounts import describe
from retentive.errors import InvalidInputError
from retentive.types.limits import TEXT_CHARS
from retentive.types.text import clip
from retentive.types.times import as_moment, now


@command("remember")
def remember(
    session: Session,
    text: Annotated[str, Argument(help="What to remember.")],
    key: Annotated[str | None, Option(help="Replaces the memory that has this key.")] = None,
    title: Annotated[str | None, Option(help="It is searched along with the text.")] = None,
    kind: Annotated[str | None, Option(help="Such as entity, workflow or persona. Default: knowledge_base.")] = None,
    category: Annotated[str | None, Option(help="Such as preference, fact or decision. Default: note.")] = None,
    tag: Annotated[list[str] | None, Option(help="May be repeated.")] = None,
    expires: Annotated[str | None, Option(help="A date or time.")] = None,
    pinned: Annotated[bool, Option("--pinned", help="Show it in every context.")] = False,
) -> Result:
    """Store a fact."""
    given = {
        "key": key,
        "title": title,
        "kind": kind,
        "category": category,
        "tags": tag,
        "expires": expires,
        "pinned": pinned,
    }
    if expires and as_moment(expires, "--expires") <= now():
        raise InvalidInputError(f"--expires {expires} has passed, so nothing would be remembered. Give a later time.")
    with session.open(create=True) as memory:
        record = memory.remember(text, **{name: value for name, value in given.items() if value})  # type: ignore[arg-type]
    lines = [
        f"Remembered {record.id}"
        + (f" in {record.project}" if record.project else "")
        + (f", version {record.version}." if record.version > 1 else ".")
    ]
    lines += (f"Similar: {other.id} {clip(other.text, 100)}" for other in record.similar)
    return Result(record, "\n".join(lines))


@command("list")
def list_memories(
    session: Session,
    kind: Annotated[list[str] | None, Option(help="Only this kind. May be repeated.")] = None,
    tag: Annotated[list[str] | None, Option(help="Only with this tag. May be repeated.")] = None,
    limit: Annotated[int | None, Option(help="Only the newest so many.")] = None,
) -> Result:
    """List memories, newest first."""
    with session.look() as memory:
        records = memory.list(kind, limit, tags=tag, scope="all")
    rows = (
        (
            each.id,
            f"{each.at:%Y-%m-%d}",
            each.kind,
            clip(each.key or "", 24),
            in_project(clip(each.text, 200), each.project),
        )
        for each in records
    )
    return Result(records, table(("id", "date", "kind", "key", "text"), rows, "No memories."))


@command("show")
def show(session: Session, id: Annotated[str, Argument(help="Any id that a command printed, or a key.")]) -> Result:
    """Show a memory, message, summary or trace in full."""
    with session.look() as memory:
        if record := memory.get(id) or memory.get(key=id):
            *earlier, _ = memory.versions(record.id)
            details = ((name, getattr(record, name)) for name in _DETAILS)
            rows = [(name, ", ".join(value) if name == "tags" else value) for name, value in details if value]
            rows += [(f"version {old.version}", old.text) for old in earlier]
            return Result(record, table(("", ""), [*rows, ("text", record.text)]))
        if trace := memory.traces.get(id):
            return Result(trace, describe(trace))
        page = memory.read(id, max_tokens=TEXT_CHARS)
    hit = replace(page.item, text=page.text)
    about = f"{hit.name or hit.role or hit.kind}, {hit.at:%Y-%m-%d %H:%M}, thread {hit.thread}"
    return Result(hit, f"{about}\n{in_project(hit.text, hit.project)}")


@command("forget")
def forget(session: Session, id: Annotated[str, Argument(help="A memory's id or key, or a message's id.")]) -> Result:
    """Remove a memory with all its versions, or a message, from the disk too."""
    with session.look() as memory:
        record = memory.get(id) or memory.get(key=id)
        memory.forget(id := record.id if record else id)
        memory.maintain()
    return Result({"forgotten": id}, f"Forgot {id}.")


_DETAILS = (
    "id",
    "key",
    "title",
    "kind",
    "category",
    "tier",
    "scope",
    "project",
    "tags",
    "at",
    "expires",
    "pinned",
    "metadata",
)
