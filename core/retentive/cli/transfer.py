"""Commands that move data in and out of a store."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from retentive.cli.app import Session, command
from retentive.cli.output import Result, counted, progress_bar, working
from retentive.command_line import note
from retentive.errors import NotFoundError
from retentive.types.text import printable

if TYPE_CHECKING:
    from retentive.transfer.importing import Imported

_KINDS_SHOWN, _REASONS_SHOWN = 20, 5


@command("import")
def import_files(
    session: Session,
    files: Annotated[list[Path], Argument(help="Exports, logs and documents, as files, folders or zips.")],
    trust: Annotated[
        bool, Option("--trust", help="Also restore tool source and checkpoints, which can run code.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would be imported, and store nothing.")] = False,
) -> Result:
    """Import conversations, memories and documents. The format of each file is recognised."""
    from retentive.storage.locations import holds_a_store, locate

    is_new = not holds_a_store(locate(session.store))
    # A mistyped name must not create a store. A pipe can be read only once, and a large file is checked soon enough.
    if is_new and (dry_run or not any(map(_is_pipe_or_large, files))):
        with (
            TemporaryDirectory() as scratch,
            replace(session, store=scratch).open(create=True, embedder=False) as memory,
        ):
            rehearsal = memory.import_files(files, trust=trust, dry_run=True)
        if dry_run:
            return Result(rehearsal, _report(rehearsal, dry_run=True))
    opened = session.look() if dry_run else session.open(create=True)
    with opened as memory, progress_bar("Importing") as progress:
        try:
            imported = memory.import_files(files, progress, trust=trust, dry_run=dry_run)
        except KeyboardInterrupt:
            note("Stopped. Whole conversations that were stored stay; run the same command to go on.")
            raise
    return Result(imported, _report(imported, dry_run=dry_run))


def _is_pipe_or_large(file: Path) -> bool:
    from retentive.transfer.importing import BYTES_PER_COMMIT

    file = file.expanduser()
    return file.is_fifo() or (file.is_file() and file.stat().st_size > BYTES_PER_COMMIT)


def _report(imported: "Imported", *, dry_run: bool) -> str:
    counts = {
        "new messages": imported.messages,
        "new memories": imported.memories,
        "entries restored": imported.restored,
        "already stored": imported.already_stored,
        "threads": imported.threads,
        "traces": imported.traces,
        "documents": imported.documents,
    }
    if imported.untrusted:
        note(f"Left out {imported.untrusted} tool sources or threads of checkpoints, which need --trust.")
    lines = [
        f"{'Dry run: nothing was stored' if dry_run else 'Imported'}. {counted(counts) or 'Nothing was new'}.",
        f"Files read: {', '.join(f'{count} {name}' for name, count in imported.formats.items())}.",
        *([f"Users: {', '.join(imported.users):.500}."] if imported.users else ()),
        *_left_out(imported),
    ]
    return "\n".join(map(printable, lines))


def _left_out(imported: "Imported") -> Iterator[str]:
    """Yields a line for each kind. Damage comes first, and a kind that has reasons shows a few."""
    from retentive.transfer.report import UNREADABLE, UNREADABLE_FILES

    damage = (UNREADABLE, UNREADABLE_FILES)
    kinds = sorted(imported.left_out, key=lambda kind: (kind not in damage, -imported.left_out[kind]))
    for kind in kinds[:_KINDS_SHOWN]:
        yield f"Left out: {imported.left_out[kind]} {kind}."
        reasons = imported.reasons.get(kind, [])
        yield from (f"  {reason}" for reason in reasons[:_REASONS_SHOWN])
        if len(reasons) > _REASONS_SHOWN:
            yield "  See --json for more."
    if len(kinds) > _KINDS_SHOWN:
        yield f"Left out: {len(kinds) - _KINDS_SHOWN} more kinds. See --json."


@command("export")
def export(session: Session, file: Annotated[Path, Argument(help="The JSON Lines file to write.")]) -> Result:
    """Export one --user, one --tenant, or else the whole store."""
    with session.look() as memory, working("Exporting"):
        if session.tenant is not None and not memory.tenants():
            raise NotFoundError(f"Tenant {session.tenant!r} was not found. See `retentive tenants`.")
        if session.user is not None and session.user not in memory.users():
            raise NotFoundError(f"User {session.user!r} was not found. See `retentive users`.")
        exported = memory.export(file, all_users=session.user is None and not session.shared)
    counts = {"users": exported.users, "entries": sum(exported.entries.values())}
    return Result(exported, f"Exported to {exported.path}. {counted(counts) or 'It is empty'}.")
