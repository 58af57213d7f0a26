"""Failures that recur, and what got past them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from retentive.search.indexing.terms import is_identifier
from retentive.types import ToolCall
from retentive.types.plain import as_text
from retentive.types.text import clip

_VALUE = re.compile(
    r"(?P<text>(?<!\w)(?:'[^'\n]{1,200}'|`[^`\n]{1,200}`)|(?<![{,:\w])(?<![{,:] )\"[^\"\n]{1,200}\"(?!:))"
    r"|(?P<date>\b\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+Z?)?)"
    r"|(?P<status>(?<=HTTP )\d{3}\b)|(?P<number>(?<![\w-])-?\d+(?:[.,]\d+)*(?![\w-]))|(?P<id>[/~]?\w[\w@./-]*\w)"
)
_PATTERN_CHARS, _EXAMPLE_CHARS = 160, 60


@dataclass(frozen=True, slots=True, kw_only=True)
class Lesson:
    """A recurring failure of one tool, and what got past it."""

    tool: str
    pattern: str
    """The error, with its values masked."""
    count: int
    example: str
    recovered: int
    """How often a later call of the tool worked."""
    changed: tuple[str, ...]
    """The arguments that were most often changed in that call."""
    worked_next: str | None
    """One such change, in words."""

    def __str__(self) -> str:
        times = f" {self.count} times" if self.count > 1 else ""
        return f'{self.tool} failed{times} with "{self.pattern}"; {self.worked_next or "no later call of it worked"}'


def lessons(runs: Iterable[Sequence[ToolCall]]) -> list[Lesson]:
    """Groups failures into lessons, the most frequent first. Each of `runs` is one conversation's calls, in order."""
    groups: dict[tuple[str, str], list[tuple[ToolCall, ToolCall | None]]] = {}
    for calls in runs:
        next_success: dict[str, ToolCall] = {}
        for call in reversed(calls):
            if call.status == "success":
                next_success[call.name] = call
            elif call.status == "error":
                groups.setdefault((call.name, error_pattern(call)), []).append((call, next_success.get(call.name)))
    return sorted((_lesson(*key, cases) for key, cases in groups.items()), key=lambda lesson: -lesson.count)


def error_pattern(call: ToolCall) -> str:
    """Returns a call's error with its particular values masked, so that like failures match."""
    lines = as_text(call.result).strip().splitlines() or ["no message"]
    line = clip(lines[-1] if lines[0].startswith("Traceback") else lines[0], 2 * _PATTERN_CHARS)
    for value in call.args.values():  # a name or a place that the error quotes back without quotation marks
        if isinstance(value, str) and value[:1].isupper() and value.replace(" ", "").isalpha() and len(value) > 2:
            line = re.sub(rf"(?<![\w'\"`]){value}(?!\w)", "<value>", line)
    return clip(_masked(line), _PATTERN_CHARS)


def _masked(line: str) -> str:
    def mask(match: re.Match[str]) -> str:
        plain = match.lastgroup == "status" or (match.lastgroup == "id" and not _is_value(match[0]))
        return match[0] if plain else f"<{match.lastgroup}>"

    return _VALUE.sub(mask, line)


def _is_value(token: str) -> bool:
    """Tells whether a token is a particular value, unlike `user_id` or `NOT_FOUND`, which say what went wrong."""
    return is_identifier(token) and not token.replace("_", "").isalpha()


def _lesson(tool: str, pattern: str, cases: list[tuple[ToolCall, ToolCall | None]]) -> Lesson:
    fixes = [(_changed(failed, worked), failed, worked) for failed, worked in cases if worked]
    usual = Counter(changed for changed, _, _ in fixes).most_common(1)
    example = next((fix for fix in fixes if fix[0] == usual[0][0]), None)
    return Lesson(
        tool=tool,
        pattern=pattern,
        count=len(cases),
        example=clip(as_text(cases[0][0].result), 2 * _PATTERN_CHARS),
        recovered=len(fixes),
        changed=example[0] if example else (),
        worked_next=_in_words(*example) if example else None,
    )


def _changed(failed: ToolCall, worked: ToolCall) -> tuple[str, ...]:
    return tuple(name for name in failed.args | worked.args if failed.args.get(name) != worked.args.get(name))


def _in_words(changed: tuple[str, ...], failed: ToolCall, worked: ToolCall) -> str:
    if not changed:
        return "the same call worked later"
    parts = []
    for name in changed:
        before, after = (json.dumps(call.args.get(name), ensure_ascii=False) for call in (failed, worked))
        parts.append(f"{name} ({before} -> {after})" if len(before + after) <= _EXAMPLE_CHARS else name)
    return f"it worked after changing {', '.join(parts)}"
