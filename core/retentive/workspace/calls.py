"""What a tool call does to a workspace: which files it reads and changes, and whether it runs a program or checks."""

import re

from retentive.types import ToolCall
from retentive.workspace.arguments import arguments_of, command_of, file_edits, paths_of
from retentive.workspace.shell import Command, parse

_PATH = r"[\w~./@+-]*[\w]"
_FILE = re.compile(r"[\w~./@+ -]{0,500}(?:\.[A-Za-z]\w{0,7}|\w/\w+|(?<![a-z])[A-Z]\w+file)")
_PATCHED = re.compile(rf"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ (?:b/)?)({_PATH})", re.MULTILINE)
_SCRIPT_WRITES = re.compile(r"open\([^\n]{0,500}['\"][wa]b?['\"]|write_text\(|writeFile")
_NAMED_IN_SCRIPT = re.compile(rf"(?:open\(|Path\(|File(?:Sync)?\(|(?:path|file|name) *= *)['\"]({_PATH})['\"]", re.I)
_READERS = {"cat", "nl", "head", "tail", "sed", "less", "more", "bat", "awk", "grep", "rg", "open", "type"}
_WRITERS = {"tee", "touch", "rm", "mv", "patch", "create"}
_ONLY_LOOKS = {*_READERS, "ls", "find", "tree", "wc", "pwd", "echo", "which", "sort", "uniq", "cut", "cd", "sleep"}
_GIT_LOOKS = {"diff", "log", "show", "status", "grep"}
_CHECKS = re.compile(
    r"\b(?:pytest|unittest|runtests?|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|tsc|mypy|pyright|ruff|eslint"
    r"|(?:npm|pnpm|yarn|bun|cargo|go|make|mvn|gradlew?|dotnet|mix|swift|deno|manage\.py|node|ty|just)"
    r"(?: run)? -*(?:test|check)s?|bin/test)\b(?![./_-]\w*[/_])"
)
_ONLY_READS_CODE = re.compile(r"^(?:tsc|mypy|pyright|ruff|eslint|ty |cargo check)")


def files_changed(call: ToolCall) -> list[str]:
    """Lists the files that a call writes, edits or deletes."""
    texts = [value for _, value in arguments_of(call) if isinstance(value, str)]
    found = [path for text in texts if "+++ " in text or "*** " in text for path in _PATCHED.findall(text)]
    if (line := command_of(call)) is None:
        return [edit.path for edit in file_edits(call)] or list(dict.fromkeys(found))
    found += (path for command in parse(line).commands for path in (*command.writes, *_changed_by(command)))
    found += _NAMED_IN_SCRIPT.findall(line) if _SCRIPT_WRITES.search(line) else ()
    return list(dict.fromkeys(path for path in found if _FILE.fullmatch(path) and not path.startswith("/dev/")))


def files_read(call: ToolCall) -> list[str]:
    """Lists the files whose text a call's result is, in whole or in part."""
    if files_changed(call):
        return []
    if command_of(call) is None:
        return paths_of(call)
    words = (word for program, *words in _programs(call) if program in _READERS for word in words)
    return list(dict.fromkeys(word for word in words if _is_file(word)))


def only_looks(call: ToolCall) -> bool:
    """Tells whether a call just reads or lists files, so that its output is their text and not a verdict."""
    if command_of(call) is None or files_changed(call):
        return bool(files_read(call))
    return all(
        program in (*_ONLY_LOOKS, "xargs") or (program == "git" and not _GIT_LOOKS.isdisjoint(words[:2]))
        for program, *words in _programs(call)
    )


def runs_checks(call: ToolCall) -> bool:
    """Tells whether a call runs tests, a type checker or a linter."""
    if command_of(call) is None:
        return re.search(r"(?:run|exec)\w*tests?|^tests?$|pytest", call.name, re.IGNORECASE) is not None
    return bool(_checks_in(call))


def runs_tests(call: ToolCall) -> bool:
    """Tells whether a call runs tests, and not only a type checker or a linter."""
    return runs_checks(call) and not all(_ONLY_READS_CODE.search(found) for found in _checks_in(call) or [""])


def runs_program(call: ToolCall) -> bool:
    """Tells whether a call's result is what a program printed, as opposed to data or the text of files."""
    runs = command_of(call) is not None or isinstance(call.args.get("code"), str) or runs_checks(call)
    return runs and not only_looks(call)


def same_file(one: str, other: str) -> bool:
    """Tells whether two paths, of which one may be relative, name one file."""
    one, other = (f"/{path.removeprefix('./').lstrip('/')}" for path in (one, other))
    return one.endswith(other) or other.endswith(one)


def _checks_in(call: ToolCall) -> list[str]:
    """Returns the words that name each check in a command line."""
    run = (words for words in _programs(call) if words[0] not in {*_ONLY_LOOKS, "xargs", "pip", "git"})
    lines = (" ".join(word for word in words if not re.search(r"\s", word)) for words in run)  # not what is quoted
    return [found[0] for line in lines if (found := _CHECKS.search(line)) and " install " not in line]


def _programs(call: ToolCall) -> list[tuple[str, ...]]:
    return [command.arguments for command in parse(command_of(call) or "").commands if command.arguments]


def _changed_by(command: Command) -> list[str]:
    program, *words = command.arguments or [""]
    if program in _WRITERS:
        return words
    if program in ("sed", "perl") and any(re.match(r"-\w*i", word) for word in words):
        return [word for word in words if word[:1] not in ("", "-")][1:]  # the first is the script
    return words[-1:] if program == "cp" else []


def _is_file(word: str) -> bool:
    """Tells a file from the other arguments of a program that also takes a pattern, such as `.py` or `a b.c`."""
    return " " not in word and not re.fullmatch(r"\.\w+", word) and _FILE.fullmatch(word) is not None
