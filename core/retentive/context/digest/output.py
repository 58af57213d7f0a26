"""Reading what a command printed: its verdict, its diffs and tracebacks, and the lines that are worth keeping."""

import difflib
import re
from itertools import takewhile

from retentive.context.digest.episodes import Detail, best_of, values_in
from retentive.types.text import clip

TROUBLE = re.compile(
    r"\b(?:errors?|fail(?:ed|ure|ing)?|fatal|denied|not found|panic)\b|\w(?:Error|Exception)\b|^E  ", re.I
)
LINE_CHARS = 160
_WRAPPER = re.compile(r"^(?:</?\w+>|<(\w+)>-?\d+</\1>|```\w*|observation:)$", re.IGNORECASE)
_VERDICT = re.compile(
    r"\b\d+ (?:tests? |examples?, \d+ )?(?:passed|failed|passing|failing|failures?|errors?|problems?)\b|^Ran \d+ tests?"
    r"|^(?:OK|FAILED|PASS|FAIL)(?: \(.*\))?$|^test result:|^Tests?(?: run)?:|^[#ℹ] (?:pass|fail) \d"
    r"|^(?:ok|FAIL)\s+\S+\s+\d|^BUILD (?:SUCCESS|FAIL)|no tests ran|^All checks passed|^Success: no issues"
)
_FAILING_TEST = re.compile(r"^(?:FAILED|ERROR|FAIL:?|ERROR:|--- FAIL:|not ok|[✖✕●]) +\S|\berror(?: TS\d+|\[\w+\])?: ")
_FRAME = re.compile(r'^File "[^"]+", line \d+|^at \S.*:\d+|^[\w./-]+\.\w+:\d+: (?:in |\w+Error)')
_DIFF_FILE = re.compile(r"^\+\+\+ (?:b/)?(\S+)")
_MOST_LINES, _MOST_CHANGED, _READ_CHARS = 10, 6, 500_000


def printed_lines(output: str) -> list[str]:
    """Returns an output's lines, without blank ones, rules and the tags that a harness puts around it."""
    if len(output) > _READ_CHARS:
        output = f"{output[: _READ_CHARS // 2]}\n{output[-_READ_CHARS // 2 :]}"
    lines = (clip(line.strip().strip("=_ "), LINE_CHARS) for line in output.splitlines() if line.strip("=-_ \t"))
    return [line for line in lines if line and not _WRAPPER.match(line)]


def verdict_in(output: str) -> str | None:
    """Returns what a test runner, a compiler or a linter concluded, if the output has that."""
    return "; ".join([line for line in printed_lines(output)[-12:] if _VERDICT.search(line)][-2:]) or None


def failing_in(output: str) -> list[str]:
    """Returns the first lines that name a failing test or a compiler's error."""
    lines = (line for line in printed_lines(output) if _FAILING_TEST.search(line) and not _VERDICT.search(line))
    return list(dict.fromkeys(lines))[:4]


def notable_lines(output: str, *, is_source: bool = False) -> list[Detail]:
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
            worth += 8 * bool(TROUBLE.search(line) or line == last_frame) + 6 * (number == len(lines) - 1)
            worth += 14 * bool(_VERDICT.search(line))
        if shape not in shapes or worth:  # a log says one thing a thousand times
            details.append(Detail([line], {value: price / 2 for value, price in values_in(line).items()}, worth))
        shapes.add(shape)
    return best_of(details, _MOST_LINES // 2 if is_source else _MOST_LINES)


def changed_lines(old: str, new: str) -> list[Detail]:
    """Returns the lines in which an edit's two texts differ, each from a little before its first difference."""
    before, after = (text[: _READ_CHARS // 10].splitlines() for text in (old, new))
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
