"""Masking what is particular to one failure, so that failures with one cause match."""

import re

from retentive.search.language.terms import is_identifier
from retentive.types import ToolCall
from retentive.types.text import clip
from retentive.workspace.calls import only_looks
from retentive.workspace.commands import is_incidental, main_part, parts_of
from retentive.workspace.steps import WorkStep

_PATTERN_CHARS = 160
_TIDYING = ("cat", "ls", "rm", "rmdir", "head", "tail")
_VALUE = re.compile(
    r"(?P<text>(?<!\w)(?:'[^'\n]{1,200}'|`[^`\n]{1,200}`)|(?<![{,:\w])(?<![{,:] )\"[^\"\n]{1,200}\"(?!:))"
    r"|(?P<date>\b\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+Z?)?)"
    r"|(?P<status>(?<=HTTP )\d{3}\b)|(?P<number>(?<![\w-])-?\d+(?:[.,]\d+)*(?![\w-]))|(?P<id>[/~]?\w[\w@./-]*\w)"
)
_PLACE = re.compile(
    r"^(?:\S+?(?:\(\d+(?:,\d+)?\)|:\d+(?::\d+)?)(?::| -) |(?:/\S+|\w*sh): (?:(?:line )?\d+: )?)"
    r"|(?<![\w.:/])/(?:[\w.@+-]+/)+"
)
_INCIDENTAL = re.compile(
    r"(?P<id>\b0x[\da-f]+|\b(?=[a-f]*\d)[\da-f]{7,}(?:-[\da-f]{4,})*\b|\btmp\w{6,})"
    r"|(?P<code>\b(?i:HTTP|status|code|errno|error):? \d{1,4}\b)"
    r"|(?P<number>(?<![\w.-])\d+(?:[.:-]\d+)*(?:m?s)?(?![\w-]))"
)


def error_pattern(step: WorkStep) -> str:
    """Returns the cause of a call's failure, with its particular values masked. It is "" if nothing went wrong."""
    call, line, code = step.call, step.cause, step.output.exit_code
    if command := main_part(call):
        return clip(_of_a_command(call, line, code) if line else _of_silence(call, command, code), _PATTERN_CHARS)
    for value in call.args.values():  # a name or a place that the error quotes back without quotation marks
        if isinstance(value, str) and value[:1].isupper() and value.replace(" ", "").isalpha() and len(value) > 2:
            line = re.sub(rf"(?<![\w'\"`]){value}(?!\w)", "<value>", line)
    return clip(_masked(line or "no message"), _PATTERN_CHARS)


def _of_a_command(call: ToolCall, line: str, code: int | None) -> str:
    """Masks places and numbers only. Names stay, since one missing module needs another fix than the next."""
    if line.lower().rstrip(".") == "command aborted":  # someone stopped it
        return ""
    culprit = line.partition(":")[0]
    if culprit != main_part(call)[0] and any(part[0] == culprit for part in parts_of(call) if part[0] in _TIDYING):
        return ""  # the command itself ran, and only what came with it had nothing to show or to remove
    searched = only_looks(call) or main_part(call)[0] in ("diff", "cmp")
    if searched and code == 1 and not re.match(r"[\w./-]+: ", line):
        return ""  # the exit code is its answer: the last search found nothing, or the files differ
    return masked_cause(line)


def masked_cause(line: str) -> str:
    """Masks the places, ids and numbers in a line that a command printed."""
    return _INCIDENTAL.sub(
        lambda found: found[0] if found.lastgroup == "code" else f"<{found.lastgroup}>", _PLACE.sub("", line)
    )


def _of_silence(call: ToolCall, command: tuple[str, ...], code: int | None) -> str:
    asks = only_looks(call) or is_incidental(command) or command[0] in ("test", "[", "pgrep", "cmp", "command")
    filtered = re.search(r"\| *(?:e?grep|rg)\b", call.arguments)
    if (asks or filtered) and code in (1, None):
        return ""
    return f"no output from {' '.join(command[:3])}" + ("" if code is None else f", exit code {code}")


def _masked(line: str) -> str:
    def mask(match: re.Match[str]) -> str:
        plain = match.lastgroup == "status" or (match.lastgroup == "id" and not _is_value(match[0]))
        return match[0] if plain else f"<{match.lastgroup}>"

    return _VALUE.sub(mask, line)


def _is_value(token: str) -> bool:
    """Tells whether a token is a particular value, unlike `user_id` or `NOT_FOUND`, which say what went wrong."""
    return is_identifier(token) and not token.replace("_", "").isalpha()
