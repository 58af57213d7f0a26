"""Reading a text file however it was saved."""

import codecs
import os
from pathlib import Path

from retentive.data.facts import Details
from retentive.errors import InvalidInputError
from retentive.storage.sanitizer import well_formed
from retentive.types.limits import FILE_BYTES, NAME_CHARS, at_most

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or UTF-32, with any line endings. Legacy code pages cannot be told apart, so they are refused."""
    try:
        at_most(path.stat().st_size, FILE_BYTES, str(path), "bytes")
        data = path.read_bytes()
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}. Give the path of a text file.") from error
    encoding = _encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInputError(
            f"{path}, line {line}: byte 0x{data[error.start]:02x} is not {encoding.upper()} text. The file is binary, "
            "or in a code page such as Windows-1252; save it as UTF-8."
        ) from error
    # Joined files have a byte order mark in the middle; DOS tools end one with Ctrl-Z.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    text = text.lstrip("\ufeff").rstrip("\x1a\0")
    if "\0" in text:
        raise InvalidInputError(f"{path} is a binary file, not text. Convert it to text or Markdown first.")
    return text


def file_memory(path: str | os.PathLike[str], text: str | None = None) -> tuple[str, Details]:
    """A file as a memory. Its path is its key, so adding it again makes a new version rather than a copy."""
    file = Path(path).expanduser()
    text = read_text(file) if text is None else text
    if not text.strip():
        raise InvalidInputError(f"{file} is empty. There is nothing to remember.")
    source = well_formed(str(file.resolve()))
    return text, Details(kind="file", title=well_formed(file.name), source=source, key=f"file:{source}"[-NAME_CHARS:])


def _encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[:4000:2].count(0), data[1:4000:2].count(0)
    if max(even, odd) > min(len(data), 4000) // 5 > 2 * min(even, odd):  # mostly ASCII, in UTF-16 with no mark
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"
