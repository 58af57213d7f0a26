"""Images, documents, audio and video in no provider's form, so that they can cross from one to another."""

import base64
import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from retentive.formats.payloads import Json

PDF = "application/pdf"
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
"""The images that OpenAI, Anthropic and Bedrock all take."""
DOCUMENT_TYPES = {
    "pdf": PDF,
    "csv": "text/csv",
    "doc": "application/msword",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "xls": "application/vnd.ms-excel",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "html": "text/html",
    "txt": "text/plain",
    "md": "text/markdown",
}
_DATA_URL = re.compile(r"data:([^;,]+)[^,]{0,200};base64,")
_CONTAINERS = ("content", "parts", "output", "toolResult", "functionResponse", "function_response")
_GEMINI_FILES = "generativelanguage.googleapis.com"


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file that is held as standard base64, or is at a web address. An image of unknown type is `image/*`."""

    media_type: str
    data: str | None = None
    url: str | None = None
    name: str | None = None

    @property
    def is_common_image(self) -> bool:
        """Tells whether this is an image that most providers take."""
        return self.media_type in (*IMAGE_TYPES, "image/*")

    @property
    def address(self) -> str:
        """Returns the web address, or a data URL."""
        return self.url or f"data:{self.media_type};base64,{self.data}"

    @property
    def file_name(self) -> str:
        """Returns a document's name with the extension of its type, by which OpenAI knows it."""
        extension = next(name for name, media_type in DOCUMENT_TYPES.items() if media_type == self.media_type)
        return f"{(self.name or 'document').removesuffix(f'.{extension}')}.{extension}"


def attachments_in(payload: Any) -> Iterator[Attachment]:
    """Yields the files in a native payload, except those that only their own provider can fetch."""
    if isinstance(payload, list):
        for item in payload:
            yield from attachments_in(item)
    elif isinstance(payload, dict):
        try:
            found = _attachment(payload)
        except (KeyError, TypeError, AttributeError, ValueError):  # the writer warns of all that it was not given
            return
        yield from [found] if found else attachments_in([payload.get(key) for key in _CONTAINERS])


def _attachment(block: Json) -> Attachment | None:
    kind = block.get("type")
    if kind is None:
        return _from_untyped(block)
    if kind in ("image_url", "input_image", "document_url", "video_url"):
        address = block.get("image_url" if kind == "input_image" else kind)
        usual = {"document_url": PDF, "video_url": None}.get(kind, "image/*")
        return _at(address["url"] if isinstance(address, dict) else address, usual)
    if kind == "input_audio":
        return _held(f"audio/{block[kind]['format']}", block[kind]["data"])
    if kind == "input_file" or (kind == "file" and "file" in block):
        file = block.get("file", block)
        data, name = file.get("file_data"), file.get("filename")
        if data and not _DATA_URL.match(data):
            return _held(mimetypes.guess_type(name or "")[0] or PDF, data, name)
        return _at(data or file.get("file_url"), None, name)
    if kind in ("image", "document", "file", "audio", "video", "media"):  # Anthropic's and LangChain's
        source = block.get("source", block)
        media_type = source.get("media_type") or source.get("mime_type")
        data = source.get("data") or source.get("base64")
        if source.get("type") == "text":
            data = base64.b64encode(data.encode()).decode()
        usual = {"image": "image/*", "document": PDF}.get(kind)
        return _held(media_type, data, block.get("title")) if data else _at(source.get("url"), media_type or usual)
    return None


def _from_untyped(block: Json) -> Attachment | None:
    """Reads Gemini's parts, Bedrock's blocks and PydanticAI's binary content."""
    if block.get("kind") == "binary":
        return _held(block["media_type"], block["data"])
    if blob := block.get("inlineData") or block.get("inline_data"):
        return _held(blob.get("mimeType") or blob.get("mime_type"), blob["data"])
    if file := block.get("fileData") or block.get("file_data"):
        return _at(file.get("fileUri") or file.get("file_uri"), file.get("mimeType") or file.get("mime_type"))
    for kind in ("image", "document", "video", "audio"):
        if file := block.get(kind):
            media_type = DOCUMENT_TYPES[file["format"]] if kind == "document" else f"{kind}/{file['format']}"
            return _held(media_type, file["source"]["bytes"], file.get("name"))
    return None


def _held(media_type: str | None, data: str, name: str | None = None) -> Attachment | None:
    standard = "".join(data.split()).replace("-", "+").replace("_", "/")  # Google's SDK writes the URL-safe alphabet
    standard += "=" * (-len(standard) % 4)
    base64.b64decode(standard, validate=True)
    return Attachment(media_type, standard, name=name) if media_type else None


def _at(address: str | None, media_type: str | None, name: str | None = None) -> Attachment | None:
    if address and (header := _DATA_URL.match(address)):
        return _held(header[1], address[header.end() :], name)
    url = urlsplit(address or "")
    if url.scheme not in ("http", "https") or url.hostname == _GEMINI_FILES:
        return None
    if media_type in (None, "image/*"):
        media_type = mimetypes.guess_type(url.path)[0] or media_type
    return Attachment(media_type, url=address, name=name) if media_type else None
