"""The deadline that an agent sets with `pause_heartbeats`, for the application's scheduler to honour."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from retentive.data.space import Space
from retentive.storage.entry import Entry
from retentive.storage.ids import derived_id
from retentive.storage.lifecycle import Lifecycle
from retentive.types.times import now


@dataclass(frozen=True, kw_only=True)
class Pause(Entry, type="pause", lifecycle=Lifecycle()):
    """An agent's stored deadline for resuming heartbeats."""

    agent: str | None
    until: datetime

    def index_columns(self) -> dict[str, Any]:
        return {"id": derived_id(self.TYPE, self.agent)}


def pause(space: Space, until: datetime) -> None:
    """Stores the time until which the agent's heartbeats are paused."""
    space.write(lambda batch: batch.put(Pause(agent=space.agent, until=until)))


def paused_until(space: Space) -> datetime | None:
    """Returns the agent's deadline, or None if there is none or it has passed."""
    with space.read() as partition:
        row = partition.get(derived_id(Pause.TYPE, space.agent))
    until = Pause.of(row).until if row else None
    return until if until and until > now() else None
