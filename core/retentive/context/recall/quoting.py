"""A user's statements as items of a context, each with whatever may withdraw it."""

import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from retentive.context.recall.render import line_for
from retentive.data.searching import filter_for
from retentive.data.space import Space
from retentive.data.statements.entries import Statement
from retentive.data.statements.index import StatementIndex
from retentive.data.statements.profile import profile_slots
from retentive.data.statements.withdrawals import Withdrawals
from retentive.data.threads.entries import RecalledLine
from retentive.search.index import Mask
from retentive.search.language.sentences import without_lead_in
from retentive.search.ranking.ranker import RELEVANT
from retentive.search.searcher import whole_hit
from retentive.storage.filters import Filter
from retentive.storage.labels import Label
from retentive.storage.partition import Partition
from retentive.types import Hit

Item = tuple[Hit, RecalledLine]

CORRECTION = "may correct an earlier item"


class Quotes:
    """Use it only while the partition is being read."""

    def __init__(self, space: Space, partition: Partition, hidden: Collection[str]) -> None:
        """`hidden` has the rows and statements that are in view already."""
        self.partition, self._timezone, self._hidden = partition, space.settings.timezone, hidden
        self.index = StatementIndex.of(partition, space.engine.indexer)
        self.allowed = self.index.allowed(filter_for(space), time.time())
        self.in_a_group = self.index.has_several_speakers(self.allowed)
        self._withdrawals = Withdrawals.among(self.index, self.allowed, "requests")
        self._scopes = space.visible_labels()

    @cached_property
    def _in_any_project(self) -> Mask:
        return self.index.allowed(Filter(required_labels=((*self._scopes, Label.ISOLATED),)), time.time())

    @cached_property
    def _profile_withdrawals(self) -> Withdrawals:
        if np.array_equal(self._in_any_project, self.allowed):
            return self._withdrawals
        return Withdrawals.among(self.index, self._in_any_project, "profile")

    def profile(self, *, everything: bool) -> Iterator[int]:
        """Yields the profile's statements, from any project. With `everything`, the others in sight follow."""
        return profile_slots(self.index, self._in_any_project, everything=everything, in_sight=self.allowed)

    def is_hidden(self, slot: int) -> bool:
        row = self.index.rows[slot]
        return row.id in self._hidden or row.lookup in self._hidden

    def is_withdrawn(self, slot: int) -> bool:
        return bool(self._withdrawals.of(slot))

    def quote(self, slot: int, reason: str, score: float, *, brief: bool = False) -> list[Item]:
        """Returns a statement and its withdrawals. If `brief`, the statement is cut down to its gist."""
        later = "profile" if reason == "profile" else CORRECTION
        withdrawals = self._withdrawals if reason != "profile" and self.allowed[slot] else self._profile_withdrawals
        items = [
            self._item(slot, reason, score, brief),
            *(self._item(each, later) for each in withdrawals.of(slot)),
        ]
        return [item for item in items if item]

    def withdrawals_of(self, source: str) -> list[Item]:
        """Returns what may withdraw any statement of a message or a fact."""
        own = self.index.slots_from(source)
        later = dict.fromkeys(each for slot in own for each in self._withdrawals.of(slot) if each not in own)
        return [item for slot in later if (item := self._item(slot, CORRECTION))]

    def _item(self, slot: int, reason: str, score: float = RELEVANT, brief: bool = False) -> Item | None:
        row = self.index.rows[slot]
        if self.is_hidden(slot) or (source := self.partition.get(row.lookup)) is None:
            return None
        hit, statement = whole_hit(source)._with(reason=reason, score=score), Statement.of(row)
        start, end = without_lead_in(hit.text, statement.gist) if brief else (statement.start, statement.end)
        if not source.is_message or hit.text[start:end] == hit.text.strip():
            return hit, line_for(hit, self._timezone)
        hit = hit._with(text=hit.text[start:end], partial=True)
        line = line_for(hit, self._timezone, whole_sentences=True)
        return hit, replace(line, order=(*line.order, start), quotes=row.id)
