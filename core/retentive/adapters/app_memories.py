"""Memories for a framework in which each app keeps its own, under ids that the app may choose."""

from collections.abc import Mapping
from typing import Any

from retentive.adapters.base import as_memory
from retentive.api.memory import Memory
from retentive.data.facts import Facts, StoredFact
from retentive.data.threads.entries import Node, message_lookup
from retentive.errors import NotFoundError
from retentive.storage.entry import Entry
from retentive.storage.ids import derived_id
from retentive.types import Hit, Record
from retentive.types.limits import checked_name
from retentive.types.times import When


class AppMemories:
    """One user's memories as one app sees them: its own, and those of no app.

    `label` is the key of the metadata that names the app which stored a memory or a message. A memory to which the app
    gave an id has the key "app/id". Any other goes by the store's id.
    """

    def __init__(self, memory: Memory, app: str, label: str) -> None:
        self._memory, self._app, self._label = as_memory(memory), app, label
        self._space, self._facts = self._memory.space, Facts(self._memory.space)

    def add(self, text: str, id: str | None, at: When | None, metadata: Mapping[str, Any]) -> None:
        """Stores a memory, in place of the one that has this id if there is one."""
        labelled = {**metadata, self._label: self._app}
        if id and not self._keyed(id) and (known := self._own_record(id)):
            is_the_apps = self._label in known.metadata
            changes: dict[str, Any] = {"metadata": labelled if is_the_apps else {**known.metadata, **metadata}}
            changes |= {"at": at} if at else {}
            self._memory.update(id, text, **changes)
            return
        if not id:
            # Without a key, the same text is the same memory. One that is not this app's must be left to its owner.
            by_text, same = derived_id(self._space.store.sanitizer.text(text).strip()), self._facts.with_text(text)
            id = by_text if self._keyed(by_text) or (same and same.metadata.get(self._label) != self._app) else None
        self._memory.remember(text, key=id and self._key(id), at=at, metadata=labelled)

    def visible(self, hit: Hit) -> Hit | None:
        """Returns a hit with the id by which the app knows it, or None if it is another app's or has been replaced."""
        if not self._may_see(hit.metadata):
            return None
        record = self._own_record(hit.ref)
        if record and record.key and record.key.startswith(self._key("")) and self._label in record.metadata:
            return hit._with(id=record.key.removeprefix(self._key("")).replace("%2F", "/").replace("%25", "%"))
        # Another framework's ids for its messages need be unique only within a thread.
        id = hit.id if hit.role and self._label in hit.metadata else hit.ref
        # What was said is not rewritten by a memory that is added under its id, which only takes its place here.
        return None if self._keyed(id) or self._keyed(hit.ref) else hit._with(id=id)

    def forget(self, id: str) -> None:
        """Forgets what the app knows by this id. An unknown id, or another app's, raises `NotFoundError`."""
        keyed = self._keyed(checked_name(id, "The memory's id"))
        with self._space.read() as partition:
            rows = [*partition.get_many([id]), *partition.find(message_lookup(id))]
        hits = [Entry.of(row).hit() for row in rows if row.type in (StoredFact.TYPE, Node.TYPE)]
        named = [hit for hit in hits if hit.ref == id or self._label in hit.metadata]
        # By thread, since forgetting a message takes all of its versions.
        refs = list({hit.thread: hit.ref for hit in named if self._may_see(hit.metadata)}.values())
        if keyed or refs:
            self._memory.forget([*refs, *([keyed.id] if keyed else [])])
        elif hits:
            raise NotFoundError(f"The app {self._app!r} has no memory {id!r}. Use an id from one of its searches.")
        else:
            raise self._facts.missing(id)

    def _may_see(self, metadata: Mapping[str, Any]) -> bool:
        return bool(metadata.get(self._label, self._app) == self._app)

    def _key(self, id: str) -> str:
        return "/".join(name.replace("%", "%25").replace("/", "%2F") for name in (self._app, id))

    def _keyed(self, id: str) -> Record | None:
        return self._facts.get(key=self._key(id))

    def _own_record(self, id: str) -> Record | None:
        """Returns the user's memory with this id of the store's, if the app may see it."""
        with self._space.read() as partition:
            row = partition.get(id)
        record = self._facts.get(id) if row else None
        return record if record and self._may_see(record.metadata) else None
