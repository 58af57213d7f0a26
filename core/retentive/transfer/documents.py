"""Reading a document as Markdown, whose headings say where each passage is."""

import io
import re
import zipfile
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path

from retentive.data.facts import Details
from retentive.errors import InvalidInputError, RetentiveError, needs_extra
from retentive.storage.sanitizer import well_formed
from retentive.transfer.decoding import BinaryFileError, decoded
from retentive.transfer.pdf import read_pdf
from retentive.transfer.report import MEDIA, PARTLY_READ, Report
from retentive.types.limits import FILE_BYTES, NAME_CHARS, TEXT_CHARS, at_most

_MARKUP_BYTES = 50_000_000
"""Parsing HTML or a Word file's XML takes many times its size in memory."""
_NESTING_TAG = re.compile(r"<(/?)(?:div|span|section|blockquote|table|[uo]l|font|[biu]|em|strong)[\s>]", re.IGNORECASE)
_DEEPEST = 2000
_STRAY_NULS = 3
"""Text may have this many NULs, and one more in every hundred characters."""
_NOT_CONTENT = ["head", "script", "style", "template", "noscript", "nav", "svg"]
_UNREAD_IN_WORD = {"oMath": "equations", "oMathPara": "equations", "fldSimple": "computed fields"}
_OFFICE_CONTAINER = bytes.fromhex("d0cf11e0")
"""How a .doc begins, and a .docx that has a password."""


def file_memory(path: Path) -> tuple[str, Details]:
    """Reads a file on the disk as a memory's text and details, and warns of what could not be read."""
    try:
        at_most(path.stat().st_size, FILE_BYTES, str(path), "bytes")
        data = path.read_bytes()
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}. Give the path of a file.") from error
    memory = read_document(path, data, report := Report())
    report.issue_warnings()
    return memory


def read_document(path: Path, data: bytes, report: Report, *, renamed: bool = False) -> tuple[str, Details]:
    """Returns a memory's text and details. The path is its key, so adding it again makes a new version, not a copy.

    `renamed` says that the path is only a name, and no place on this disk.
    """
    text = _text_of(path, data, report)
    if not text.strip():
        is_scan = data and path.suffix.lower() == ".pdf"
        cause = "has no text, as a scan has none. Run OCR on it" if is_scan else "is empty"
        raise InvalidInputError(f"{path} {cause}. There is nothing to remember.")
    at_most(len(text), TEXT_CHARS, str(path))
    source = well_formed(path.as_posix() if renamed else str(path.resolve()))
    return text, Details(kind="file", title=well_formed(path.name), source=source, key=f"file:{source}"[-NAME_CHARS:])


def _text_of(path: Path, data: bytes, report: Report) -> str:
    if path.suffix.lower() == ".doc":
        raise InvalidInputError(f"{path} is in Word's old format. Save it as .docx.")
    if (reader := _READERS.get(path.suffix.lower())) is None or not data:
        return _plain(data, path, report)
    try:
        with needs_extra("documents"):
            return reader(data, path, report)
    except RetentiveError:
        raise
    except RecursionError as error:
        raise InvalidInputError(f"{path} is nested too deeply to be read. Save it as plain text.") from error
    except Exception as error:  # the parsers raise errors of many kinds for a damaged file
        raise InvalidInputError(
            f"{path} is damaged, or is no {path.suffix} file ({error!s:.120}). Save it again."
        ) from error


def _plain(data: bytes, path: Path, report: Report) -> str:
    text = decoded(data, path, trial := Report())
    if text.count("\0") > _STRAY_NULS + len(text) // 100:
        raise BinaryFileError(f"{path} is a binary file, not text. Convert it to text or Markdown first.")
    report.warnings += trial.warnings
    return text


def _html(data: bytes, path: Path, report: Report) -> str:
    at_most(len(data), _MARKUP_BYTES, str(path), "bytes")
    html = _plain(data, path, report)
    # Parsing takes time by the square of the depth.
    if max(accumulate(-1 if closes else 1 for closes in _NESTING_TAG.findall(html)), default=0) > _DEEPEST:
        raise InvalidInputError(f"{path} is nested over {_DEEPEST:,} deep. Save it as plain text.")
    return _markdown(html, report)


def _markdown(html: str, report: Report) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "html5lib")  # it closes the tags that HTML lets a page leave open
    for tag in page(_NOT_CONTENT):
        tag.extract()
    report.leave_out(MEDIA, count=len(page("img")))
    converter = MarkdownConverter(
        heading_style="atx",
        strip=["a", "img"],
        escape_asterisks=False,
        escape_underscores=False,
        sup_symbol="^",
        sub_symbol="~",
    )
    return str(converter.convert_soup(page)).strip()


def _word(data: bytes, path: Path, report: Report) -> str:
    import mammoth

    if data.startswith(_OFFICE_CONTAINER):
        raise InvalidInputError(f"{path} has a password, or is in Word's old format. Save it as .docx, with none.")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist() if member.filename.endswith((".xml", ".rels")))
    at_most(unpacked, _MARKUP_BYTES, str(path), "bytes of markup")
    unread_image = mammoth.images.img_element(lambda _: {"src": ""})
    converted = mammoth.convert_to_html(io.BytesIO(data), convert_image=unread_image)
    ignored = {re.split("[:}]", each.message)[-1] for each in converted.messages}  # each ends in an element's name
    if unread := " and ".join(sorted({kind for name, kind in _UNREAD_IN_WORD.items() if name in ignored})):
        report.warn_of(PARTLY_READ, f"{path} has {unread}, which are not read. To keep their text, save it as a PDF.")
    return _markdown(converted.value, report)


def _rtf(data: bytes, path: Path, report: Report) -> str:
    from striprtf.striprtf import rtf_to_text

    at_most(len(data), _MARKUP_BYTES, str(path), "bytes")
    return str(rtf_to_text(_plain(data, path, report))).strip()


_READERS: dict[str, Callable[[bytes, Path, Report], str]] = {
    ".html": _html,
    ".htm": _html,
    ".xhtml": _html,
    ".pdf": read_pdf,
    ".docx": _word,
    ".rtf": _rtf,
}
