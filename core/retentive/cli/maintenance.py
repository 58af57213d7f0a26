"""Commands that look after a store."""

from dataclasses import asdict
from typing import Annotated

from typer import Abort, Argument, Option, confirm

from retentive.cli.app import Session, command
from retentive.cli.coding_agents import coding_agents
from retentive.cli.output import Result, counted, progress_bar, table, working
from retentive.command_line import note
from retentive.errors import InvalidInputError, StoreError


@command("erase")
def erase(
    session: Session,
    thread: Annotated[str | None, Option(help="Only this thread.")] = None,
    all_users: Annotated[bool, Option("--all-users", help="The whole --tenant, with its shared space.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
) -> Result:
    """Remove a tenant, a user or a thread for good, from the disk too."""
    from retentive.data.space import DEFAULT_USER

    names_a_part = session.user is not None or session.shared or thread is not None
    if all_users and (names_a_part or session.tenant is None):
        raise InvalidInputError(
            "--all-users erases a whole tenant. Give --tenant, and no --user, --thread or --shared."
        )
    if not (all_users or names_a_part):
        raise InvalidInputError(
            "Say what to erase with --user, --thread or --shared, or a whole --tenant with --all-users. "
            "The default user is 'default'."
        )
    whose = "the shared space" if session.shared else f"user {session.user or DEFAULT_USER!r}"
    if session.tenant is not None:
        whose = f"tenant {session.tenant!r}" if all_users else f"{whose} of tenant {session.tenant!r}"
    what = f"all of {whose}" if thread is None else f"thread {thread!r} of {whose}"
    with session.look() as memory:
        if not yes and not confirm(f"Erase {what}? This cannot be undone.", err=True):
            raise Abort
        with working("Erasing"):
            erased = memory.erase(all_users=all_users) if thread is None else memory.thread(thread).erase()
    if not (summary := counted(asdict(erased))):
        return Result(
            erased, f"Nothing was stored for {what}. See `retentive users` and `retentive threads`.", failed=True
        )
    return Result(erased, f"Erased {what}. {summary}.")


@command("move-into-tenant")
def move_into_tenant(session: Session) -> Result:
    """Move all that a --user has outside any tenant into a --tenant."""
    if session.user is None or session.tenant is None:
        raise InvalidInputError("Say who moves with --user, and where to with --tenant.")
    with session.open() as memory, working("Moving"):
        moved = memory.move_into_tenant()
    return Result({"moved": moved}, f"Moved {moved:,} items of user {session.user!r} into tenant {session.tenant!r}.")


@command("backup")
def backup(session: Session, folder: Annotated[str, Argument(help="A new folder.")]) -> Result:
    """Copy the whole store, even while it is in use. The copy opens as a store."""
    with session.look() as memory, working("Copying"):
        path = memory.backup(folder)
    return Result({"path": path}, f"Backed up to {path}.")


@command("doctor")
def doctor(session: Session) -> Result:
    """Check the whole store and any coding agents' hooks, and say what to do about any fault."""
    from retentive.maintenance.doctor import Finding
    from retentive.storage.locations import holds_a_store, locate

    with working("Trying the hooks"):
        findings, remarks = coding_agents("examine")()
    try:
        # The hooks may have been given a store of their own, and have just reported on that.
        if not findings or session.store or holds_a_store(locate(None)):
            with session.look() as memory, working("Checking"):
                findings = memory.doctor() + findings
    except StoreError as error:
        findings = [Finding("opening", (str(error),)), *findings]
    for remark in remarks:
        note(remark)
    rows = [(finding.check, problem) for finding in findings for problem in finding.problems or ["ok"]]
    data = [{**asdict(finding), "ok": finding.ok} for finding in findings]
    return Result(data, table(("check", "result"), rows), failed=not all(finding.ok for finding in findings))


@command("reindex")
def reindex(session: Session) -> Result:
    """Fill in missing vectors, or rebuild them all with another --embedder."""
    if session.embedder == "none":
        raise InvalidInputError("Reindexing needs an embedder. Name one with --embedder, or leave that out.")
    with progress_bar("Embedding") as progress, session.open(reindex=progress) as memory:
        embedder = memory.stats().embedder
    return Result({"embedder": embedder}, f"Every item now has a vector from {embedder}.")
