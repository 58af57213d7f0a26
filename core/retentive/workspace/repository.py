"""Telling which project a folder belongs to, and shortening the paths within one."""

import re
from contextlib import suppress
from pathlib import Path

_CLAUDE_WORKTREE = r"[/\\]\.claude[/\\]worktrees[/\\][^/\\\s]+"


def project_of(folder: str) -> str:
    """Returns the path of the repository that a folder is in, or else of the folder itself.

    Every worktree gives its main checkout, and a submodule is a repository of its own. It reads git's files, since git
    itself may be missing, and refuses a repository of another owner.
    """
    start = Path(re.sub(rf"{_CLAUDE_WORKTREE}.*", "", folder))  # such a worktree is often gone by now
    if not start.is_absolute():  # as in a log from another system
        return str(start)
    with suppress(OSError, ValueError, RuntimeError):
        start = start.resolve()
        for each in (start, *start.parents):
            # A home folder that is kept in git is not what its owner is working on.
            if (each / ".git").exists() and (each == start or each != Path.home().resolve()):
                return str(_main_checkout(each))
    return str(start)


def relative_to(project: str, text: str) -> str:
    """Drops the project's folder, or that of any worktree of it, from the paths in a text."""
    in_codex_worktree = rf"/[^\s`'\"]*/\.codex/worktrees/[^/\s]+/{re.escape(Path(project).name)}"
    return re.sub(
        rf"(?<![\w./-])(?:{re.escape(project)}(?:{_CLAUDE_WORKTREE})?|{in_codex_worktree})[/\\](?=\S)", "", text
    )


def _main_checkout(checkout: Path) -> Path:
    """Follows a worktree's `.git` file to the folder that all worktrees share, as gitrepository-layout(5) describes."""
    if not (link := checkout / ".git").is_file():
        return checkout
    own = checkout / link.read_text("utf-8").removeprefix("gitdir:").strip()
    if not (own / "commondir").is_file():
        return checkout
    common = (own / (own / "commondir").read_text("utf-8").strip()).resolve()
    return common.parent if common.name == ".git" else common
