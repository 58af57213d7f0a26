"""Turning what is about to be stored into plain JSON, within the limits and with secrets masked."""

import json
import math
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import cache
from pathlib import PurePath
from typing import Any
from uuid import UUID

from retentive.errors import InvalidInputError
from retentive.storage.secrets import MASK, Masker
from retentive.types.limits import ENTRY_CHARS, METADATA_CHARS, NESTING, at_most

_SIGNATURES = ("signature", "thought_signature", "encrypted_content")
_ENVELOPE = 4
"""Levels that Retentive's own records add around the user's data."""


class Sanitizer:
    """A converter of values to storable JSON, within the limits and with secrets masked."""

    def __init__(self, masker: Masker | None) -> None:
        self.masker = masker

    def serialize(self, value: object) -> str:
        """Returns a value as masked JSON, or raises `InvalidInputError` if it is too large."""
        body = json.dumps(self._plain(value, 0, False), ensure_ascii=False, separators=(",", ":"))
        at_most(len(body), ENTRY_CHARS, "The item, with all that it carries,")
        return body

    def text(self, text: str) -> str:
        """Returns `text` as it would be stored."""
        text = well_formed(text)
        return self.masker(text) if self.masker else text

    def _plain(self, value: object, depth: int, native: bool) -> Any:
        if isinstance(value, Enum):
            value = value.value
        if isinstance(value, str):
            return self.text(value)
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float):
            if not math.isfinite(value):
                raise InvalidInputError(f"{value} cannot be stored, since JSON has no such number. Use None or text.")
            return value
        if depth > NESTING + _ENVELOPE:
            raise InvalidInputError(f"The data is nested more than {NESTING} deep, or contains itself. Flatten it.")
        if is_dataclass(value):
            return self._record(value, depth + 1, native)
        if isinstance(value, Mapping):
            return {self.text(str(key)): self._field(str(key), item, depth + 1, native) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            items = ((item, self._plain(item, depth + 1, native)) for item in value)
            # A provider refuses a signed block that was changed, and accepts a message without it.
            return [plain for item, plain in items if not (native and _is_signed(item) and plain != item)]
        if isinstance(value, date):
            return value.isoformat()
        if isinstance(value, UUID | Decimal | PurePath):
            return self.text(str(value))
        if hasattr(value, "tolist"):
            return self._plain(value.tolist(), depth + 1, native)
        raise InvalidInputError(
            f"A value of type {type(value).__name__} cannot be stored. Use text, numbers, dates, lists and dicts."
        )

    def _field(self, name: str, value: object, depth: int, native: bool) -> Any:
        return MASK if self.masker and self.masker.hides(name, value) else self._plain(value, depth, native)

    def _record(self, record: Any, depth: int, native: bool) -> dict[str, Any]:
        plain = {}
        for name, default in _defaults(record.__class__):
            value = getattr(record, name)
            if type(value) is not type(default) or value != default:
                plain[name] = self._plain(value, depth, native or name == "native")
        if "metadata" in plain:
            at_most(len(json.dumps(plain["metadata"], ensure_ascii=False)), METADATA_CHARS, "The metadata")
        return plain


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which no UTF-8 file can hold, with U+FFFD."""
    return text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _is_signed(block: object) -> bool:
    return isinstance(block, Mapping) and any(block.get(key) for key in _SIGNATURES)


@cache
def _defaults(kind: Any) -> list[tuple[str, object]]:
    return [
        (field.name, field.default if field.default_factory is MISSING else field.default_factory())
        for field in fields(kind)
    ]
