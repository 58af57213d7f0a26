"""Choosing the lines of a command's output, a diff or an edit that are worth keeping."""

import difflib
import re
from itertools import takewhile

from retentive.context.digest.episodes import Detail, best_of, values_in
from retentive.types.text import clip
from retentive.workspace.outputs import Output
from retentive.workspace.verdicts import is_verdict, tells_of_trouble

LINE_CHARS = 160
_FRAME = re.compile(r'^File "[^"]+", line \d+|^at \S.*:\d+|^[\w./-]+\.\w+:\d+: (?:in |\w+Error)')
_DIFF_FILE = re.compile(r"^\+\+\+ (?:b/)?(\S+)")
_MOST_LINES, _MOST_CHANGED, _READ_CHARS = 10, 6, 50_000


def printed_lines(output: Output) -> list[str]:
    """Returns an output's lines as a digest quotes them: short, and without rules and fences."""
    lines = (clip(line.strip("=_ \t"), LINE_CHARS) for line in output.lines if line.strip("=-_ \t"))
    return [line for line in lines if line and not line.startswith("```")]


def notable_lines(output: Output, *, is_source: bool = False) -> list[Detail]:
    """Picks the errors and where they arose, the lines with paths or ids, and the end, where a verdict is.

    With `is_source` the output is the text of files, in which an error is only mentioned.
    """
    lines = list(dict.fromkeys(printed_lines(output)))
    if any(map(_DIFF_FILE.match, lines)):
        return _diff(lines)
    last_frame = next((line for line in reversed(lines) if _FRAME.match(line)), None)
    details, shapes = [], set()
    for number, line in enumerate(lines):
        shape, worth = re.sub(r"\d+", "0", line), 1.5 * (number == 0)
        if _FRAME.match(line) and line != last_frame:
            continue
        if not is_source:
            worth += 8 * bool(tells_of_trouble(line) or line == last_frame) + 6 * (number == len(lines) - 1)
            worth += 14 * is_verdict(line)
        if shape not in shapes or worth:  # a log says one thing a thousand times
            details.append(Detail([line], {value: price / 2 for value, price in values_in(line).items()}, worth))
        shapes.add(shape)
    return best_of(details, _MOST_LINES // 2 if is_source else _MOST_LINES)


def changed_lines(old: str, new: str) -> list[Detail]:
    """Returns the lines in which an edit's two texts differ, each from a little before its first difference."""
    before, after = (text[:_READ_CHARS].splitlines() for text in (old, new))
    details: list[Detail] = []
    for change, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        removed, added = before[start:end], after[new_start:new_end]
        if change == "replace" and len(removed) == len(added) == 1 and len(removed[0]) > LINE_CHARS:
            same = takewhile(lambda pair: pair[0] == pair[1], zip(*removed, *added, strict=False))
            skipped = max(len(list(same)) - 30, 0)
            removed, added = [removed[0][skipped:]], [added[0][skipped:]]
        for sign, lines in (("-", removed), ("+", added)) if change != "equal" else ():
            details += (_change(f"{sign} {line.strip()}") for line in lines if any(map(str.isalnum, line)))
    return best_of(details, _MOST_CHANGED)


def _diff(lines: list[str]) -> list[Detail]:
    details = []
    for line in lines:
        if changed := _DIFF_FILE.match(line):
            details.append(Detail([f"diff of {changed[1]}"], {changed[1]: 4.0}, 8))
        elif line[0] in "+-" and not line.startswith("---") and any(map(str.isalnum, line)):
            details.append(_change(line))
    return best_of(details, _MOST_LINES)


def _change(line: str) -> Detail:
    line = clip(line, LINE_CHARS)
    return Detail([line], {value: price / 2 for value, price in values_in(line).items()}, 7 if line[0] == "+" else 4)
