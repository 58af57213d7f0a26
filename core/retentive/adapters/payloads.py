"""Keeping a framework's payloads as JSON without losing a byte, and reading the text in them."""

import base64
from collections.abc import Iterator, Mapping
from typing import Any

from retentive.types.plain import jsonable

_BYTES = "__bytes__"
_NOT_TEXT = {"type", "kind", "block_type", "part_kind", "id", "status", "media_type", "mime_type", "base64", _BYTES}
_OPAQUE = ("encrypted", "signature")


def packed(value: object) -> Any:
    """Converts a payload to JSON data for `Message.native`, marking bytes so that `unpacked` can restore them."""
    return jsonable(_marked(value))


def unpacked(data: Any) -> Any:
    """Returns a copy of what `packed` made, with its bytes restored."""
    if isinstance(data, list):
        return list(map(unpacked, data))
    if not isinstance(data, dict):
        return data
    if data.keys() == {_BYTES}:
        return base64.b64decode(data[_BYTES])
    return {key: unpacked(value) for key, value in data.items()}


def payload_text(payload: object) -> str:
    """Returns the strings of a server-side tool's result, one to a line, without its ids, media and encrypted parts."""
    return "\n".join(_strings(packed(payload)))


def _marked(value: object) -> object:
    if isinstance(value, bytes | bytearray):
        return {_BYTES: base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {key: _marked(each) for key, each in value.items()}
    return list(map(_marked, value)) if isinstance(value, list | tuple) else value


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        is_media = data.get("type") == "base64" or data.get("kind") == "binary"
        for key, value in () if is_media else data.items():
            if key not in _NOT_TEXT and not key.endswith("_id") and not any(word in key for word in _OPAQUE):
                yield from _strings(value)
    elif isinstance(data, list):
        for each in data:
            yield from _strings(each)
    elif isinstance(data, str) and data and not (data.startswith("data:") and ";base64," in data[:200]):
        yield data
