"""Reading a text file however it was saved."""

import re
import warnings
from pathlib import Path

from retentive.errors import InvalidInputError, RetentiveWarning
from retentive.types.limits import FILE_BYTES, at_most

_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "cp950"),
]
"""Unicode, and one Windows code page for each script. Two for the same script cannot be told apart."""


def read_bytes(path: Path) -> bytes:
    """Reads a whole file that is within the limit of size."""
    try:
        at_most(path.stat().st_size, FILE_BYTES, str(path), "bytes")
        return path.read_bytes()
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}. Give the path of a file.") from error


def read_text(path: Path) -> str:
    """Reads a text file in any common encoding and with any line endings. It warns if the encoding is a guess."""
    return decoded(read_bytes(path), path)


def decoded(data: bytes, path: Path) -> str:
    """Turns the bytes of a text file into its text."""
    from charset_normalizer import from_bytes

    # Left to choose, the library may prefer a code page's reading of text that is plainly UTF-8.
    encodings = ["utf_8"] if _is_utf_8(data) else _ENCODINGS
    found = from_bytes(data, cp_isolation=encodings, threshold=100 if len(encodings) == 1 else 0.2).best()
    if found is None:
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


def _is_utf_8(data: bytes) -> bool:
    """Tells whether bytes are valid UTF-8, without the control bytes that UTF-16 has in their place."""
    return data.decode("utf-8", "ignore").encode() == data and not re.search(rb"[\0-\x06]", data[:1000])
