"""Reading JSON and JSON Lines a record at a time, so that a file of any size takes little memory."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from retentive.errors import InvalidInputError
from retentive.types.limits import NESTING, RECORD_CHARS

_BLANK = re.compile(r"[\s\x1e]*")
_READ_CHARS = 1 << 20
_LONGEST_TOKEN = 12
"""An error this near the end of what has been read may only be a value that goes on."""


class FileRecord(NamedTuple):
    """A value at the top of a file, or an item of an array there."""

    value: Any
    line: int
    array: int | None
    """Which of the file's arrays it is an item of."""
    end: int
    """How many characters of the file have been read."""


def records(path: Path, stream: TextIO) -> Iterator[FileRecord]:
    """Yields a file's records. An error names the line."""
    reader, arrays = _Reader(path, stream), 0
    while opening := reader.peek():
        if opening != "[":
            yield reader.record(None)
            continue
        arrays += 1
        first_line = reader.line
        reader.skip()
        while reader.peek() != "]":
            yield reader.record(arrays)
            if (following := reader.peek()) not in (",", "]"):
                raise _not_json(path, reader.line if following else first_line, "Expecting ',' or ']'")
            if following == ",":
                reader.skip()
        reader.skip()


@contextmanager
def at_line(path: Path, line: int) -> Iterator[None]:
    """Adds the file and the line to any `InvalidInputError` that the block raises."""
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}, line {line}: {error} Nothing was imported.") from error


def json_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Yields each whole JSON value in a text, with the line on which it starts."""
    reader = _Reader(path, io.StringIO(text))
    while reader.peek():
        record = reader.record(None)
        yield record.line, record.value


class _Reader:
    def __init__(self, path: Path, stream: TextIO) -> None:
        self._path, self._stream = path, stream
        self._decoder = json.JSONDecoder(strict=False, parse_constant=_refuse_constant)
        self._text, self._at, self._dropped, self.line = "", 0, 0, 1

    def peek(self) -> str:
        """Moves to the next character that is not blank, and returns it, or "" at the end."""
        while True:
            self._move_to(_BLANK.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def skip(self) -> None:
        self._at += 1

    def record(self, array: int | None) -> FileRecord:
        line = self.line
        while True:
            try:
                with at_line(self._path, line):
                    value, end = self._decoder.raw_decode(self._text, self._at)
                if end < len(self._text) or not self._read_more():
                    self._move_to(end)
                    return FileRecord(value, line, array, self._dropped + end)
            except json.JSONDecodeError as error:
                cut_short = error.pos + _LONGEST_TOKEN >= len(self._text) or "Unterminated" in error.msg
                if not (cut_short and self._read_more()):
                    # In JSON Lines, a line that was cut short is only noticed on the next.
                    spans_lines = self._text[self._at : self._at + 200].partition("\n")[0].strip() in ("[", "{", "[{")
                    further = self._text.count("\n", self._at, error.pos) if spans_lines else 0
                    raise _not_json(self._path, line + further, error.msg) from error
            except RecursionError as error:
                raise InvalidInputError(
                    f"{self._path}, line {line}: nested over {NESTING} deep. Flatten it."
                ) from error
            except InvalidInputError:
                raise
            except ValueError as error:  # a number of thousands of digits
                raise _not_json(self._path, line, str(error)[:60]) from error

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        if held > RECORD_CHARS:
            raise InvalidInputError(
                f"{self._path}, line {self.line}: one conversation or line has over {RECORD_CHARS:,} characters, "
                "or is never closed. Split it. Nothing was imported."
            )
        if more := self._stream.read(max(min(held, RECORD_CHARS - held), _READ_CHARS)):
            self._text, self._dropped, self._at = self._text[self._at :] + more, self._dropped + self._at, 0
        return bool(more)


def _not_json(path: Path, line: int, cause: str) -> InvalidInputError:
    return InvalidInputError(f"{path}, line {line}: not valid JSON ({cause}). Nothing was imported.")


def _refuse_constant(name: str) -> None:
    raise InvalidInputError(f"{name} is not valid JSON. Write null or a number.")
