"""Typed things that are stored as rows. Each part of Retentive defines its own kinds of entry."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

from retentive.errors import InvalidInputError, StoreError
from retentive.storage.lifecycle import Lifecycle
from retentive.storage.rows import Row
from retentive.types import Hit

RESULT_PASSAGES, RESULT_CHARS = 1, 256
"""How much of a tool's result or arguments is embedded. They can be megabytes, and are looked for by exact words."""
ANSWER_PASSAGES = 2
"""How much of an answer is embedded. Its start says what it is about."""


class Document(NamedTuple):
    """The text of an entry that search indexes."""

    text: str
    heading: str = ""
    """A title or speaker, which counts as part of every passage."""
    embedded_passages: int | None = None
    """Passages past this many are found by keyword alone."""
    has_sections: bool = False
    """Whether it has Markdown headings, which no passage should cross."""
    embedded_chars: int | None = None
    """How much of each passage is embedded."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    """Something typed that is stored as a row. Its fields are part of the store format.

    A subclass names its row type and its lifecycle: `class Note(Entry, type="note", lifecycle=Lifecycle())`.
    """

    UNMASKED: ClassVar[tuple[str, ...]] = ()
    """Its fields that hold ids, under names that are text in other entries."""
    TYPE: ClassVar[str]
    LIFECYCLE: ClassVar[Lifecycle]
    _KINDS: ClassVar[dict[str, "type[Entry]"]] = {}

    def __init_subclass__(cls, type: str, lifecycle: Lifecycle) -> None:
        cls.TYPE, cls.LIFECYCLE = type, lifecycle
        Entry._KINDS[type] = cls

    @staticmethod
    def lifecycles() -> dict[str, Lifecycle]:
        """Returns the lifecycle of every kind of entry, by row type."""
        return {type: kind.LIFECYCLE for type, kind in Entry._KINDS.items()}

    @staticmethod
    def types_where(test: Callable[[Lifecycle], object]) -> list[str]:
        """Lists the row types whose lifecycle passes a test."""
        return [type for type, lifecycle in Entry.lifecycles().items() if test(lifecycle)]

    def index_columns(self) -> dict[str, Any]:
        """Returns the row's id, and whichever of its other columns the entry is found by."""
        raise NotImplementedError

    def document(self) -> Document | None:
        """Returns the text for search to index, or None if the entry is not searchable."""
        return None

    def hit(self) -> Hit:
        """Returns the entry as a search result, with its whole text."""
        raise NotImplementedError

    @staticmethod
    def is_readable(row: Row) -> bool:
        """Tells whether the row is something to show, and not bookkeeping."""
        return Entry._KINDS[row.type].hit is not Entry.hit

    @classmethod
    def of(cls, row: Row) -> Self:
        """Reads a row's entry, as a new object each time so that no caller can change what another reads."""
        try:
            entry: Self = _adapter(row.type).validate_json(row.body)
        except (KeyError, ValueError) as error:
            raise StoreError(f"The stored {row.type} {row.id} cannot be read. Run `retentive doctor`.") from error
        return entry

    @classmethod
    def parse(cls, type: str, body: str) -> Self:
        """Reads an entry as `of` does, from a body that is not stored yet and may be invalid."""
        from pydantic import ValidationError

        if type not in Entry._KINDS:
            raise InvalidInputError(f"Unknown type of entry {type!r}. It may come from a newer Retentive.")
        try:
            entry: Self = _adapter(type).validate_json(body)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            raise InvalidInputError(f"Cannot store {field}={first['input']!r:.80}: {first['msg']}.") from error
        return entry


@cache
def _adapter(type: str) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(Entry._KINDS[type])
