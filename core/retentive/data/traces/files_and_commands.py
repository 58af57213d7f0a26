"""What a coding agent's run tells of its workspace: the commands that worked there, and the files that it changed."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from retentive.data.traces.entries import TraceCall
from retentive.types import ToolCall
from retentive.workspace.arguments import command_of
from retentive.workspace.calls import files_changed, files_read, only_looks, runs_checks
from retentive.workspace.commands import installs, is_incidental, parts_of, sets_up
from retentive.workspace.shell import Words

_LONGEST_COMMAND = 140
_ENTERS = re.compile(r"\bcd +(?![/~$\"'.-])([\w./@-]+) *(?:&&|;)")
_SCRATCH = re.compile(r"/tmp/|.*\.(?:bak|orig|new|tmp|log|patch|diff)$")


def is_in_workspace(call: ToolCall) -> bool:
    """Tells whether a call runs a command or changes a file."""
    return command_of(call) is not None or bool(files_changed(call))


def shows_workspace(call: ToolCall) -> bool:
    """Tells whether a call's result is a passing state of a workspace: a program's output, or a file's text."""
    return is_in_workspace(call) or runs_checks(call) or bool(files_read(call))


def changed_files(calls: Sequence[TraceCall]) -> list[str]:
    """Lists the files that a run changed and left in place, the latest first."""
    files = dict.fromkeys(path for entry in reversed(calls) if entry.worked for path in files_changed(entry.call))
    removed = _removed(calls)
    return [path for path in files if not _SCRATCH.match(path) and removed.isdisjoint(PurePosixPath(path).parts)]


def working_commands(calls: Sequence[TraceCall], *, plainest: bool = False) -> list[str]:
    """Lists the commands that worked and may be of use again: one of each kind, checks and setting up first.

    It is the latest of its kind, or for a check the `plainest`, which is the least particular to one task.
    """
    scratch = _removed(calls)
    found: dict[Words, tuple[int, str]] = {}
    for entry in reversed(calls):
        if not entry.worked or only_looks(entry.call):
            continue
        enters = _ENTERS.search(entry.call.arguments[:200])
        for part in parts_of(entry.call):
            text = " ".join(("cd", enters[1], "&&", *part) if enters else part)
            if _is_reusable(part, text) and scratch.isdisjoint(PurePosixPath(word).name for word in text.split()):
                rank = 0 if runs_checks(ToolCall("shell", {"command": text})) else 1 if sets_up(part) else 2
                if len(text) < len(found.setdefault(kind := _kind(part), (rank, text))[1]) and plainest and rank == 0:
                    found[kind] = rank, text
    return [text for _, text in sorted(found.values(), key=lambda each: each[0])]


def _is_reusable(part: Words, text: str) -> bool:
    inline = not {"-c", "-e", "-"}.isdisjoint(part[1:2]) or "<<" in text or "\n" in text
    control = part[0] in ("git", "[", "[[", "test", "read") or "$" in text
    asks = part[0] in ("date", "env", "open", "code") or not {"--version", "--help", "list", "show"}.isdisjoint(part)
    return not (is_incidental(part) or inline or control or asks) and len(text) <= _LONGEST_COMMAND


def _kind(part: Words) -> Words:
    """Returns what a command shares with the same command run on other files."""
    if installs(part):
        return part
    words = [PurePosixPath(word).name.rstrip("0123456789.") for word in part if word[0] != "-" and "=" not in word]
    words = words[1:] if words[:1] == ["python"] else words
    launcher = words[:1] in (["npm"], ["pnpm"], ["yarn"], ["uv"], ["poetry"], ["npx"], ["cargo"], ["go"], ["make"])
    return tuple(words[: (3 if "run" in words[:2] else 2) if launcher else 1])


def _removed(calls: Sequence[TraceCall]) -> set[str]:
    """Returns the names of the files and folders that a run deleted, which were mostly its own scratch work."""
    parts = (part for entry in calls for part in parts_of(entry.call) if part[0] in ("rm", "rmdir"))
    return {PurePosixPath(word).name for part in parts for word in part[1:] if word[0] != "-"}
