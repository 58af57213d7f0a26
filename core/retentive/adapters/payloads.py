"""Keeping a framework's payloads as JSON without losing a byte, and reading the text in them."""

from typing import Any

from retentive.formats.native import is_base64
from retentive.formats.payloads import plain, restored
from retentive.types.content import readable
from retentive.types.plain import jsonable


def packed(value: object) -> Any:
    """Converts a payload to JSON data for `Message.native`, marking bytes so that `unpacked` can restore them."""
    return jsonable(plain(value))


def unpacked(data: Any) -> Any:
    """Returns a copy of what `packed` made, with its bytes restored."""
    return restored(data)


def payload_text(payload: object) -> str:
    """Returns the strings of a server-side tool's result, one to a line, without its ids, media and encrypted parts."""
    return "\n".join(line for line in readable(jsonable(payload)).split("\n") if not is_base64(line))
