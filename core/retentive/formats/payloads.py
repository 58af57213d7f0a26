"""A provider's messages as plain JSON that can be stored, and back again."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum
from typing import Any

from retentive.errors import InvalidInputError, RetentiveError
from retentive.types import Message
from retentive.types.limits import NESTING, require_bounded

Json = dict[str, Any]

_BYTES = "retentive:bytes"
"""Lists the keys beside it whose base64 values came as bytes. In a list, where bytes have no key, it holds them."""


def plain(value: Any, depth: int = 0) -> Any:
    """Copies dicts, lists and an SDK's objects into plain JSON data, from which `restored` gets any bytes back."""
    if not depth:
        require_bounded(value, "The message", nesting=2 * NESTING)
    if depth > 2 * NESTING:  # within an SDK's object
        raise InvalidInputError(f"The message is nested more than {NESTING} deep, or contains itself. Flatten it.")
    if hasattr(value, "model_dump"):
        value = _dumped(value)
    if isinstance(value, Mapping):
        binary = {key: _encoded(item) for key, item in value.items() if isinstance(item, bytes | bytearray)}
        copy = {key: binary[key] if key in binary else plain(item, depth + 1) for key, item in value.items()}
        return {**copy, _BYTES: list(binary)} if binary else copy
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, bytes | bytearray):
        return {_BYTES: _encoded(value)}
    return value.value if isinstance(value, Enum) else value


def restored(value: Any) -> Any:
    """Copies stored data into the form in which it came."""
    if isinstance(value, list):
        return [restored(item) for item in value]
    if not isinstance(value, dict):
        return value
    binary = value.get(_BYTES, ())
    if isinstance(binary, str):
        return base64.b64decode(binary)
    # This reads both alphabets, and a placeholder for a signature is in the other.
    return {
        k: base64.urlsafe_b64decode(item) if k in binary else restored(item) for k, item in value.items() if k != _BYTES
    }


def _encoded(data: bytes | bytearray) -> str:
    return base64.b64encode(data).decode()


def _dumped(model: Any) -> Any:
    if not hasattr(model, "to_dict"):
        return model.model_dump(exclude_none=True)
    # OpenAI's and Anthropic's objects name the fields that their SDK added, and that the API would refuse.
    data = model.to_dict(mode="json", exclude_none=True, exclude_unset=False, warnings=False)
    for name in getattr(model, "__api_exclude__", ()):
        if name != "content":
            data.pop(name, None)
    for name in ("content", "output"):
        if isinstance(getattr(model, name, None), list):
            data[name] = getattr(model, name)
    return data


def listed(given: Any) -> list[Any]:
    """Returns one message or reply, or many, as a list of plain data."""
    single = isinstance(given, Mapping | str) or hasattr(given, "model_dump") or not isinstance(given, Iterable)
    return [plain(item) for item in ([given] if single else given)]


@contextmanager
def reading(provider: str, item: object) -> Iterator[None]:
    """Turns a failure to find a format's fields in `item` into an error that says so."""
    if not isinstance(item, dict):
        raise InvalidInputError(f"A message for {provider} is a dict or its SDK's object, not {item!r:.80}.")
    try:
        yield
    except RetentiveError:
        raise
    except (LookupError, TypeError, AttributeError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else "a field has the wrong type or is empty"
        raise InvalidInputError(f"This is not a message for {provider}, since {fault}: {item!r:.200}") from error


def with_usage(messages: list[Message], usage: Json | None, *keys: str) -> list[Message]:
    """Gives the first message of a reply the sum of the named counts, as its `input_tokens`."""
    total = sum((usage or {}).get(key) or 0 for key in keys)
    return [replace(messages[0], input_tokens=total), *messages[1:]] if total and messages else messages


def payload_for(name: str) -> Callable[[Message], Any]:
    """Returns a function that finds a message's payload in the named format, or None."""
    return lambda message: (message.native or {}).get(name)
