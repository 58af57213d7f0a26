"""Commands that give a coding agent a memory."""

import sys
from typing import Annotated, Any

from typer import Argument, Option, confirm

from retentive.cli.app import app
from retentive.cli.output import progress_bar, working
from retentive.command_line import Embedder, Store, User
from retentive.types.text import printable

AgentName = Annotated[str, Argument(metavar="AGENT", help="claude-code or codex.")]
Folders = list[str] | None


def coding_agents(name: str) -> Any:
    """Returns a function of the coding agents' integration, which the core may not import."""
    from importlib.metadata import entry_points

    return entry_points(group="retentive.coding_agents")[name].load()


@app.command("install")
def install(
    agent: AgentName,
    import_logs: Annotated[
        bool | None, Option("--import-logs/--no-import-logs", help="Import its past sessions. Default: ask.")
    ] = None,
    exclude: Annotated[Folders, Option(metavar="DIR", help="Store and recall nothing here. May be repeated.")] = None,
    include: Annotated[Folders, Option(metavar="DIR", help="Take back an --exclude. May be repeated.")] = None,
    store: Store = None,
    user: User = None,
    embedder: Embedder = None,
) -> None:
    """Give Claude Code or Codex a memory, through its hooks. It is safe to repeat."""
    installing = coding_agents("installing")
    with working("Loading the models"):
        said = installing.install(
            agent, store=store, user=user, embedder=embedder, exclude=exclude or (), include=include or ()
        )
    _print(said)
    if import_logs is False or not (logs := installing.past_logs(agent)):
        return
    if import_logs or (sys.stdin.isatty() and confirm(f"Import its {len(logs):,} past logs now?", default=True)):
        with progress_bar("Importing") as progress:
            said = installing.import_logs(logs, progress)
        _print(said)
    else:
        _print([f"To import its {len(logs):,} past logs, run: retentive install {agent} --import-logs"])


@app.command("uninstall")
def uninstall(agent: AgentName) -> None:
    """Take Retentive's hooks out of Claude Code's or Codex's settings. What is remembered stays."""
    _print(coding_agents("installing").uninstall(agent))


def _print(lines: list[str]) -> None:
    print(*map(printable, lines), sep="\n")
