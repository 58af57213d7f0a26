"""One user's statements as arrays, kept current as rows change."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from retentive.data.statements.entries import LASTING, Statement
from retentive.search.columns import Column
from retentive.search.index import Index, Mask
from retentive.search.indexing.indexer import Indexer, unpacked
from retentive.search.language.probe import SENTENCE_KINDS, TOPICS, Readings
from retentive.storage.partition import Partition
from retentive.storage.rows import Row

_ONE_PASSAGE = bytes(8)
_MOST_LATEST, _MOST_LASTING = 6000, 4000
"""These keep a turn's cost from growing with the user's past. Search still finds the messages of older statements."""


class StatementIndex(Index):
    """A search index whose rows are statements, with the probe's reading of each."""

    @classmethod
    def of(cls, partition: Partition, indexer: Indexer) -> "StatementIndex":
        model = indexer.current_mark()
        make = partial(cls, model, indexer.unrelated_cosine(model))
        index = partition.view(f"statements {model}", make, seed=partial(_worth_holding, partition))
        index.settle()
        return index

    def apply(self, row: Row) -> None:
        # Statements are stored without passages, which keeps them out of ordinary searches.
        if row.type == Statement.TYPE or not row.type:
            super().apply(row._replace(cuts=_ONE_PASSAGE) if row.type else row)

    @property
    def readings(self) -> Readings:
        """Gives the probe's reading for each slot."""
        values = self._readings.values
        return Readings(values[:, : len(SENTENCE_KINDS)], values[:, len(SENTENCE_KINDS) :])

    def has_several_speakers(self, allowed: Mask) -> bool:
        """Tells whether these are the statements of a group, which has no one user."""
        return len(np.unique(self.speaker[allowed & (self.speaker > 0)])) > 1

    def slots_from(self, source: str) -> list[int]:
        """Returns the slots of a message's or a fact's statements."""
        return [slot for slot in self._by_source.get(source, ()) if self.alive[slot]]

    def slots_after(self, message: str) -> list[int]:
        """Returns the slots of the statements in the user's next message."""
        return [slot for slot in self._by_previous.get(message, ()) if self.alive[slot]]

    def _clear(self) -> None:
        self._readings = Column(np.float32, len(SENTENCE_KINDS) + len(TOPICS))
        self.memo: dict[object, Any] = {}
        """What others have worked out about these slots."""
        self._by_source: dict[str, list[int]] = {}
        self._by_previous: dict[str, list[int]] = {}
        super()._clear()

    def _add(self, rows: Sequence[Row]) -> None:
        for slot, row in enumerate(rows, len(self.rows)):
            self._by_source.setdefault(row.lookup, []).append(slot)
            self._by_previous.setdefault(row.parent, []).append(slot)
        blank = bytes(2 * self._readings.values.shape[1])
        self._readings.extend(unpacked([row.blob or blank for row in rows]))
        super()._add(rows)


def _worth_holding(partition: Partition) -> list[Row]:
    rows = partition.latest(Statement.TYPE, _MOST_LATEST)
    if len(rows) == _MOST_LATEST:
        rows += partition.latest(Statement.TYPE, _MOST_LASTING, LASTING)
    return sorted({row.id: row for row in rows}.values(), key=lambda row: row.seq)
