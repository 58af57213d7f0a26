"""Commands that move data in and out of a store."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from retentive.cli.app import Session, command
from retentive.cli.output import Result, progress_bar


@command("import")
def import_files(session: Session, files: Annotated[list[Path], Argument(help="Chat logs or text files.")]) -> Result:
    """Import OpenAI-style chat logs and text files, all or nothing."""
    with session.open(create=True) as memory, progress_bar("Embedding") as progress:
        imported = memory.import_files(files, progress)
    counts = {
        "new messages": imported.messages,
        "already stored": imported.already_stored,
        "threads": imported.threads,
        "traces": imported.traces,
        "documents": imported.documents,
    }
    return Result(imported, "Imported. " + ", ".join(f"{what}: {count:,}" for what, count in counts.items()) + ".")


@command("reindex")
def reindex(session: Session) -> Result:
    """Fill in missing vectors, or rebuild them all with another --embedder."""
    with progress_bar("Embedding") as progress, session.open(reindex=progress) as memory:
        embedder = memory.stats().embedder
    return Result({"embedder": embedder}, f"Every item now has a vector from {embedder}.")
