"""What a user has said of their statements. A choice names a span of the source, so it outlasts any new reading."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from retentive.storage.batch import Batch
from retentive.storage.entry import Entry
from retentive.storage.ids import derived_id
from retentive.storage.lifecycle import Lifecycle, Retention
from retentive.storage.partition import Partition

Verdict = Literal["pinned", "disowned"]


@dataclass(frozen=True, kw_only=True)
class Choice(Entry, type="choice", lifecycle=Lifecycle(retention=Retention.WITH_THREAD)):
    """Says that a statement belongs in the profile, or is not about the user. It is deleted with its source."""

    UNMASKED = ("source",)

    source: str
    start: int
    end: int
    verdict: Verdict
    thread_key: str = ""

    def index_columns(self) -> dict[str, Any]:
        return {"id": derived_id(self.TYPE, self.source, self.start), "lookup": self.source, "thread": self.thread_key}

    def overlaps(self, start: int, end: int) -> bool:
        return self.start < end and start < self.end


def choices_on(partition: Partition, source: str) -> list[Choice]:
    """Lists the choices about the statements of one message or fact."""
    return [Choice.of(row) for row in partition.of_type(Choice.TYPE) if row.lookup == source]


def carry_over(batch: Batch, source: str, old: str, to: str, new: str) -> None:
    """Moves a source's choices to where their spans are once its text has changed. `to` is its row from then on.

    A choice about a span that was rewritten goes to what took its place.
    """
    chosen = choices_on(batch.partition, source)
    batch.delete_ids(choice.index_columns()["id"] for choice in chosen)
    for choice in chosen:
        said, before, after = old[choice.start : choice.end], old[: choice.start], old[choice.end :]
        if (start := new.find(said)) >= 0:
            batch.put(replace(choice, source=to, start=start, end=start + len(said)))
        elif new.startswith(before) and new.endswith(after) and (end := len(new) - len(after)) > choice.start:
            batch.put(replace(choice, source=to, end=end))
