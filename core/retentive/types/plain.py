"""Turning whatever a tool or a framework produced into text or plain JSON data."""

import json
from typing import Any

from retentive.types.limits import require_bounded

_NESTING = 200
"""A tool's result is stored as text, so it may be deeper than data that is stored as such."""


def as_text(value: object) -> str:
    """Returns a tool's result as a model would be shown it."""
    if value is None or isinstance(value, str):
        return value or ""
    plain = jsonable(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def error_text(error: BaseException) -> str:
    """Formats the failure of a run or a tool as a trace records it."""
    return f"{type(error).__name__}: {error}"


def jsonable(value: object) -> Any:
    """Converts any value to plain JSON data. What has no JSON form becomes its `str`."""
    from pydantic_core import to_json

    require_bounded(value, "The data", nesting=_NESTING)
    try:
        return json.loads(to_json(value, fallback=str, inf_nan_mode="strings", bytes_mode="base64"))
    except ValueError:  # a lone surrogate, which only the standard library lets through
        return json.loads(json.dumps(value, default=str), parse_constant=str)
