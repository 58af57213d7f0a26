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
from retentive.transfer.report import MEDIA, Report
from retentive.types.limits import FILE_BYTES, NAME_CHARS, TEXT_CHARS, at_most

_MARKUP_BYTES = 50_000_000
"""Parsing HTML or a Word file's XML takes many times its size in memory."""
_NESTING_TAG = re.compile(r"<(/?)(?:div|span|section|blockquote|table|[uo]l|font|[biu]|em|strong)[\s>]", re.IGNORECASE)
_DEEPEST = 2000
_STRAY_NULS = 3
"""Text may have this many NULs, and one more in every hundred characters."""
_NOT_CONTENT = ["head", "script", "style", "template", "noscript", "nav", "svg"]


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
        cause = "has no text, as a scan has none. Run OCR on it" if path.suffix.lower() == ".pdf" else "is empty"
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


def _pdf(data: bytes, path: Path, report: Report) -> str:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    try:
        pages = [page.extract_text().strip() for page in PdfReader(io.BytesIO(data)).pages]
    except FileNotDecryptedError as error:
        raise InvalidInputError(f"{path} is locked with a password. Save a copy that has none.") from error
    if any(pages) and (blank := [str(number) for number, text in enumerate(pages, 1) if not text]):
        reason = (
            f"{path} has no text on {len(blank)} of its pages ({', '.join(blank):.200}). If they are scans, run OCR."
        )
        report.leave_out("pages with no text", reason, len(blank))
        report.warnings.append(reason)
    # The space keeps a page's own "# 1" from being taken for a heading.
    texts = (f"\n{text}".replace("\n#", "\n #") for text in pages)
    return "\n\n".join(f"## Page {number}\n{text}" for number, text in enumerate(texts, 1) if text.strip())


def _word(data: bytes, path: Path, report: Report) -> str:
    import mammoth

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist() if member.filename.endswith((".xml", ".rels")))
    at_most(unpacked, _MARKUP_BYTES, str(path), "bytes of markup")
    unread_image = mammoth.images.img_element(lambda _: {"src": ""})
    return _markdown(mammoth.convert_to_html(io.BytesIO(data), convert_image=unread_image).value, report)


def _rtf(data: bytes, path: Path, report: Report) -> str:
    from striprtf.striprtf import rtf_to_text

    at_most(len(data), _MARKUP_BYTES, str(path), "bytes")
    return str(rtf_to_text(_plain(data, path, report))).strip()


_READERS: dict[str, Callable[[bytes, Path, Report], str]] = {
    ".html": _html,
    ".htm": _html,
    ".xhtml": _html,
    ".pdf": _pdf,
    ".docx": _word,
    ".rtf": _rtf,
}
