"""Reading a PDF as Markdown, with a heading for each page and one for what its form was filled in with."""

import io
import re
import unicodedata
from pathlib import Path
from typing import Any

from retentive.errors import InvalidInputError
from retentive.transfer.report import PARTLY_READ, Report

_LIGATURES = re.compile(r"[\ufb00-\ufdff\ufe70-\ufefc]+")
"""A typesetter's joined letters, and the forms that Arabic letters take within a word."""


def read_pdf(data: bytes, path: Path, report: Report) -> str:
    """Returns a PDF's text, and warns of pages that have none."""
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    try:
        document = PdfReader(io.BytesIO(data))
        pages = list(map(_page_text, document.pages))
    except FileNotDecryptedError as error:
        raise InvalidInputError(f"{path} is locked with a password. Save a copy that has none.") from error
    sections = {f"Page {number}": text for number, text in enumerate(pages, 1)}
    try:
        fields = (document.get_fields() or {}).items()
        sections["Form"] = "\n".join(f"{name}: {_filled_in(field.value)}" for name, field in fields if field.value)
    except Exception:  # pypdf raises errors of many kinds for a form that breaks the standard
        report.warn_of(PARTLY_READ, f"{path} has a form that cannot be read. To keep its entries, print it to a PDF.")
    if any(sections.values()) and (blank := [str(number) for number, text in enumerate(pages, 1) if not text]):
        reason = f"{path} has no text on {len(blank)} of its pages ({', '.join(blank):.200})."
        report.warn_of("pages with no text", f"{reason} If they are scans, run OCR.", len(blank))
    # The space keeps a page's own "# 1" from being taken for a heading.
    texts = {heading: f"\n{text}".replace("\n#", "\n #") for heading, text in sections.items() if text}
    return "\n\n".join(f"## {heading}\n{text}" for heading, text in texts.items())


def _page_text(page: Any) -> str:
    """Returns what is printed on a page, and then what someone has typed on it."""
    annotations = (each.get_object() for each in page.annotations) if isinstance(page.annotations, list) else ()
    typed = (each for each in annotations if isinstance(each, dict) and each.get("/Subtype") == "/FreeText")
    text = "\n".join([page.extract_text(), *(str(each["/Contents"]) for each in typed if "/Contents" in each)])
    return _LIGATURES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text.strip())


def _filled_in(value: object) -> str:
    """Words a form field's value. A button's is a name such as /Yes, and a signature's is a dictionary."""
    from pypdf.generic import NameObject

    if isinstance(value, list):
        return ", ".join(map(_filled_in, value))
    return "signed" if isinstance(value, dict) else value[1:] if isinstance(value, NameObject) else str(value)
