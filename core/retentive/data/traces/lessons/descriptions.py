"""Putting a fix into words."""

import json
from collections.abc import Mapping

from retentive.data.traces.entries import TraceCall
from retentive.types import ToolCall
from retentive.types.text import clip
from retentive.workspace.arguments import command_of, replacement_in
from retentive.workspace.commands import files_edited, main_part, parts_of, sets_up
from retentive.workspace.shell import Words

_VALUES_CHARS, _COMMAND_CHARS, _EDIT_CHARS, _MOST_FILES = 60, 140, 160, 3


def fix_in_words(failed: TraceCall, calls: Mapping[str, TraceCall]) -> str | None:
    """Says what got past a failure. Returns None if nothing did, or if `calls` lacks one that the fix names."""
    fix = failed.failure.fix if failed.failure else None
    if fix is None or any(id not in calls for id in (fix.retry, *fix.steps)):
        return None
    retry = calls[fix.retry].call
    steps = " and ".join(dict.fromkeys(_step(calls[id].call, failed.call) for id in fix.steps))
    if fix.changed and main_part(retry):
        return f"it worked as {quoted(main_part(retry))}" + (f" after {steps}" if steps else "")
    if fix.changed:
        return f"it worked after changing {', '.join(_change(name, failed.call, retry) for name in fix.changed)}"
    return f"it worked after {steps}" if steps else "the same call worked later"


def quoted(command: Words) -> str:
    """Returns a command on one line, in backticks."""
    return f"`{clip(' '.join(command), _COMMAND_CHARS)}`"


def _step(call: ToolCall, failed: ToolCall) -> str:
    if setting_up := [part for part in parts_of(call) if sets_up(part) and part not in parts_of(failed)]:
        return " and ".join(map(quoted, setting_up[-2:]))
    command, files = command_of(call), files_edited(call, failed)
    if command and (not files or (len(command) <= _COMMAND_CHARS and "\n" not in command)):
        return quoted((command,))
    if files:
        return f"editing {', '.join(files[:_MOST_FILES])}{_difference(call)}"
    return f"calling {call.name}({', '.join(call.args)})"


def _difference(edit: ToolCall) -> str:
    """Shows the lines that an edit changed, if they are short."""
    old, new = ([line.strip() for line in text.splitlines()] for text in replacement_in(edit) or ("", ""))
    removed, added = (
        " ".join(each for each in old if each not in new),
        " ".join(each for each in new if each not in old),
    )
    if not 0 < len(removed + added) <= _EDIT_CHARS:
        return ""
    return (
        f" (`{removed}` -> `{added}`)"
        if removed and added
        else f" (adding `{added}`)"
        if added
        else f" (removing `{removed}`)"
    )


def _change(name: str, failed: ToolCall, worked: ToolCall) -> str:
    before, after = (json.dumps(call.args.get(name), ensure_ascii=False, default=str) for call in (failed, worked))
    return f"{name} ({before} -> {after})" if len(before + after) <= _VALUES_CHARS else name
