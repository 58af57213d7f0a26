"""Taking a harness's wrapping off a command's result, to leave its exit code and what it printed."""

import json
import re
from dataclasses import dataclass
from typing import Any

_END_CHARS, _LINE_CHARS, _JSON_CHARS = 100_000, 640, 2_000_000
_HEADER_LINES, _FOOTER_LINES = 4, 5
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_EXIT = re.compile(
    r"(?:<(?:return|exit)[_-]?code>|[\[(]?(?:error: )?(?:(?:the )?(?:command|process|script)\b[^:=\n]{0,200}?)?"
    r"(?:(?:exit|return)[ _]?(?:code|status)|exited with(?: code| status)?)(?:: ?| |=))"
    r"(?P<code>-?\d{1,10})(?:</\w+>|\.?[\])]?\.?$| \(execution \w+\)$|:)",
    re.IGNORECASE,
)
_WRAPPING = re.compile(
    r"</?(?:output\w*|stdout|stderr|observation|result|warning)>"
    r"|^(?:observation|execution result of \S+|(?:code )?output):"
    r"|^(?:Wall time|Chunk ID|Original token count|Total output lines|Process Group PGID): .*"
    r"|^[\w ]+: \((?:none|empty)\)$"
    r"|^\[(?:Current working directory|Python interpreter): .*|^\((?:Open file|Current directory): .*|^bash-\$$",
    re.IGNORECASE,
)
_EXIT_KEY = re.compile(r"exit_?(?:code|status)|return_?code", re.IGNORECASE)
_STREAMS = ("output", "aggregated_output", "stdout", "stderr")
_BESIDE_AN_EXIT_CODE = ("content", "error")
_TAGGED = re.compile(r"\A(?:<(\w+)>-?\d+</\1>\s*)?<output>\n|\n?</output>\s*\Z")


@dataclass(frozen=True, slots=True)
class Output:
    """What a command printed, and its exit code if the harness gives one."""

    text: str
    """Without colours and an envelope of JSON or tags, and otherwise exact, since it may be a file's."""
    lines: list[str]
    """Those that are neither blank nor the harness's own. Of a long result, only the two ends."""
    exit_code: int | None
    opening: str
    """How the whole result starts, where an envelope says that there was an error."""


def read_output(result: str) -> Output:
    """Reads a result in any harness's form. An exit code counts only at either end, where harnesses put it."""
    fields = _fields_of(result)
    code = next((value for key, value in fields.items() if isinstance(value, int) and _EXIT_KEY.fullmatch(key)), None)
    keys = _STREAMS if code is None else (*_STREAMS, *_BESIDE_AN_EXIT_CODE)
    printed = "\n".join(fields[key] for key in keys if fields.get(key) and isinstance(fields[key], str))
    text = without_colours(printed if printed or code is not None else result)
    lines = _lines(text)
    opening = result[:_LINE_CHARS] if fields else "\n".join(lines[:3])
    if code is None:
        lines, code = _without_exit_code(lines)
    return Output(_TAGGED.sub("", text), lines, code, opening)


def without_colours(text: str) -> str:
    """Removes a terminal's escape codes."""
    return _COLOUR.sub("", text)


def parsed(text: str) -> dict[str, Any] | list[Any] | None:
    """Returns the JSON object or array that a text holds, or None."""
    if text.lstrip()[:1] not in ("{", "["):
        return None
    try:
        value: dict[str, Any] | list[Any] = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value


def _without_exit_code(lines: list[str]) -> tuple[list[str], int | None]:
    # A header is the harness's for certain. Of footers, the last is, since a program may print a code of its own.
    ends = [*range(len(lines))[:1], *range(len(lines))[::-1][:_FOOTER_LINES], *range(len(lines))[:_HEADER_LINES]]
    for at in ends:
        if found := _EXIT.match(lines[at]):
            rest = [*lines[:at], lines[at][found.end() :].strip(), *lines[at + 1 :]]
            return [line for line in rest if line and not _EXIT.fullmatch(line)], int(found["code"])
    return lines, None


def _lines(text: str) -> list[str]:
    if len(text) > 2 * _END_CHARS:
        text = f"{text[:_END_CHARS]}\n{text[-_END_CHARS:]}"
    lines = (_WRAPPING.sub("", line[:_LINE_CHARS]).rstrip() for line in text.splitlines())
    return [line for line in lines if line]


def _fields_of(result: str) -> dict[str, Any]:
    """Returns the fields of a result that is a JSON object, with those of its metadata."""
    if len(result) > _JSON_CHARS or not isinstance(fields := parsed(result), dict):
        return {}
    for key in ("metadata", "outcome"):
        fields = fields | fields[key] if isinstance(fields.get(key), dict) else fields
    return fields
