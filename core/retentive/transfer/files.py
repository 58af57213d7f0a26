"""Reading a text file however it was saved."""

import os
import warnings
from pathlib import Path

from retentive.data.facts import Details
from retentive.errors import InvalidInputError, RetentiveWarning
from retentive.storage.sanitizer import well_formed
from retentive.types.limits import FILE_BYTES, NAME_CHARS, at_most

_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "cp950"),
]
"""Unicode, and one Windows code page for each script. Two for the same script cannot be told apart."""


def read_text(path: Path) -> str:
    """Reads a text file in any common encoding and with any line endings. It warns if the encoding is a guess."""
    try:
        at_most(path.stat().st_size, FILE_BYTES, str(path), "bytes")
        data = path.read_bytes()
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}. Give the path of a text file.") from error
    return decoded(data, path)


def decoded(data: bytes, path: Path) -> str:
    """Turns the bytes of a text file into its text."""
    from charset_normalizer import from_bytes

    if (found := from_bytes(data, cp_isolation=_ENCODINGS).best()) is None:
        raise InvalidInputError(f"{path} is a binary file, or text in an unusual encoding. Save it as UTF-8 text.")
    if not found.encoding.startswith(("utf", "ascii")):
        warnings.warn(
            f"{path} is not Unicode, and was read as {found.encoding}. If its letters look wrong, save it as UTF-8.",
            RetentiveWarning,
            stacklevel=2,
        )
    text = str(found)
    # Joined files have a byte order mark in the middle; DOS tools end one with Ctrl-Z.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    text = text.lstrip("\ufeff").rstrip("\x1a\0")
    if "\0" in text:
        raise InvalidInputError(f"{path} is a binary file, not text. Convert it to text or Markdown first.")
    return text


def file_memory(path: str | os.PathLike[str], text: str | None = None) -> tuple[str, Details]:
    """Reads a file as a memory. Its path is its key, so adding it again makes a new version rather than a copy."""
    file = Path(path).expanduser()
    text = read_text(file) if text is None else text
    if not text.strip():
        raise InvalidInputError(f"{file} is empty. There is nothing to remember.")
    source = well_formed(str(file.resolve()))
    return text, Details(kind="file", title=well_formed(file.name), source=source, key=f"file:{source}"[-NAME_CHARS:])
