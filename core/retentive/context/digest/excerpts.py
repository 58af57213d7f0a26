"""The text of the files that are being worked on, as it was last read or written."""

from dataclasses import dataclass, replace
from itertools import groupby

from retentive.context.tokens import TokenCounter
from retentive.types import ToolCall
from retentive.workspace.arguments import command_of, file_edits
from retentive.workspace.calls import same_file

_MOST_PARTS, _PART_CHARS, _ALL_CHARS = 40, 24_000, 80_000
_FRESH_STEPS, _FRESH_STEPS_IF_CHANGED = 15, 60
"""After this many steps without a touch, a file is no longer being worked on."""
_LEAST_TOKENS, _LARGE_TOKENS = 150, 400


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A part of a file, with the edits made to it since."""

    path: str
    text: str
    step: int
    written: bool = False
    """Whether the agent wrote this text. What it has just written is what it is likeliest to change again."""
    outdated: bool = False
    """Whether a command has changed the file since, in a way that is not known."""


def after_reading(readings: list[Excerpt], path: str, output: str, step: int) -> list[Excerpt]:
    """Adds what was read. Other parts of the file stay, since a large one is read a piece at a time."""
    text = output[-_PART_CHARS:]
    kept = [each for each in readings if not (same_file(each.path, path) and each.text in text and not each.written)]
    return _bounded([*kept, Excerpt(path, text, step)]) if text.strip() else kept


def after_change(readings: list[Excerpt], path: str, call: ToolCall, step: int) -> list[Excerpt]:
    """Applies a call's change of a file to what is known of it."""
    others = [each for each in readings if not same_file(each.path, path)]
    known = [each for each in readings if same_file(each.path, path)]
    edits = () if command_of(call) else file_edits(call)
    replacements = [pair for edit in edits if edit.path == path for pair in edit.replacements]
    if not replacements:  # a command or a patch, after which the text is not known
        return [*others, *(replace(each, outdated=True) for each in known)]
    for old, new in replacements:
        known = [replace(each, text=each.text.replace(old, new, 1)) for each in known if old and each.text not in old]
        known.append(Excerpt(path, new[:_PART_CHARS], step, written=True))
    return _bounded([*others, *known])


def readings_text(readings: list[Excerpt], step: int, max_tokens: int, count: TokenCounter, in_view: str) -> str:
    """Renders the parts that are likeliest to be needed, except those that are `in_view`."""
    changed = {each.path for each in readings if each.written or each.outdated}
    touched = {each.path: each.step for each in sorted(readings, key=lambda each: each.step)}
    fresh = [
        (each, count(each.text))
        for each in readings
        if step - touched[each.path] < (_FRESH_STEPS_IF_CHANGED if each.path in changed else _FRESH_STEPS)
    ]

    def need(reading: Excerpt, tokens: int) -> float:
        weight = 1 + 2 * (reading.path in changed) + reading.written
        return weight / (1 + tokens / _LARGE_TOKENS) / (10 + step - (reading.step + touched[reading.path]) / 2)

    fresh.sort(key=lambda pair: need(*pair), reverse=True)
    chosen: list[Excerpt] = []
    for reading, tokens in fresh:
        if reading.text in in_view or any(reading.text in each.text for each in chosen):
            continue
        room = max_tokens - 2 - (0 if any(each.path == reading.path for each in chosen) else count(_heading([reading])))
        if tokens > room >= _LEAST_TOKENS:
            start = reading.text[: int(len(reading.text) * 0.9 * room / tokens)].rpartition("\n")[0]
            reading, tokens = replace(reading, text=start), count(start)
        if reading.text and tokens <= room:
            chosen.append(reading)
            max_tokens = room - tokens
    files = (list(parts) for _, parts in groupby(sorted(chosen, key=lambda each: each.path), lambda each: each.path))
    return "\n".join(_heading(parts) + "\n…\n".join(each.text for each in parts) for parts in files)


def _heading(parts: list[Excerpt]) -> str:
    caveat = " (a command has changed it since)" if any(each.outdated for each in parts) else ""
    return f"Parts of {parts[0].path}, as last seen{caveat}:\n"


def _bounded(readings: list[Excerpt]) -> list[Excerpt]:
    readings = sorted(readings, key=lambda each: each.step)[-_MOST_PARTS:]
    while sum(len(each.text) for each in readings) > _ALL_CHARS:
        del readings[0]
    return readings
