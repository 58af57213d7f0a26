"""What a tool call does to a workspace, told from its arguments, since every harness names its tools differently."""

import re
from collections.abc import Iterator
from typing import Any

from retentive.types.trace import ToolCall

_COMMAND_KEYS = ("command", "cmd", "commandline", "script")
_PATH_KEY = re.compile(r"(?:(?:target|absolute|relative|notebook)?(?:file)?(?:path|file)(?:name)?)$")
_OLD_KEY = re.compile(r"(?:old|search|find|original|before|target(?=content))(?:text|str|string|content|code)?$")
_NEW_KEY = re.compile(r"(?:new|replace|replacement|updated|after)(?:text|str|string|content|code|source)?$")
_CONTENT_KEY = re.compile(r"(?:file|insert)?(?:contents?|text)$|edits$|patch$|diff$|code(?:edit)?$|body$|data$")
_PLAN_KEY = re.compile(r"todos?$|todolist$|plan$|tasks$|tasklist$|steps$|checklist$")
_HEREDOC = re.compile(r"<<-?[ \t]*(['\"]?)(\w+)\1([^\n]*)\n.*?(?:\n[ \t]*\2\b|\Z)", re.DOTALL)
_QUOTED = re.compile(r"'[^']*'|\"(?:[^\"\\]|\\.)*\"", re.DOTALL)
_CHANGES_DIRECTORY = re.compile(r"^(?:\s*(?:cd|pushd) +(?:\"[^\"]*\"|\S+) *(?:&&|;))+\s*")
_PATH = r"[\w~./@+-]*[\w]"
_FILE = re.compile(rf"(?:{_PATH}\.[A-Za-z]\w{{0,7}}|{_PATH}/\w+|[A-Z]\w+file)$")
_REDIRECT = re.compile(rf"(?<![\d&<>=-])>>?[ \t]*({_PATH})")
_PATCHED = re.compile(rf"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ (?:b/)?)({_PATH})", re.MULTILINE)
_SCRIPT_WRITES = re.compile(r"open\([^\n]*['\"][wa]b?['\"]|write_text\(|writeFile")
_NAMED_IN_SCRIPT = re.compile(rf"(?:open\(|Path\(|File(?:Sync)?\(|(?:path|file|name) *= *)['\"]({_PATH})['\"]", re.I)
_READERS = {"cat", "nl", "head", "tail", "sed", "less", "more", "bat", "awk", "grep", "rg", "open", "type"}
_WRITERS = {"tee", "touch", "rm", "mv", "patch", "create"}
_ONLY_LOOKS = {
    *_READERS,
    "ls",
    "find",
    "tree",
    "wc",
    "pwd",
    "echo",
    "which",
    "sort",
    "uniq",
    "cut",
    "cd",
    "sleep",
    "xargs",
}
_CHECKS = re.compile(
    r"\b(?:pytest|unittest|runtests?|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|tsc|mypy|ruff|eslint"
    r"|(?:npm|pnpm|yarn|bun|cargo|go|make|mvn|gradlew?|dotnet|mix|swift|deno|manage\.py|node)"
    r"(?: run)? -*(?:test|check)s?|bin/test)\b(?![./_-]\w*[/_])"
)


def command_of(call: ToolCall) -> str | None:
    """Returns the shell command that a call runs, without any change of directory ahead of it."""
    given = next((value for key, value in _arguments(call.args) if key in _COMMAND_KEYS), None)
    if isinstance(given, list):
        given = given[-1] if given[1:2] in (["-c"], ["-lc"]) else " ".join(map(str, given))
    if not isinstance(given, str) or (given.isidentifier() and _path_of(call)):  # an editor's "view" or "create"
        return None
    return _CHANGES_DIRECTORY.sub("", given.strip())


def without_heredocs(command: str) -> str:
    """Returns a command without the text that it feeds to a program."""
    return _HEREDOC.sub(r"<<…\3", command)


def files_changed(call: ToolCall) -> list[str]:
    """Lists the files that a call writes, edits or deletes."""
    texts = [value for _, value in _arguments(call.args) if isinstance(value, str)]
    found = [path for text in texts if "+++ " in text or "*** " in text for path in _PATCHED.findall(text)]
    if (command := command_of(call)) is None:
        writes = any(_CONTENT_KEY.match(key) or _NEW_KEY.match(key) for key, _ in _arguments(call.args))
        return list(dict.fromkeys([path] if writes and (path := _path_of(call)) else found))
    found += _REDIRECT.findall(_QUOTED.sub("''", without_heredocs(command)))
    for program, *words in _simple_commands(command):
        if program in _WRITERS or (program in ("sed", "perl") and any(re.match(r"-\w*i", word) for word in words)):
            found += words
        found += words[-1:] if program == "cp" else ()
    found += _NAMED_IN_SCRIPT.findall(command) if _SCRIPT_WRITES.search(command) else ()
    return list(dict.fromkeys(path for path in found if _FILE.match(path) and not path.startswith("/dev/")))


def files_read(call: ToolCall) -> list[str]:
    """Lists the files whose text a call's result is, in whole or in part."""
    if files_changed(call):
        return []
    if (command := command_of(call)) is None:
        return [path] if (path := _path_of(call)) else []
    words = (word for program, *words in _simple_commands(command) if program in _READERS for word in words)
    return list(dict.fromkeys(filter(_FILE.match, words)))


def only_looks(call: ToolCall) -> bool:
    """Tells whether a call just reads or lists files, so that its output is their text and not a verdict."""
    if (command := command_of(call)) is None or files_changed(call):
        return bool(files_read(call))
    return all(
        program in _ONLY_LOOKS or (program == "git" and set(words[:2]) & {"diff", "log", "show", "status", "grep"})
        for program, *words in _simple_commands(command)
    )


def runs_checks(call: ToolCall) -> bool:
    """Tells whether a call runs tests, a type checker or a linter."""
    if (command := command_of(call)) is None:
        return re.search(r"(?:run|exec)\w*tests?|^tests?$|pytest", call.name, re.IGNORECASE) is not None
    programs = (" ".join(words) for words in _simple_commands(command) if words[0] not in {*_ONLY_LOOKS, "pip", "git"})
    return any(_CHECKS.search(each) and " install " not in each for each in programs)


def replacement_in(call: ToolCall) -> tuple[str, str] | None:
    """Returns the old and the new text of an edit."""
    old, new = (
        [value for key, value in _arguments(call.args) if pattern.match(key) and isinstance(value, str)]
        for pattern in (_OLD_KEY, _NEW_KEY)
    )
    return ("\n".join(old), "\n".join(new)) if old and new else None


def plan_in(call: ToolCall) -> Any:
    """Returns the plan or to-do list that a call sets, or None."""
    named = re.search(r"todo|plan(?![ect])|checklist", call.name, re.IGNORECASE)
    for key, value in ((_normal(key), value) for key, value in call.args.items()):
        listed = isinstance(value, list) and value and (named or _PLAN_KEY.match(key))
        if listed or (isinstance(value, str) and "\n" in value and _PLAN_KEY.match(key)):
            return value
    path = _path_of(call) or ""
    if re.search(r"(?:todo|plan)s?\.(?:md|txt)$", path, re.IGNORECASE) or (named and not path):
        return next((v for k, v in _arguments(call.args) if _CONTENT_KEY.match(k) and isinstance(v, str)), None)
    return None


def same_file(one: str, other: str) -> bool:
    """Tells whether two paths, of which one may be relative, name one file."""
    one, other = (f"/{path.removeprefix('./').lstrip('/')}" for path in (one, other))
    return one.endswith(other) or other.endswith(one)


def _arguments(args: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yields each argument under its name in lower case and without separators, then those in a list of edits."""
    for key, value in args.items():
        yield _normal(key), value
        for item in value if isinstance(value, list) else ():
            yield from ((_normal(name), each) for name, each in item.items()) if isinstance(item, dict) else ()


def _normal(key: object) -> str:
    return str(key).lower().replace("_", "").replace("-", "")


def _path_of(call: ToolCall) -> str | None:
    paths = (value for key, value in _arguments(call.args) if _PATH_KEY.match(key) and isinstance(value, str))
    return next((path for path in paths if 0 < len(path) < 500), None)


def _simple_commands(command: str) -> Iterator[list[str]]:
    """Yields the words of each program that a command line runs. Quoted text that is not a file's name is left out."""
    bare = _QUOTED.sub(
        lambda each: each[0][1:-1] if _FILE.match(each[0][1:-1][:300]) else "''", without_heredocs(command)
    )
    for part in re.split(r"&&|\|\||[;|\n]", bare):
        if words := [word for word in part.split() if not re.match(r"[A-Z_]+=|sudo$", word)]:
            yield words
