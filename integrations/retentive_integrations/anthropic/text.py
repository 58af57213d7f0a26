"""The edits that the memory tool makes to a text, and the form in which Claude expects to be shown one."""

from collections.abc import Mapping, Sequence

from retentive import InvalidInputError

_LISTED_LEVELS = 2
_MOST_LINES_NAMED = 20


def numbered(text: str, view_range: Sequence[int] | None = None) -> str:
    """Returns a text's lines with their numbers. A range counts from 1, includes its end, and may end with -1."""
    lines = list(enumerate(text.split("\n"), 1))
    if view_range:
        if not isinstance(view_range, list) or [type(each) for each in view_range] != [int, int]:
            raise InvalidInputError("view_range is the numbers of the first and the last line, such as [1, 20].")
        first, last = view_range
        lines = lines[max(first - 1, 0) : None if last == -1 else last]
    return "\n".join(f"{number:>6}\t{line}" for number, line in lines)


def listing(shown_as: str, folder: str, sizes: Mapping[str, int]) -> str:
    """Returns a folder's line, and those of what is not hidden within two levels of it."""
    lines = [f"{_size(sum(size for path, size in sizes.items() if not path.endswith('/')))}\t{shown_as}"]
    for path in sorted(sizes, key=lambda path: path.split("/")):
        names = path.removeprefix(folder).strip("/").split("/")
        if len(names) <= _LISTED_LEVELS and not any(name.startswith(".") for name in names):
            lines.append(f"{_size(sizes[path])}\t{path}")
    return "\n".join(lines)


def line_of(text: str, part: str) -> int:
    """Returns the number of the line on which `part` starts, and raises unless it occurs exactly once."""
    count = text.count(part)
    if count == 0:
        raise InvalidInputError("No replacement was performed: old_str is not in the file. View it, and copy exactly.")
    numbers, at = list[int](), text.find(part)
    while at != -1 and len(numbers) < _MOST_LINES_NAMED:
        numbers.append(text.count("\n", 0, at) + 1)
        at = text.find(part, at + 1)
    if count > 1:
        raise InvalidInputError(
            f"No replacement was performed: old_str occurs {count} times, in lines {', '.join(map(str, numbers))}. "
            "Give more of the text around it."
        )
    return numbers[0]


def inserted(text: str, after_line: int, addition: str) -> str:
    """Returns a text with lines added after the given one, or with 0 at its start. The result ends with a newline."""
    lines = text.removesuffix("\n").split("\n") if text else []
    if type(after_line) is not int or not 0 <= after_line <= len(lines):
        raise InvalidInputError(f"insert_line is {after_line!r:.80}, and must be a number from 0 to {len(lines)}.")
    return "\n".join([*lines[:after_line], addition.rstrip("\n"), *lines[after_line:]]).removesuffix("\n") + "\n"


def _size(count: int) -> str:
    unit, size = next((unit, count / 1024**power) for power, unit in enumerate("BKMGT") if count < 1024 ** (power + 1))
    return f"{size:.{0 if size.is_integer() else 1}f}{unit}"
