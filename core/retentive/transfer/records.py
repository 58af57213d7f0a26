"""Reading JSON and JSON Lines a record at a time, so that a file of any size takes little memory."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

from retentive.types.limits import NESTING, RECORD_CHARS

UNDECODED = re.compile("[\udc80-\udcff]")
"""Matches a byte that is not UTF-8, in a file that is large enough to be decoded as it is read."""
NOT_UTF_8 = "it is not UTF-8, as a file this large must be. Convert it."
_BLANK = re.compile(r"[\s\x1e\0\ufeff]*")
"""A crash can leave a run of NULs between two lines."""
_READ_CHARS = 1 << 20
_LONGEST_TOKEN = 12
"""An error this near the end of what has been read may only be a value that goes on."""


class FileRecord(NamedTuple):
    """A value at the top of a file, an item of an array there, or a row of a table."""

    value: Any
    line: int
    array: int | None
    """The number of the top-level array that it is an item of."""
    end: int
    """How many characters of the file have been read."""


class Damage(NamedTuple):
    """A stretch of a file that cannot be parsed."""

    line: int
    cause: str
    skipped: str = ""
    """A sentence that says what was skipped, if that is more than one line."""


def records(stream: TextIO, *, split_arrays: bool = True) -> Iterator[FileRecord | Damage]:
    """Yields a file's records. After damage it goes on from the next line that opens a record."""
    cursor, arrays = _Cursor(stream), 0
    while opening := cursor.peek():
        if opening == "[" and split_arrays:
            arrays += 1
            yield from _items(cursor, arrays)
        else:
            yield cursor.record(None)


def _items(cursor: "_Cursor", array: int) -> Iterator[FileRecord | Damage]:
    """Yields the items of the array that starts at the cursor."""
    first_line, column = cursor.line, cursor.column
    cursor.skip()
    while cursor.peek() not in ("]", ""):
        yield (item := cursor.record(array))
        if (following := cursor.peek()) == ",":
            cursor.skip()
        elif not following or (following == "[" and cursor.column <= column):  # the file or its line was torn
            if isinstance(item, Damage):
                return
            break
        elif following != "]" and isinstance(item, FileRecord):
            yield Damage(cursor.line, _not_json("a ',' or ']' is missing"))
    if cursor.peek() == "]":
        cursor.skip()
    else:
        yield Damage(first_line, _not_json("the array that starts here is cut short"))


class _Cursor:
    """A position in a stream of JSON, of which only the current record is held in memory."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._decoder = json.JSONDecoder(strict=False, parse_constant=_refuse_constant)
        self._text, self._at, self._dropped = "", 0, 0
        self.line, self.column = 1, 0

    def peek(self) -> str:
        """Moves to the next character that is not blank, and returns it, or "" at the end."""
        while True:
            self._move_to(_BLANK.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def skip(self) -> None:
        self._move_to(self._at + 1)

    def record(self, array: int | None) -> FileRecord | Damage:
        """Reads the value that starts here. If it is damaged, moves on to where the next one starts."""
        line, column = self.line, self.column
        parsed = self._parse()
        if not isinstance(parsed, Damage):
            value, end = parsed
            self._move_to(end)
            return FileRecord(value, line, array, self._dropped + end)
        while self._skip_line() and not (self.peek() in ("{", "[") and self.column <= column):
            pass
        if not self.peek() and (array or self.line > line + 1):
            return parsed._replace(skipped=f"The file was read up to line {line}, column {column + 1}.")
        if self.line > line + 1:
            return parsed._replace(skipped=f"Lines {line} to {self.line - 1} were left out.")
        return parsed

    def _parse(self) -> tuple[Any, int] | Damage:
        """Returns the value that starts here and the position of its end, without moving."""
        while len(self._text) - self._at <= RECORD_CHARS:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut_short = error.pos + _LONGEST_TOKEN >= len(self._text) or "Unterminated" in error.msg
                if not (cut_short and self._read_more()):
                    return self._damage(error)
            except RecursionError:
                return Damage(self.line, f"nested over {NESTING} deep. Flatten it.")
            except ValueError as error:  # NaN, or a number of thousands of digits
                return Damage(self.line, _not_json(f"{error!s:.60}"))
            else:
                if end < len(self._text) or not self._read_more():
                    undecoded = not self._text.isascii() and UNDECODED.search(self._text, self._at, end)
                    return Damage(self.line, NOT_UTF_8) if undecoded else (value, end)
        return Damage(
            self.line, f"one conversation or line has over {RECORD_CHARS:,} characters, or is never closed. Split it."
        )

    def _damage(self, error: json.JSONDecodeError) -> Damage:
        """Says where a syntax error is, in plain words if it is a common one."""
        before, after = self._text[self._at : error.pos], self._text[error.pos : error.pos + 20].lstrip()
        is_indented = before.partition("\n")[0].strip() in ("[", "{", "[{")
        # In JSON Lines, a line that was cut short is only noticed on the next.
        if not after or "Unterminated" in error.msg or ("\n" in before and not is_indented):
            cause = "it is cut short" if is_indented or "\n" not in before.rstrip() else "it is not closed on this line"
        elif after.startswith(("```", "//", "/*", "#")):
            cause = "it has a comment or a Markdown fence"
        elif before.rstrip().endswith(",") and after[0] in "}]":
            cause = "it has a comma with nothing after it"
        else:
            cause = error.msg.removesuffix(" at")
        return Damage(self.line + before.count("\n") * is_indented, _not_json(cause))

    def _skip_line(self) -> bool:
        """Moves to the start of the next line, and tells whether there is one."""
        while (end := self._text.find("\n", self._at)) < 0:
            self._move_to(len(self._text))
            if not self._read_more():
                return False
        self._move_to(end + 1)
        return True

    def _move_to(self, position: int) -> None:
        last_break = self._text.rfind("\n", self._at, position)
        self.column = self.column + position - self._at if last_break < 0 else position - last_break - 1
        self.column -= self._text.count("\0", max(self._at, last_break), position)  # they are no indentation
        self.line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        if more := self._stream.read(max(min(held, RECORD_CHARS - held), _READ_CHARS)):
            self._text, self._dropped, self._at = self._text[self._at :] + more, self._dropped + self._at, 0
        return bool(more)


def _not_json(cause: str) -> str:
    return f"not valid JSON ({cause})."


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} must be null or a number")
