"""Telling what each command of a command line is for, so that two tries at one thing can be matched."""

import re

from retentive.types import ToolCall
from retentive.workspace.arguments import command_of
from retentive.workspace.calls import files_changed
from retentive.workspace.shell import Words, parse

_INCIDENTAL = {
    *("cd", "pushd", "popd", "echo", "printf", "true", "sleep", "set", "pwd", "exit"),
    *("cat", "nl", "head", "tail", "ls", "find", "grep", "rg", "wc", "tee", "sed", "awk", "diff", "which"),
    *("rm", "rmdir", "mv", "cp", "touch", "mkdir", "chmod", "ln", "export", "source", "."),
}
_INSTALLS = re.compile(
    r"\b(?:pip3?|pipx|uv|poetry|pdm|conda|mamba|npm|pnpm|yarn|bun|apt|apt-get|apk|dnf|yum|brew|gem|bundle|cargo|go"
    r"|composer|dotnet) (?:-\S+ )*(?:install|add|sync|ci|i|get|restore|mod (?:tidy|download))(?: |$)"
)
_SETS_UP = re.compile(
    r"(?:sudo )?(?:export|unset|source|\.|mkdir|chmod|chown|ln|kill|systemctl|service|nvm|pyenv|rustup|createdb"
    r"|docker(?:[ -]compose)? (?:up|start|run|pull|build)|conda activate"
    r"|git (?:pull|fetch|stash|checkout|switch|restore|reset|rebase|merge|config|submodule|add|init|apply))(?: |$)"
    r"|.*(?:[ :](?:build|build_ext|migrate|makemigrations|generate|configure|venv|clean|init|login))(?: |$)|c?make\b"
)
_BUILDS = re.compile(
    r"(?:npm|pnpm|yarn|bun|deno|make|just|cargo|go|uv|poetry|pdm|bundle|composer|dotnet|mix|mvn|(?:\./)?gradlew?)"
    r"(?: run)?(?: (?:build|lint|format|fmt|clippy|vet|typecheck|dev|install|ci|sync))?(?: --?[\w-]+)*"
    r"|(?:(?:ba)?sh |\./)[\w./-]*(?:build|tests?|lint|check)[\w.-]*"
)


def parts_of(call: ToolCall) -> tuple[Words, ...]:
    """Returns the words of each command in a call's command line, without the filters that its output is piped to."""
    return tuple(command.words for command in parse(command_of(call) or "").commands if not command.is_filter)


def main_part(call: ToolCall) -> Words:
    """Returns the command that a command line is for: its last, leaving aside those that prepare, show or tidy."""
    parts = parts_of(call)
    return next((part for part in reversed(parts) if not is_incidental(part)), parts[-1] if parts else ())


def files_edited(call: ToolCall, failed: ToolCall) -> list[str]:
    """Lists the files that a call changes, but for scripts that it writes only to run them at once."""
    run = {word for part in parts_of(call) if not is_incidental(part) for word in part}
    needed = {word for part in parts_of(failed) for word in part}
    edited = files_changed(call)
    return [path for path in edited if path in needed or path not in run or "<<" not in call.arguments]


def is_incidental(part: Words) -> bool:
    """Tells whether a command is one of the shell's everyday tools, which say nothing of a project."""
    return part[0] in _INCIDENTAL


def installs(part: Words) -> bool:
    """Tells whether a command installs packages."""
    return _INSTALLS.search(" ".join(part[:8])) is not None


def builds(part: Words) -> bool:
    """Tells whether a command is a project's own tool with a routine script, or a script that is named as one."""
    return _BUILDS.fullmatch(" ".join(part)) is not None


def sets_up(part: Words) -> bool:
    """Tells whether a command changes the conditions in which later ones run."""
    return installs(part) or _SETS_UP.match(" ".join(part[:8])) is not None
