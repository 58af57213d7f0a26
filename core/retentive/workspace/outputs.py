"""Taking a harness's wrapping off a command's result, to leave its exit code and what it printed."""

import json
import re
from dataclasses import dataclass
from typing import Any

_END_CHARS, _LINE_CHARS, _JSON_CHARS = 20_000, 640, 2_000_000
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
_PRINTED_KEYS = ("output", "aggregated_output", "stdout", "stderr", "content", "error")


@dataclass(frozen=True, slots=True)
class Output:
    """What a command printed, and its exit code if the harness gives one."""

    lines: list[str]
    """Those that are not blank. Of a long result, only the two ends."""
    exit_code: int | None


def read_output(text: str) -> Output:
    """Reads a result in any harness's form. An exit code counts only at either end, where harnesses put it."""
    if fields := _fields_of(text):
        printed = "\n".join(fields[key] for key in _PRINTED_KEYS if isinstance(fields.get(key), str))
        code = next(value for key, value in fields.items() if _is_exit_code(key, value))
        return Output(_lines(printed), code)
    lines = _lines(text)
    # A header is the harness's for certain. Of footers, the last is, since a program may print a code of its own.
    ends = [*range(len(lines))[:1], *range(len(lines))[::-1][:_FOOTER_LINES], *range(len(lines))[:_HEADER_LINES]]
    for at in ends:
        if found := _EXIT.match(lines[at]):
            rest = [*lines[:at], lines[at][found.end() :].strip(), *lines[at + 1 :]]
            return Output([line for line in rest if line and not _EXIT.fullmatch(line)], int(found["code"]))
    return Output(lines, None)


def _lines(text: str) -> list[str]:
    if len(text) > 2 * _END_CHARS:
        text = f"{text[:_END_CHARS]}\n{text[-_END_CHARS:]}"
    lines = (_WRAPPING.sub("", line[:_LINE_CHARS]).rstrip() for line in _COLOUR.sub("", text).splitlines())
    return [line for line in lines if line]


def _fields_of(text: str) -> dict[str, Any] | None:
    """Returns the fields of a JSON result that has an exit code, with those of its metadata."""
    if not text[:20].lstrip().startswith("{") or len(text) > _JSON_CHARS:
        return None
    try:
        fields: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError):
        return None
    for key in ("metadata", "outcome"):
        fields = fields | fields[key] if isinstance(fields.get(key), dict) else fields
    return fields if any(_is_exit_code(*field) for field in fields.items()) else None


def _is_exit_code(key: str, value: object) -> bool:
    return isinstance(value, int) and _EXIT_KEY.fullmatch(key) is not None
