"""What a tool call's name and arguments say. Every harness names them differently, so they are known by their words."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from retentive.types import ToolCall

_COMMAND_KEYS = ("command", "cmd", "commandline", "script")
_PATH_KEY = re.compile(r"(?:(?:target|absolute|relative|notebook)?(?:file)?(?:path|file)(?:name)?)$")
_OLD_KEY = re.compile(r"(?:old|search|find|original|before|target(?=content))(?:text|str|string|content|code)?$")
_NEW_KEY = re.compile(r"(?:new|replace|replacement|updated|after)(?:text|str|string|content|code|source)?$")
_CONTENT_KEY = re.compile(r"(?:file|insert)?(?:contents?|text)$|edits$|patch$|diff$|code(?:edit)?$|body$|data$")
_PLAN_KEY = re.compile(r"todos?$|todolist$|plan$|tasks$|tasklist$|steps$|checklist$")
_CHANGES_DIRECTORY = re.compile(r"^(?:\s*(?:cd|pushd) +(?:\"[^\"]*\"|\S+) *(?:&&|;))+\s*")
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_FILE_NAME = re.compile(r"(?:\.[A-Za-z]\w*|[A-Z]\w+file)$")
_LONGEST_PATH = 500


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ASKING = _words(
    "get list search find read fetch look lookup query view show describe think calc calculate check grep glob ls cat"
)
_ACTING = _words(
    "add book cancel create delete drop edit insert mark move post put remove run save send set share update write"
)
_JOINING = _words("and or in out")
"""As in `find_and_replace`, `get_or_create` and `check_out`."""
_OF_FILES = _words("file files filename filepath fs editor notebook dir directory folder")
_FILE_VERBS = _words("read write edit view open cat ls list multi str replace create insert append save grep glob")
_OF_THE_WEB = _words("http https api request rest url endpoint method headers")


class FileEdit(NamedTuple):
    """A file that an editing tool writes to."""

    path: str
    replacements: list[tuple[str, str]]
    """Each old text with its new one. The old one is "" where text is written or inserted."""


def name_only_asks(name: str) -> bool:
    """Tells whether a tool's name says that it changes nothing. The first verb in it decides."""
    words = _name_words(name)
    verb = next((word for word in words if word in _ASKING or word in _ACTING), None)
    return verb in _ASKING and _JOINING.isdisjoint(words[words.index(verb) + 1 :][:1])


def command_of(call: ToolCall) -> str | None:
    """Returns the shell command that a call runs, without any change of directory ahead of it."""
    given = next((value for key, value in arguments_of(call) if key in _COMMAND_KEYS), None)
    if isinstance(given, list):
        given = given[-1] if given[1:2] in (["-c"], ["-lc"]) else " ".join(map(str, given))
    if not isinstance(given, str) or (given.isidentifier() and _path_in(call.args)):  # an editor's "view" or "create"
        return None
    return _CHANGES_DIRECTORY.sub("", given.strip())


def paths_of(call: ToolCall) -> list[str]:
    """Lists the files that a call names in arguments of their own."""
    return list(dict.fromkeys(path for path, _ in _by_file(call)))


def file_edits(call: ToolCall) -> list[FileEdit]:
    """Lists the files for which a call gives new text, in its own arguments or in a list of edits or of files."""
    edits: dict[str, FileEdit] = {}
    for path, fields in _by_file(call):
        if given := [value for key, value in fields.items() if _NEW_KEY.match(key) or _CONTENT_KEY.match(key)]:
            old = next((value for key, value in fields.items() if _OLD_KEY.match(key) and isinstance(value, str)), "")
            texts = [(old, value) for value in given if isinstance(value, str)]
            edits.setdefault(path, FileEdit(path, [])).replacements.extend(texts[:1])
    return list(edits.values())


def replacement_in(call: ToolCall) -> tuple[str, str] | None:
    """Returns all the old and all the new text of a call that replaces text in files."""
    pairs = [pair for edit in file_edits(call) for pair in edit.replacements if pair[0]]
    return ("\n".join(old for old, _ in pairs), "\n".join(new for _, new in pairs)) if pairs else None


def plan_in(call: ToolCall) -> Any:
    """Returns the plan or to-do list that a call sets, or None."""
    named = re.search(r"todo|plan(?![ect])|checklist", call.name, re.IGNORECASE)
    for key, value in _normalised(call.args).items():
        listed = isinstance(value, list) and value and (named or _PLAN_KEY.match(key))
        if listed or (isinstance(value, str) and "\n" in value and _PLAN_KEY.match(key)):
            return value
    path = _path_in(call.args) or ""
    if re.search(r"(?:todo|plan)s?\.(?:md|txt)$", path, re.IGNORECASE) or (named and not path):
        return next((v for k, v in arguments_of(call) if _CONTENT_KEY.match(k) and isinstance(v, str)), None)
    return None


def arguments_of(call: ToolCall) -> Iterator[tuple[str, Any]]:
    """Yields each argument under its name in lower case and without separators, then those in lists of objects."""
    for fields in _groups(call):
        yield from _normalised(fields).items()


def _groups(call: ToolCall) -> list[Mapping[str, Any]]:
    listed = (item for value in call.args.values() if isinstance(value, list) for item in value)
    return [call.args, *(item for item in listed if isinstance(item, dict))]


def _by_file(call: ToolCall) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each group of arguments with the file that it concerns. A URL's path is no file."""
    name, outer = set(_name_words(call.name)), _path_in(call.args)
    words = name.union(*(_name_words(str(key)) for key in call.args))
    is_file_tool = not words.isdisjoint(_OF_FILES) or name <= _FILE_VERBS
    for fields in _groups(call):
        path = _path_in(fields) or outer
        if path and (is_file_tool or (_FILE_NAME.search(path) and words.isdisjoint(_OF_THE_WEB))):
            yield path, _normalised(fields)


def _path_in(fields: Mapping[str, Any]) -> str | None:
    paths = (value for key, value in _normalised(fields).items() if _PATH_KEY.match(key) and isinstance(value, str))
    return next((path for path in paths if 0 < len(path) < _LONGEST_PATH), None)


def _normalised(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {str(key).lower().replace("_", "").replace("-", ""): value for key, value in fields.items()}


def _name_words(name: str) -> list[str]:
    return [word.lower() for word in _NAME_WORD.findall(name)]
