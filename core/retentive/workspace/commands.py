"""Reading a command line for what it is meant to run, so that two tries at one thing can be matched."""

import re
from functools import lru_cache

from retentive.types import ToolCall
from retentive.workspace.calls import command_of, files_changed, without_heredocs

Words = tuple[str, ...]

_READ_CHARS = 4000
_TOKEN = re.compile(r"""\d?>&\d|&&|\|\||[;|\n]|(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;|&'"\\])+""", re.DOTALL)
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


def parts_of(call: ToolCall) -> tuple[Words, ...]:
    """Returns the words of each command in a call's command line, without the filters that its output is piped to."""
    return _parts(without_heredocs(command_of(call) or "")[:_READ_CHARS])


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


def sets_up(part: Words) -> bool:
    """Tells whether a command changes the conditions in which later ones run."""
    return installs(part) or _SETS_UP.match(" ".join(part[:8])) is not None


@lru_cache(maxsize=256)
def _parts(command: str) -> tuple[Words, ...]:
    parts: list[list[str]] = [[]]
    piped = False
    for token in _TOKEN.findall(command.replace("\\\n", " ")):
        if token in ("&&", "||", ";", "\n"):
            parts.append([])
            piped = False
        elif token == "|":
            piped = True
        elif not (piped or re.fullmatch(r"\d?>&\d|2>/dev/null", token)):
            parts[-1].append(token)
    return tuple(tuple(part) for part in parts if part and not part[0].startswith("#"))
