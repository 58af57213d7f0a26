"""Commands that move data in and out of a store."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from retentive.api.commands import note
from retentive.cli.app import Session, command
from retentive.cli.output import Result, counted, progress_bar, working
from retentive.errors import NotFoundError
from retentive.storage.locations import holds_a_store, locate
from retentive.transfer.files import read_text


@command("import")
def import_files(
    session: Session,
    files: Annotated[list[Path], Argument(help="Chat logs or text files, or one export.")],
    trust: Annotated[
        bool, Option("--trust", help="Also restore tool source and checkpoints, which can run code.")
    ] = False,
) -> Result:
    """Import OpenAI-style chat logs, text files or an export, all or nothing."""
    if not holds_a_store(locate(session.store)):  # a mistyped name must not create a store
        for file in map(Path.expanduser, files):
            if not file.is_fifo():  # a pipe can be read only once
                read_text(file)
    with session.open(create=True) as memory, progress_bar("Embedding") as progress:
        imported = memory.import_files(files, progress, trust=trust)
    if imported.untrusted:
        note(f"Left out {imported.untrusted} tool sources or threads of checkpoints, which need --trust.")
    counts = {
        "new messages": imported.messages,
        "entries restored": imported.restored,
        "already stored": imported.already_stored,
        "threads": imported.threads,
        "traces": imported.traces,
        "documents": imported.documents,
    }
    return Result(imported, f"Imported. {counted(counts) or 'Nothing was new'}.")


@command("export")
def export(session: Session, file: Annotated[Path, Argument(help="The JSON Lines file to write.")]) -> Result:
    """Export one --user, or else the whole store."""
    with session.look() as memory, working("Exporting"):
        if session.user is not None and session.user not in memory.users():
            raise NotFoundError(f"User {session.user!r} was not found. See `retentive users`.")
        exported = memory.export(file, all_users=session.user is None and not session.shared)
    counts = {"users": exported.users, "entries": sum(exported.entries.values())}
    return Result(exported, f"Exported to {exported.path}. {counted(counts) or 'It is empty'}.")
