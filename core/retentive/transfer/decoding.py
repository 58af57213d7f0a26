"""Turning a text file's bytes into text, however it was saved."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from retentive.errors import InvalidInputError
from retentive.transfer.report import Report

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "cp950"),
]
"""Unicode, and one Windows code page for each script. Two for the same script cannot be told apart."""
_TORN_JSON = re.compile(r'^\[?\{".*[\udc80-\udcff]$', re.MULTILINE)
"""Matches a line of JSON that was cut in the middle of a character, which says nothing of the file's encoding."""


class BinaryFileError(InvalidInputError):
    """Raised for a file that is not text, such as an image."""


def decoded(data: bytes, path: Path, report: Report) -> str:
    """Returns a file's text with Unix line endings. A guessed encoding or a lost character is a warning."""
    if _is_utf_8(data):  # the library may prefer a code page, and rules out UTF-8 for one torn character
        text = data.decode("utf-8", "replace")
        if text.count("\ufffd") > data.count("\ufffd".encode()):
            report.warnings.append(f"{path} is UTF-8, but some of its bytes are not. They were read as \ufffd.")
    elif (found := _best_reading(data)) is None:
        raise BinaryFileError(
            f"{path} is a binary file, or text in an unusual encoding. Unpack it, or save it as UTF-8 text."
        )
    else:
        text = str(found)
        if not found.encoding.startswith(("utf", "ascii")):
            report.warnings.append(
                f"{path} is not Unicode, and was read as {found.encoding}. If its letters look wrong, save it as UTF-8."
            )
    # Joined files have a byte order mark in the middle; DOS tools end one with Ctrl-Z.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    return text.lstrip("\ufeff").rstrip("\x1a\0")


def _best_reading(data: bytes) -> "CharsetMatch | None":
    from charset_normalizer import from_bytes

    return from_bytes(data, cp_isolation=_ENCODINGS).best()


def _is_utf_8(data: bytes) -> bool:
    """Tells whether bytes have no more broken characters than sound ones beyond ASCII, and are not UTF-16."""
    if 5 * len(re.findall(rb"[\0-\x06]+", start := data[:1000])) > len(start):
        return False
    with suppress(UnicodeDecodeError):
        data.decode()
        return True
    text = _TORN_JSON.sub("", data.decode("utf-8", "surrogateescape"))
    broken = len(text) - len(text.encode("utf-8", "ignore").decode())
    return broken <= len(text) - len(text.encode("ascii", "ignore")) - broken
