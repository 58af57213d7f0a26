"""Commands for remembered facts."""

import sys
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option, confirm

from retentive.cli.app import Session, command
from retentive.cli.filters import InThread, Kinds, Metadata, Offset, Roles, Since, Tags, Until, as_metadata
from retentive.cli.output import Result, in_project, table
from retentive.cli.search import hit_table
from retentive.errors import InvalidInputError
from retentive.types.text import clip

StatementId = Annotated[str, Argument(help="An id from `retentive statements`.")]
Undo = Annotated[bool, Option("--undo", help="Take that back.")]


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
    from retentive.api.opening import time_zone
    from retentive.types.times import as_moment, now

    given = {
        "key": key,
        "title": title,
        "kind": kind,
        "category": category,
        "tags": tag,
        "expires": expires,
        "pinned": pinned,
    }
    if expires and as_moment(expires, "--expires", time_zone(session.timezone)) <= now():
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
    kind: Kinds = None,
    tag: Tags = None,
    role: Roles = None,
    metadata: Metadata = None,
    thread: InThread = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int | None, Option(help="Only the newest so many.")] = None,
    offset: Offset = 0,
) -> Result:
    """List memories, newest first, or with --role or --kind conversational, messages."""
    from retentive.data.searching import Filters

    filters = Filters(
        tags=tag, role=role, metadata=as_metadata(metadata), thread=thread, since=since, until=until, scope="all"
    )
    with session.look() as memory:
        records = memory.list(kind, limit, offset=offset, **filters)
    rows = (
        (
            each.id,
            f"{session.local(each.at):%Y-%m-%d}",
            each.kind,
            clip(each.key or each.name or "", 24),
            in_project(clip(each.text, 200), each.project),
        )
        for each in records
    )
    return Result(records, table(("id", "date", "kind", "key", "text"), rows, "No memories."))


@command("statements")
def statements(
    session: Session,
    limit: Annotated[int | None, Option(help="Only the newest so many.")] = None,
    offset: Offset = 0,
    disowned: Annotated[bool, Option("--disowned", help="List those that are not about the user.")] = False,
) -> Result:
    """List all that the user has told of themselves, newest first."""
    with session.open() as memory:
        hits = memory.statements(limit, offset=offset, disowned=disowned, scope="all")
    rows = (
        (
            hit.statement,
            f"{session.local(hit.at):%Y-%m-%d}",
            hit.ref,
            "pinned" if hit.pinned else "yes" * hit.in_profile,
            " ".join(hit.withdrawn_by),
            in_project(hit.text, hit.project),
        )
        for hit in hits
    )
    return Result(hits, table(("id", "date", "source", "profile", "withdrawn by", "text"), rows, "No statements."))


@command("pin")
def pin(session: Session, id: StatementId, undo: Undo = False) -> Result:
    """Put a statement in the profile."""
    with session.open() as memory:
        memory.pin(id, not undo)
    return Result({"statement": id, "pinned": not undo}, f"{'Unpinned' if undo else 'Pinned'} {id}.")


@command("disown")
def disown(session: Session, id: StatementId, undo: Undo = False) -> Result:
    """Say that a statement is not about the user."""
    with session.open() as memory:
        memory.disown(id, not undo)
    return Result({"statement": id, "disowned": not undo}, f"{id} is {'' if undo else 'not '}about the user.")


@command("show")
def show(session: Session, id: Annotated[str, Argument(help="Any id that a command printed, or a key.")]) -> Result:
    """Show a memory, message, summary or trace in full."""
    from retentive.data.traces.accounts import describe
    from retentive.types.limits import TEXT_CHARS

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
    about = f"{hit.name or hit.role or hit.kind}, {session.local(hit.at):%Y-%m-%d %H:%M}, thread {hit.thread}"
    return Result(hit, f"{about}\n{in_project(hit.text, hit.project)}")


@command("update")
def update(
    session: Session,
    id: Annotated[str, Argument(help="A memory's id or key, or a message's or a statement's id.")],
    text: Annotated[str, Argument(help="The whole new text.")],
) -> Result:
    """Correct a memory, a message or one statement."""
    with session.open() as memory:
        record = memory.get(id) or memory.get(key=id)
        updated = memory.update(record.id if record else id, text)
    return Result(updated, f"Updated {updated.id}.")


@command("forget")
def forget(
    session: Session,
    id: Annotated[str, Argument(help="A memory's id or key, or any other id. With --matching, a subject.")],
    matching: Annotated[bool, Option("--matching", help="Forget all on this subject, after showing it.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="With --matching, do not ask.")] = False,
    repeats: Annotated[bool, Option("--repeats", help="Also forget the replies that repeat it.")] = False,
) -> Result:
    """Remove a memory with all its versions, a message, a statement or all on a subject, from the disk too."""
    if matching:
        return _forget_matching(session, id, yes=yes)
    with session.look() as memory:
        record = memory.get(id) or memory.get(key=id)
        id = record.id if record else id
        others = [hit.ref for hit in memory.repeats(id)]
        memory.forget(id, repeats=repeats)
        memory.maintain()
    if not others:
        return Result({"forgotten": id}, f"Forgot {id}.")
    rest = "and what repeated it:" if repeats else "but not what repeats it, which can be forgotten by these ids:"
    return Result({"forgotten": id, "repeats": others}, f"Forgot {id}, {rest} {' '.join(others)}")


def _forget_matching(session: Session, query: str, *, yes: bool) -> Result:
    with session.open() as memory:
        if not (hits := memory.matching(query)):
            return Result({"matching": [], "forgotten": []}, "Nothing matches.")
        if not session.json:
            Result(hits, hit_table(session, (replace(hit, text=clip(hit.text, 200)) for hit in hits))).print(
                as_json=False
            )
        if not yes and (session.json or not sys.stdin.isatty() or not confirm(f"Forget these {len(hits)}?")):
            return Result({"matching": hits, "forgotten": []}, "Nothing was forgotten. Add --yes to forget these.")
        memory.forget(hits)
        memory.maintain()
    return Result({"matching": hits, "forgotten": [hit.ref for hit in hits]}, f"Forgot {len(hits)}.")


_DETAILS = (
    "id",
    "key",
    "title",
    "kind",
    "category",
    "tier",
    "scope",
    "project",
    "thread",
    "source",
    "tags",
    "at",
    "expires",
    "pinned",
    "metadata",
)
