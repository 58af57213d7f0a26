"""How a kind of entry is exported, erased, deleted with age, counted and tabulated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple


class Retention(Enum):
    """The rule for when `Memory(retention=…)` deletes an entry."""

    NEVER = auto()
    BY_AGE = auto()
    """Once its own time is old. The rows that are part of it go too."""
    WITH_THREAD = auto()
    """Once its thread has been idle for that long."""


class TableLayout(NamedTuple):
    """The layout in which `Memory.to_arrow` shows entries of one kind."""

    name: str
    columns: Sequence[str]
    sources: Callable[[Any, Any], Sequence[object]]
    """Takes an entry and its partition, and returns the objects that are asked in turn for each column."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Lifecycle:
    """The rules for one kind of entry, which export, erasure, retention, upkeep, stats and tables all read."""

    exported: bool = True
    """False for the store's own bookkeeping, and for what can be rebuilt from other entries."""
    retention: Retention = Retention.NEVER
    expires: bool = False
    """Whether the entry is deleted once its `due` time has passed."""
    erased_as: str | None = None
    """The field of `Erased` that counts it. Erasure removes every row, counted or not."""
    memory_kind: str | None = None
    """The kind of memory that `stats()` counts it as."""
    table: TableLayout | None = None


BOOKKEEPING = Lifecycle(exported=False)
