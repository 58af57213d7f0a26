"""One user's statements as arrays, kept current as rows change."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from retentive.data.statements.choices import Choice
from retentive.data.statements.entries import LASTING, Statement, models_version
from retentive.search.columns import Column
from retentive.search.index import Index, Mask, Slots
from retentive.search.indexing.indexer import Indexer, unpacked
from retentive.search.language.reader import FIELD_SIZE, OUTPUTS, PROFILE_KINDS, STATEMENT_KINDS, Floats, Readings
from retentive.storage.partition import Partition
from retentive.storage.rows import Row

_ONE_PASSAGE = bytes(8)
_READING_SIZE = len(OUTPUTS) + FIELD_SIZE
_NO_STATEMENT = Statement(source="", start=0, end=0, gist=(0, 0))
_BYTES_PER_STATEMENT = 1500
_MOST_LATEST, _MOST_LASTING = 8000, 4000
"""These keep a turn's cost from growing with the user's past. Search still finds the messages of older statements."""
_TRIMMED_AT = 2 * (_MOST_LATEST + _MOST_LASTING)


class StatementIndex(Index):
    """A search index whose rows are statements, with the reading of each and the links between them."""

    start: NDArray[np.int64]
    end: NDArray[np.int64]
    written: NDArray[np.int64]
    telling: Floats
    profiling: Floats
    """How likely each is to tell anything of its writer, and anything that belongs in a profile."""
    withdraws: Floats
    """How likely each is to withdraw an earlier one."""
    _order: Slots | None

    @classmethod
    def of(cls, partition: Partition, indexer: Indexer) -> "StatementIndex":
        model = indexer.current_mark()
        make = partial(cls, model, indexer.unrelated_cosine(model))
        view = partial(partition.view, f"statements {model}", make, seed=partial(_worth_holding, partition))
        if len(view().rows) > _TRIMMED_AT:
            partition.drop_view(f"statements {model}")
        (index := view()).settle()
        return index

    def apply(self, row: Row) -> None:
        if not row.type:
            super().apply(row)
        elif row.type == Statement.TYPE and row.has(models_version()):
            # Statements are stored without passages, which keeps them out of ordinary searches.
            super().apply(row._replace(cuts=_ONE_PASSAGE))

    @property
    def readings(self) -> Readings:
        """Gives the reading of each slot."""
        return Readings(self._readings.values)

    @property
    def kinds(self) -> Floats:
        """Gives the part of each reading that is the kinds of statement, packed so that it is quick to scan."""
        return self._kinds.values

    def in_order(self, wanted: Mask) -> Slots:
        """Lists slots by when their statements were made, which does not depend on when they were found."""
        if self._order is None:
            self._order = np.lexsort((self.start, self.written, self.at))
        ordered: Slots = self._order[wanted[self._order]]
        return ordered

    def moment(self, slot: int) -> tuple[float, int, int]:
        """Returns a key that sorts as `in_order` does."""
        statement = self.statements[slot]
        return self.rows[slot].at, statement.written, statement.start

    def before(self, slot: int) -> Mask:
        """Returns a mask of the live statements that were made before this one."""
        at, written, start = self.at, self.written, self.start
        tied = (written < written[slot]) | ((written == written[slot]) & (start < start[slot]))
        earlier: Mask = self.alive & ((at < at[slot]) | ((at == at[slot]) & tied))
        return earlier

    def slots_from(self, source: str) -> list[int]:
        """Returns the slots of a message's or a fact's statements."""
        return self._living(self._by_source[source]) if source in self._by_source else []

    def slots_after(self, message: str) -> list[int]:
        """Returns the slots of the statements in the user's next message."""
        return self._living(self._by_previous.get(message, ()))

    def withdrawing(self, slot: int) -> dict[int, float]:
        """Returns the slots of the later statements that may withdraw this one, with how likely each is to."""
        if (id := self.rows[slot].id) not in self._by_withdrawn:
            return {}
        linked = self._living(self._by_withdrawn[id])
        return {other: self.statements[other].withdraws[id] for other in linked if self.at[other] >= self.at[slot]}

    def _living(self, slots: Iterable[int]) -> list[int]:
        return [slot for slot in slots if self.rows[slot].id]

    def _clear(self) -> None:
        self.statements: list[Statement] = []
        self._readings, self._kinds = Column(np.float32, _READING_SIZE), Column(np.float32, len(STATEMENT_KINDS))
        self._by_source: dict[str, list[int]] = {}
        self._by_previous: dict[str, list[int]] = {}
        self._by_withdrawn: dict[str, list[int]] = {}
        super()._clear()

    def _add(self, rows: Sequence[Row]) -> None:
        statements = [Statement.of(row) if row.type else _NO_STATEMENT for row in rows]
        for slot, (row, statement) in enumerate(zip(rows, statements, strict=True), len(self.rows)):
            self._by_source.setdefault(row.lookup, []).append(slot)
            self._by_previous.setdefault(row.parent, []).append(slot)
            for id in statement.withdraws:
                self._by_withdrawn.setdefault(id, []).append(slot)
        self.statements += statements
        self._readings.extend(unpacked([row.blob or bytes(2 * _READING_SIZE) for row in rows]))
        self._extend(
            np.int64, **{name: [getattr(each, name) for each in statements] for name in ("start", "end", "written")}
        )
        new = self.readings[-len(rows) :]
        self._extend(np.float32, telling=new.of(*STATEMENT_KINDS).tolist(), profiling=new.of(*PROFILE_KINDS).tolist())
        self._extend(np.float32, withdraws=[max(each.withdraws.values(), default=0.0) for each in statements])
        self._kinds.extend(new.values[:, : len(STATEMENT_KINDS)])
        self._order = None
        super()._add(rows)
        self.size += self._readings.size + _BYTES_PER_STATEMENT * len(self.rows)


def _worth_holding(partition: Partition) -> list[Row]:
    rows = partition.latest(Statement.TYPE, _MOST_LATEST)
    if len(rows) == _MOST_LATEST:
        rows += partition.latest(Statement.TYPE, _MOST_LASTING, LASTING)
    rows += partition.find(*(choice.lookup for choice in partition.of_type(Choice.TYPE)))
    return sorted({row.id: row for row in rows}.values(), key=lambda row: row.seq)
