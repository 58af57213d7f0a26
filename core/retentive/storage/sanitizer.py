"""Turning what is about to be stored into plain JSON, within the limits and with secrets masked."""

import json
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass, replace
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import cache, lru_cache
from pathlib import PurePath
from typing import Any
from uuid import UUID

from retentive.errors import InvalidInputError
from retentive.formats.native import rewritten
from retentive.storage.entry import Entry
from retentive.storage.secrets import MASK, Masker
from retentive.types import ToolCall
from retentive.types.limits import ENTRY_CHARS, METADATA_CHARS, NESTING, at_most, require_bounded

_STRUCTURE = frozenset(
    re.findall(
        r"\w+",
        """id parent target tip prompt trace distilled node ref quotes first last request made_at source_ids last_write
        tool_call_id result_node shared_by fingerprint thread agent project scope role status kind category tier section
        group""",
    )
)
"""The fields of Retentive's own records that hold no one's text. Masking one would break a link between rows."""
_ENVELOPE = 4
"""Levels that Retentive's own records add around the user's data."""
_REMEMBERED_TEXTS = 1024


class Sanitizer:
    """A converter of values to storable JSON, within the limits and with secrets masked."""

    def __init__(self, masker: Masker | None) -> None:
        self.masker = masker
        self._mask: Callable[[str], str] = masker or (lambda text: text)

    def for_one_write(self) -> "Sanitizer":
        """Returns one that masks a text only once, though it recurs in a message, its native form and its trace.

        It holds the latest texts unmasked, so it must not outlive the write.
        """
        sanitizer = Sanitizer(self.masker)
        sanitizer._mask = lru_cache(_REMEMBERED_TEXTS)(self._mask)
        return sanitizer

    def serialize(self, value: object) -> str:
        """Returns a value as masked JSON, or raises `InvalidInputError` if it is too large."""
        masked = not isinstance(value, Entry) or value.LIFECYCLE.exported  # the rest is the store's own bookkeeping
        body = json.dumps((self if masked else _VERBATIM).plain(value), ensure_ascii=False, separators=(",", ":"))
        at_most(len(body), ENTRY_CHARS, "The item, with all that it carries,")
        return body

    def text(self, text: str) -> str:
        """Returns `text` as it would be stored."""
        return self._mask(well_formed(text))

    def plain(self, value: object, depth: int = 0) -> Any:
        """Returns a value as masked JSON data."""
        if type(value) is str:
            return self.text(value)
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
            return self._record(value, depth + 1)
        if isinstance(value, Mapping):
            return {self.text(str(key)): self._item(str(key), item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return [self.plain(item, depth + 1) for item in value]
        if isinstance(value, date):
            return value.isoformat()
        if isinstance(value, UUID | Decimal | PurePath):
            return self.text(str(value))
        if hasattr(value, "tolist"):
            return self.plain(value.tolist(), depth + 1)
        raise InvalidInputError(
            f"A value of type {type(value).__name__} cannot be stored. Use text, numbers, dates, lists and dicts."
        )

    def _item(self, name: str, value: object, depth: int) -> Any:
        if self.masker and self.masker.hides(name, value):
            return MASK
        return (_VERBATIM if name == "source_ids" else self).plain(value, depth)

    def _record(self, record: Any, depth: int) -> dict[str, Any]:
        plain = {}
        for name, default in _defaults(record.__class__):
            value = getattr(record, name)
            if type(value) is not type(default) or value != default:
                if type(value) in (int, bool):
                    plain[name] = value
                    continue
                if type(value) is not str and isinstance(value, dict | list | Mapping):
                    require_bounded(value, f"The {name}", METADATA_CHARS if name == "metadata" else ENTRY_CHARS)
                plain[name] = self._field(record, name, value, depth)
        if "metadata" in plain:
            at_most(len(json.dumps(plain["metadata"], ensure_ascii=False)), METADATA_CHARS, "The metadata")
        return plain

    def _field(self, record: Any, name: str, value: object, depth: int) -> Any:
        if type(value) is not str and is_dataclass(value):
            return self.plain(value, depth)
        if (
            self.masker is None
            or name in _STRUCTURE
            or name in getattr(record, "UNMASKED", ())
            or name == "verbatim"
            or (name == "name" and isinstance(record, ToolCall))
        ):
            return _VERBATIM.plain(value, depth)
        if name == "native":
            message = replace(record, native=_VERBATIM.plain(value, depth))
            return rewritten(message, self._mask, self.plain, metadata=True)
        if name in ("digest", "parameters"):
            return self._in_fixed_shape(_VERBATIM.plain(value, depth))
        return self.plain(value, depth)

    def _in_fixed_shape(self, value: Any) -> Any:
        """Masks data whose keys code depends on, such as a JSON schema. A digest's `values` has text for keys."""
        if isinstance(value, dict):
            return {
                key: item
                if key in ("type", "key", "source", "required") and not isinstance(item, dict)
                else (self.plain if key == "values" else self._in_fixed_shape)(item)
                for key, item in value.items()
            }
        return list(map(self._in_fixed_shape, value)) if isinstance(value, list) else self.plain(value)


_VERBATIM = Sanitizer(None)


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which no UTF-8 file can hold, with U+FFFD."""
    return text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


@cache
def _defaults(kind: Any) -> list[tuple[str, object]]:
    return [
        (field.name, field.default if field.default_factory is MISSING else field.default_factory())
        for field in fields(kind)
    ]
