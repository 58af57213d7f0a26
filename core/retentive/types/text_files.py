"""Changing the text of a file that a message holds as base64."""

import base64
import re
from collections.abc import Callable

_ENCODED = re.compile(r"(data:[^,\s]{0,200};base64,)?(?=[\w+/-]{12})", re.ASCII)
_ONLY_BASE64 = re.compile(r"[A-Za-z0-9+/]{64,}={0,2}")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_SAMPLE = 256
_STANDARD_ALPHABET = str.maketrans("-_", "+/", "\r\n")


def with_file_text(encoded: str, change: Callable[[str], str]) -> str | None:
    """Returns base64, or a data URL, with its text passed through `change`. Returns None unless it holds UTF-8 text.

    The bytes decide and not the media type, which each format keeps in another place and many leave out.
    """
    if not (opening := _ENCODED.match(encoded)):
        return None
    header, start = opening[0], opening.end()
    try:
        sample = _decoded(encoded[start : start + 2 * _SAMPLE].translate(_STANDARD_ALPHABET)[:_SAMPLE])
        # A PDF may be all text, and would break if its offsets moved.
        if _CONTROL.search(sample) or sample.startswith(b"%PDF"):
            return None
        text = _decoded(encoded[start:].translate(_STANDARD_ALPHABET)).decode()
    except ValueError:
        return None
    # LlamaIndex holds a file as the bytes of its base64, which are then encoded again.
    changed = with_file_text(text, change) or (text if _ONLY_BASE64.fullmatch(text) else change(text))
    return encoded if changed == text else header + base64.b64encode(changed.encode()).decode()


def _decoded(data: str) -> bytes:
    return base64.b64decode(data + "=" * (-len(data) % 4), validate=True)
