"""A user's statements as one recall sees them: which are in sight, which are in view, and what withdraws each."""

import time
from collections.abc import Collection, Iterable
from contextlib import suppress

from retentive.data.catching_up import catch_up_with_writes
from retentive.data.searching import filter_for
from retentive.data.space import Space
from retentive.data.statements.choices import Choice, Verdict
from retentive.data.statements.extraction import MOST_AT_ONCE
from retentive.data.statements.index import StatementIndex
from retentive.errors import EmbedderError, StoreError
from retentive.locks import cached_property
from retentive.search.index import Mask
from retentive.storage.filters import Filter
from retentive.storage.labels import Label
from retentive.storage.outages import impatient
from retentive.storage.partition import Partition
from retentive.storage.store import one_call
from retentive.telemetry import operation

_MOST_WITHDRAWALS = 4
_MOST_IN_A_LULL = 50
"""More unread messages are left to upkeep, or other users' follow-ups would wait for them."""


def catch_up(space: Space, in_view: Collection[str] = ()) -> None:
    """Traces recent steps, and extracts the statements of what is not in view. A fault costs only those."""
    try:
        catch_up_with_writes(space.engine, space.owner, in_view, most=MOST_AT_ONCE)
    except (StoreError, EmbedderError) as error:
        space.store.report("Catching up with recent writes", error)


def catch_up_soon(space: Space) -> None:
    """Has the user's latest writes traced, indexed and read while the model thinks, ahead of the next recall."""
    store = space.store

    @operation("upkeep", "follow-up")
    def task() -> bool:
        with suppress(StoreError), impatient(), one_call():  # upkeep tries again, and reports it
            catch_up_with_writes(space.engine, space.owner, stop=store.worker.give_way, most=_MOST_IN_A_LULL)
        return True

    if store.backend.commits_quickly and not space.incognito:
        store.worker.follow_up(space.owner, task)


class Statements:
    """Use it only while the partition is being read."""

    def __init__(self, space: Space, partition: Partition, in_view: Collection[str] = ()) -> None:
        """`in_view` has the ids of the rows and statements that the model can see already."""
        self.partition, self.index = partition, StatementIndex.of(partition, space.engine.indexer)
        self._scopes = space.visible_labels()
        # A message in view may not have been read yet, so its statements must count for nothing either way.
        self._of_messages_in_view = [
            slot for id in in_view for slot in self.index.slots_from(id) if not self.index.rows[slot].has(Label.FACT)
        ]
        self.pinned, self._disowned = self._chosen("pinned"), self._chosen("disowned")
        """The slots that the user has put in the profile, and those that they say are not about them."""
        self.in_sight = self._allowed(filter_for(space))
        """A mask of those in the scopes that the space can see."""

    @cached_property
    def in_any_project(self) -> Mask:
        """Gives a mask of those that the profile may draw on, since the user is the same in every project."""
        return self._allowed(Filter(required_labels=((*self._scopes, Label.ISOLATED),)))

    def withdrawals(self, slots: Iterable[int], among: Mask | None = None, least: float = 0) -> list[int]:
        """Returns what may withdraw any of these statements, and what may withdraw those in turn, oldest first.

        Links that are less likely than `least` are not followed.
        """
        among = self.in_sight if among is None else among
        found = list(slots)
        given = len(found)
        for slot in found:  # the list grows as it is read
            linked = (later for later, chance in self.index.withdrawing(slot).items() if chance >= least)
            found += (later for later in linked if among[later] and later not in found)
        later = sorted(found[given:], key=self.index.moment)
        # Of a long chain, the first steps say what became of the statement, and the last how things stand.
        del later[_MOST_WITHDRAWALS // 2 : -_MOST_WITHDRAWALS // 2]
        return later

    def chance_withdrawn(self, slot: int) -> float:
        """Returns how likely the likeliest withdrawal of a statement is, of those in sight."""
        if not (withdrawing := self.index.withdrawing(slot)):
            return 0.0
        return max((chance for at, chance in withdrawing.items() if self.in_sight[at]), default=0.0)

    def _allowed(self, wanted: Filter) -> Mask:
        allowed = self.index.allowed(wanted, time.time())
        allowed[self._of_messages_in_view + self._disowned] = False
        return allowed

    def _chosen(self, verdict: Verdict) -> list[int]:
        choices, index = map(Choice.of, self.partition.of_type(Choice.TYPE)), self.index
        return [
            slot
            for choice in choices
            for slot in index.slots_from(choice.source)
            if choice.verdict == verdict and choice.overlaps(index.start[slot], index.end[slot])
        ]
