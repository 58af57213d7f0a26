"""Estimating the tokens of images, documents, audio and video from their size.

The rates for images and pages are Anthropic's, and those for a second of audio or video are Gemini's.
"""

import base64
import binascii
import re
import struct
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
_MOVIE_HEADER = re.compile(rb"mvhd([\x00\x01])\x00{3}")
_LONGEST_SECONDS = 86_400
"""A header that claims more does not know the length."""
_JPEG_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}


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
    if pixels := _pixels(data):
        return min(max(pixels // _PIXELS_PER_TOKEN, _SMALLEST_IMAGE), _LARGEST_IMAGE)
    if data[8:16] == b"WAVEfmt " and (rate := int.from_bytes(data[28:32], "little")):
        return 1 + _AUDIO_PER_SECOND * len(data) // rate
    if (seconds := _mp4_seconds(data)) and ("audio" in kind or "video" in kind):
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


def _mp4_seconds(data: bytes) -> int:
    """Reads the length of an MP4, M4A or QuickTime file from its movie header, rounded up. Returns 0 if it has none."""
    if data[4:8] != b"ftyp" or not (header := _MOVIE_HEADER.search(data)):
        return 0
    with suppress(struct.error):
        per_second, length = struct.unpack_from(">16xIQ" if header[1] == b"\1" else ">8xII", data, header.end())
        if 0 < length <= per_second * _LONGEST_SECONDS:
            return int(-(-length // per_second))
    return 0


def _pixels(data: bytes) -> int:
    """Reads the area of a PNG, GIF or JPEG from its header. Returns 0 for anything else."""
    width = height = 0
    with suppress(struct.error):
        if data[12:16] == b"IHDR":
            width, height = struct.unpack_from(">II", data, 16)
        elif data.startswith(b"GIF8"):
            width, height = struct.unpack_from("<HH", data, 6)
        elif data.startswith(b"\xff\xd8"):
            at = 2
            while (segment := struct.unpack_from(">BBH", data, at))[0] == 0xFF and segment[1] not in _JPEG_FRAMES:
                at += 2 + segment[2]
            height, width = struct.unpack_from(">HH", data, at + 5) if segment[0] == 0xFF else (0, 0)
    return width * height
