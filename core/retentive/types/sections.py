"""The headings of a stored document, which say where in its file a passage is."""

import re
from collections.abc import Iterator

_PROSE = (".md", ".markdown", ".mdx", ".txt", ".html", ".htm", ".xhtml", ".pdf", ".docx", ".rtf")
"""In other files, such as source code, a line that starts with # is no heading."""
_FENCE_OR_HEADING = re.compile(r"^(?:(```|~~~)|#{1,6} +(\S.*))", re.MULTILINE)


def has_sections(kind: str, source: str | None) -> bool:
    """Tells whether a memory is a file whose text is stored as Markdown."""
    return kind == "file" and (source or "").lower().endswith(_PROSE)


def headings(text: str) -> Iterator[tuple[int, str]]:
    """Yields the offset and the words of each heading outside a block of code."""
    fence = None
    for match in _FENCE_OR_HEADING.finditer(text):
        if match[1] and fence in (None, match[1]):
            fence = None if fence else match[1]
        elif match[2] and not fence:
            yield match.start(), match[2].strip("#* ")


def section_starts(text: str) -> list[int]:
    """Returns where each section starts. A heading with no text of its own goes with the next."""
    starts, last = [0], None
    for offset, _ in headings(text):
        since = text[:offset] if last is None else text[last:offset].partition("\n")[2]
        if since.strip():
            starts.append(offset)
        last = offset
    return starts


def heading_of(text: str, end: int) -> str | None:
    """Returns the heading of the passage that ends at `end`."""
    return max(headings(text[:end]), default=(0, None))[1]
