import base64
import struct

import pytest

from retentive.context.media import media_tokens


@pytest.mark.parametrize(
    ("header", "kind", "tokens"),
    [
        (struct.pack(">B11xII", 0, 1000, 119_500), "video/mp4", 120 * 300),
        (struct.pack(">B19xIQ", 1, 600, 36_000), "audio/mp4", 60 * 32),
        (struct.pack(">B11xII", 0, 1000, 0xFFFFFFFF), "video/mp4", 300),
        (struct.pack(">B11xII", 0, 0, 5), "video/mp4", 300),
        (bytes(6), "video/mp4", 300),
    ],
)
def test_an_mp4_is_counted_by_its_length_if_its_header_gives_one(header, kind, tokens):
    file = b"\0\0\0\x10ftypisom\0\0\0\0" + b"\0\0\0\x74moov\0\0\0\x6cmvhd" + header
    assert media_tokens(base64.b64encode(file).decode(), kind) == tokens
