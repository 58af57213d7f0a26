"""Rows that are decoded only if they are asked for."""

from collections.abc import Iterator, Mapping
from typing import TypeVar, cast

from retentive.storage.entry import Entry
from retentive.storage.rows import Row

E = TypeVar("E", bound=Entry)

_BYTES_PER_KEY, _BYTES_PER_ENTRY, _BYTES_PER_CHAR = 60, 900, 3


class Decoded(Mapping[str, E]):
    """Entries by key, each read from its row when it is first asked for. Of a long thread, most never are."""

    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.shed()

    def __getitem__(self, key: str) -> E:
        if (entry := self._entries.get(key)) is None:
            entry = self._entries[key] = cast(E, Entry.of(row := self.rows[key]))
            self._chars += len(row.body)
        return entry

    def __contains__(self, key: object) -> bool:
        return key in self.rows

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def size(self) -> int:
        """Estimates the bytes that it holds, besides the rows."""
        return _BYTES_PER_KEY * len(self.rows) + _BYTES_PER_ENTRY * len(self._entries) + _BYTES_PER_CHAR * self._chars

    def put(self, key: str, row: Row) -> None:
        """Adds or replaces a row."""
        if (old := self.rows.get(key)) and old.body != row.body:
            self._forget_entry(key)
        self.rows[key] = row

    def remove(self, key: str) -> None:
        self._forget_entry(key)
        del self.rows[key]

    def shed(self) -> None:
        """Drops what has been decoded."""
        self._entries: dict[str, E] = {}
        self._chars = 0

    def _forget_entry(self, key: str) -> None:
        if self._entries.pop(key, None):
            self._chars -= len(self.rows[key].body)
