"""The sizes above which input is refused, and the checks that every layer shares."""

from collections.abc import Collection, Mapping
from typing import TypeVar

from retentive.errors import InvalidInputError

TEXT_CHARS = 10_000_000
METADATA_CHARS = 1_000_000
ENTRY_CHARS = 64_000_000
"""One stored item with all it carries, such as a message with inline images."""
NESTING = 64
BATCH_ITEMS = 200_000
QUERY_CHARS = 100_000
NAME_CHARS = 1_000
FILE_BYTES = 1_000_000_000
"""A file that is read whole: a document, a pipe or one of Retentive's own exports."""
RECORD_CHARS = 100_000_000
"""One conversation, or one line, of a file that is read a piece at a time."""
IMPORT_BYTES, IMPORT_FILES = 50_000_000_000, 200_000
ZIP_EXPANSION = 200

T = TypeVar("T")


def at_most(size: int, limit: int, what: str, unit: str = "characters") -> None:
    """Raises `InvalidInputError` if a size is over its limit."""
    if size > limit:
        raise InvalidInputError(f"{what} has {size:,} {unit}; the limit is {limit:,}. Split it into smaller parts.")


def require_bounded(value: object, what: str, limit: int = ENTRY_CHARS, nesting: int = NESTING) -> None:
    """Raises `InvalidInputError` if data is too deep, contains itself, or would be too long once written out.

    A part that is referred to many times, as YAML's aliases give, is measured once and counted each time.
    """
    sizes: dict[int, int] = {}

    def size(part: object, depth: int) -> int:
        if isinstance(part, str):
            return len(part) + 2
        if not isinstance(part, dict | list | tuple | set | frozenset | Mapping):
            return 1
        if depth > nesting:
            raise InvalidInputError(f"{what} is nested more than {NESTING} deep, or contains itself. Flatten it.")
        if id(part) not in sizes:
            items = (*part, *part.values()) if isinstance(part, dict | Mapping) else part
            sizes[id(part)] = 2 + sum([size(item, depth + 1) for item in items])
        return sizes[id(part)]

    if (chars := size(value, 0)) > limit:
        raise InvalidInputError(
            f"{what} has at least {chars:,} characters as JSON; the limit is {limit:,}. Split it into smaller parts."
        )


def checked_text(value: object, what: str, limit: int = TEXT_CHARS) -> str:
    """Returns `value` if it is a string within the limit, and raises `InvalidInputError` otherwise."""
    if not isinstance(value, str):
        raise InvalidInputError(f"{what} must be a string, not {type(value).__name__}.")
    at_most(len(value), limit, what)
    return value


def checked_name(value: object, what: str) -> str:
    """Returns `value` if it is a valid user, thread, key or id: any non-blank Unicode string within the limit."""
    name = checked_text(value, what, NAME_CHARS)
    if not name.strip():
        raise InvalidInputError(f"{what} is empty. Give it a name.")
    if not name.isascii() and any("\ud800" <= char <= "\udfff" for char in name):
        raise InvalidInputError(f"{what} {name!a} holds a lone surrogate. Decode it as valid Unicode first.")
    return name


def checked_count(value: object, what: str, least: int = 1) -> int:
    """Returns `value` if it is a whole number of at least `least`, and raises `InvalidInputError` otherwise."""
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise InvalidInputError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return value


def one_of(value: object, choices: Collection[T], what: str) -> T:
    """Returns the choice that `value` names, in any letter case."""
    wanted = value.strip().lower() if isinstance(value, str) else value
    for choice in choices:
        if choice == wanted:
            return choice
    raise InvalidInputError(f"Unknown {what} {value!r}. Use one of: {', '.join(map(str, choices))}.")
