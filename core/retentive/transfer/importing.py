"""Importing files. All of them are checked before anything is stored."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from retentive.conversation.stand_in import stand_in_for
from retentive.data.facts import Facts
from retentive.data.forgotten.entries import Retractions, digest
from retentive.data.space import DEFAULT_USER, Space
from retentive.data.statements.extraction import MOST_AT_ONCE, extract_statements
from retentive.errors import InvalidInputError, RetentiveWarning
from retentive.search.indexing.indexer import Progress
from retentive.storage.batch import Batch
from retentive.transfer.file_formats import Tally, holds_an_export, read_all
from retentive.transfer.imported_threads import derive_trace, joined, note_new_threads, place_transcript
from retentive.transfer.readers.base import Fact, Item, Transcript
from retentive.transfer.records import at_line
from retentive.transfer.restoring import restore
from retentive.transfer.sources import Source, found_in

BYTES_PER_COMMIT = 8_000_000
_STATEMENTS_UP_TO_BYTES = 100_000_000


@dataclass(slots=True)
class Imported:
    """The counts of what an import stored, and of what it left out."""

    threads: int = 0
    messages: int = 0
    """Those that were new."""
    already_stored: int = 0
    traces: int = 0
    documents: int = 0
    restored: int = 0
    """The new entries of an export."""
    untrusted: int = 0
    """Tools' source and threads of checkpoints that were left out of an export, for want of `trust`."""
    memories: int = 0
    """Those that were new, from another memory's file."""
    formats: dict[str, int] = field(default_factory=dict, compare=False)
    """How many files of each format were read."""
    left_out: dict[str, int] = field(default_factory=dict, compare=False)
    """How many files, lines or messages of each kind."""
    users: list[str] = field(default_factory=list, compare=False)
    """Whose memories it went to."""


def import_files(
    space: Space,
    paths: Iterable[str | os.PathLike[str]],
    progress: Progress | None,
    *,
    trust: bool,
    dry_run: bool = False,
) -> Imported:
    """Imports files, folders and zips, or restores an export."""
    with found_in(paths) as sources:
        if export := next((source for source in sources if source.named and holds_an_export(source)), None):
            if len(sources) > 1:
                raise InvalidInputError(f"{export.path} is an export. Import it on its own. Nothing was imported.")
            target = stand_in_for(space, embeds=False) if dry_run else space
            done = restore(target, export.path, export.text(), trust=trust, progress=progress)
            return Imported(
                restored=done.new,
                already_stored=done.already_stored,
                untrusted=done.untrusted,
                formats={"Retentive export": 1},
            )
        rehearsal = _Import(space, sources, progress, dry_run=True).run()
        if not rehearsal.formats:
            left_out = ", ".join(f"{count} {kind}" for kind, count in rehearsal.left_out.items())
            raise InvalidInputError(f"There is nothing to import among these files ({left_out or 'there are none'}).")
        if dry_run:
            return rehearsal
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* is not Unicode", RetentiveWarning)  # the rehearsal has said so
            return _Import(space, sources, progress, dry_run=False).run()


class _Import:
    """One pass over the files. A large import is committed in parts, each of whole conversations."""

    def __init__(self, space: Space, sources: Sequence[Source], progress: Progress | None, *, dry_run: bool) -> None:
        self._space, self._sources, self._progress, self._dry_run = space, sources, progress, dry_run
        self._size = sum(source.size for source in sources)
        self._large = self._size > BYTES_PER_COMMIT
        self._tally, self._imported = Tally(), Imported()
        self._named: set[str] = set()
        """The users that the files name."""
        self._spaces: dict[str | None, Space] = {}
        self._threads: dict[str, set[str]] = {}

    def run(self) -> Imported:
        for part in self._parts():
            by_user: dict[str | None, list[Item]] = {}
            for item in part:
                by_user.setdefault(self._user_of(item), []).append(item)
            for user, items in by_user.items():
                self._store(self._spaces[user], items)
            if self._progress and self._large:  # the check is the first half, though by far the quicker
                self._progress(self._tally.done + self._size * (not self._dry_run), 2 * self._size)
        for space in () if self._dry_run or self._size > _STATEMENTS_UP_TO_BYTES else self._spaces.values():
            extract_statements(space.engine, space.owner, most=MOST_AT_ONCE)  # or the first request would wait for it
        return replace(
            self._imported,
            threads=sum(map(len, self._threads.values())),
            formats=dict(self._tally.formats),
            left_out=dict(self._tally.left_out),
            users=sorted(space.user or DEFAULT_USER for space in self._spaces.values() if not space.shared),
        )

    def _parts(self) -> Iterator[list[Item]]:
        part, start = list[Item](), 0
        for item in read_all(self._sources, self._tally, self._space.settings.timezone):
            part.append(item)
            if self._tally.done - start > BYTES_PER_COMMIT:
                yield part
                part, start = [], self._tally.done
        yield part

    def _user_of(self, item: Item) -> str | None:
        """Returns the user that an item goes to, or None for the handle's."""
        self._named.update(filter(None, [item.user]))
        chosen = self._space.user is not None or self._space.shared
        with at_line(item.path, item.line):
            if chosen and len(self._named) > 1:
                raise InvalidInputError(
                    f"The files hold several users ({', '.join(sorted(self._named)):.200}), whose memories must not be "
                    "mixed. Import them with no user, and each keeps their own."
                )
            if (user := None if chosen else item.user) not in self._spaces:
                self._spaces[user] = self._space.bind(user=user)
        return user

    def _store(self, space: Space, items: list[Item]) -> None:
        taken = self._threads.setdefault(space.owner, set())
        plan = partial(_plan, space, items, taken)
        if self._dry_run:
            with space.store.read_apart(space.owner) if self._large else space.read() as partition:
                batch = Batch(partition, space.store.sanitizer)
                batch.project = space.isolated_project
                counts, threads = plan(batch)
        else:
            indexing = space.indexing(None if self._large else self._progress)
            counts, threads = space.write(plan, indexing, apart=self._large)
        taken |= threads
        for name in ("messages", "already_stored", "traces", "documents", "memories"):
            setattr(self._imported, name, getattr(self._imported, name) + getattr(counts, name))


def _plan(space: Space, items: list[Item], earlier: set[str], batch: Batch) -> tuple[Imported, set[str]]:
    counts, facts, taken = Imported(), Facts(space), set(earlier)
    given, retractions = list[dict[str, Any]](), Retractions.of(batch.partition)
    for fact in (item for item in items if isinstance(item, Fact)):
        with at_line(fact.path, fact.line):
            details = facts.checked(fact.details)
            if not (retractions and retractions.with_digest(digest("", batch.sanitizer.text(details["text"])))):
                given.append(details)
            batch.sanitizer.serialize(details.get("metadata"))
    records = {record.id: record for record in facts.plan_remember(batch, given)}
    memories = [id for id, record in records.items() if record.kind != "file"]
    counts.documents = len(records) - len(memories)
    counts.memories = sum(id in batch.rows for id in memories)
    counts.already_stored = len(memories) - counts.memories
    logs = joined([item for item in items if isinstance(item, Transcript)])
    note_new_threads(batch, logs)
    for log in logs:
        with at_line(log.path, log.line):
            editor = place_transcript(space, batch, log, taken)
            counts.traces += derive_trace(space, editor, log)
        taken.add(editor.thread)
        elsewhere = {message.id for branch in log.branches for message in branch} - {each.id for each in log.messages}
        counts.messages += editor.new_messages
        counts.already_stored += len(log.messages) + len(elsewhere) - editor.new_messages
    return counts, taken
