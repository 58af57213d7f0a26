"""Estimating the tokens of images, documents, audio and video from their size.

The rates for images and pages are Anthropic's, and those for a second of audio or video are Gemini's.
"""

import base64
import binascii
import io
import math
import re
import zlib
from contextlib import suppress

UNSIZED = 1000
"""For a medium that is given by a link or an id."""
_PIXELS_PER_TOKEN, _SMALLEST_IMAGE, _LARGEST_IMAGE = 750, 258, 1600
"""Providers scale a larger image down."""
_PER_PAGE = 2300
"""A PDF's page is sent both as text and as an image."""
_AUDIO_PER_SECOND, _AUDIO_BYTES_PER_SECOND = 32, 16_000
_VIDEO_PER_SECOND, _VIDEO_BYTES_PER_SECOND = 300, 250_000
_TEXT_BYTES_PER_TOKEN, _PACKED_BYTES_PER_TOKEN, _LARGEST_PACKED = 3, 10, 8000
"""Most of a large Word file or archive is not text."""
_PAGE = re.compile(rb"/Type\s*/Page\b")
_OBJECT_STREAM = re.compile(rb"/Type\s*/ObjStm\b.{0,300}?stream\r?\n", re.DOTALL)
_MOST_INFLATED = 1 << 22
_LONGEST_SECONDS = 86_400
"""A header that claims more does not know the length."""


def media_tokens(encoded: str, described_as: str) -> int:
    """Estimates the tokens of a medium, given as base64 or a data URL, with any words that tell its type."""
    header, _, body = encoded.partition(",") if encoded.startswith("data:") else ("", "", encoded)
    try:
        data = base64.urlsafe_b64decode(body.rstrip("=") + "==")
    except (binascii.Error, ValueError):
        return UNSIZED
    kind = f"{header} {described_as}"
    if data.startswith(b"%PDF") or "pdf" in kind:
        return _PER_PAGE * max(_pages(data), 1)
    if not data.lstrip().startswith(b"<") and (pixels := _pixels(data)):  # an SVG is sent as text
        return min(max(pixels // _PIXELS_PER_TOKEN, _SMALLEST_IMAGE), _LARGEST_IMAGE)
    if seconds := _seconds(data):
        return seconds * (_VIDEO_PER_SECOND if "video" in kind else _AUDIO_PER_SECOND)
    if "audio" in kind:
        return 1 + _AUDIO_PER_SECOND * len(data) // _AUDIO_BYTES_PER_SECOND
    if "video" in kind:
        return _VIDEO_PER_SECOND * (1 + len(data) // _VIDEO_BYTES_PER_SECOND)
    if "image" in kind:
        return _LARGEST_IMAGE
    if b"\0" not in data[:4096]:
        return 1 + len(data) // _TEXT_BYTES_PER_TOKEN
    return min(1 + len(data) // _PACKED_BYTES_PER_TOKEN, _LARGEST_PACKED)


def _pages(pdf: bytes) -> int:
    count = len(_PAGE.findall(pdf))
    for stream in _OBJECT_STREAM.finditer(pdf):  # since PDF 1.5, page objects may be compressed
        with suppress(zlib.error):
            count += len(
                _PAGE.findall(zlib.decompressobj().decompress(memoryview(pdf)[stream.end() :], _MOST_INFLATED))
            )
    return count


def _seconds(data: bytes) -> int:
    """Reads the length of a recording or an MP4 film, rounded up. Returns 0 if the file does not give one."""
    from tinytag import TinyTag, TinyTagException

    with suppress(TinyTagException):
        seconds = TinyTag.get(file_obj=io.BytesIO(data), tags=False).duration or 0
        return math.ceil(seconds) if 0 < seconds <= _LONGEST_SECONDS else 0
    return 0


def _pixels(data: bytes) -> int:
    """Reads the area of an image from its header. Returns 0 for anything else."""
    import imagesize

    width, height = imagesize.get(io.BytesIO(data))
    return int(max(width, 0) * max(height, 0))
