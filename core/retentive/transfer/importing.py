"""Importing files. All of them are checked before anything is stored."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from retentive.conversation.stand_in import stand_in_for
from retentive.data.facts import Facts
from retentive.data.forgotten.entries import Retractions, digest
from retentive.data.space import DEFAULT_USER, Space
from retentive.data.statements.entries import ImportUnderWay
from retentive.data.statements.extraction import MOST_AT_ONCE, extract_statements
from retentive.errors import InvalidInputError
from retentive.search.indexing.indexer import Progress
from retentive.storage.batch import Batch
from retentive.transfer.file_formats import holds_an_export, read_all
from retentive.transfer.imported_threads import joined, note_new_threads, place_transcript
from retentive.transfer.imported_traces import derive_traces
from retentive.transfer.input_file import BAD_INPUT
from retentive.transfer.kept_plan import KeptPlan
from retentive.transfer.readers.base import Fact, Item, Transcript
from retentive.transfer.report import Report
from retentive.transfer.restoring import restore
from retentive.transfer.sources import Source, found_in

BYTES_PER_COMMIT = 8_000_000
_SECONDS_PER_PART = 600
_STATEMENTS_UP_TO_BYTES = 100_000_000
_CHECKS_PER_IMPORT = 10
"""Progress counts the check as the first tenth of a large import."""
_Place = tuple[int, str | None, int]
"""An item's place in an import: the number of its part, its user, and its position among theirs."""


@dataclass(slots=True)
class Imported:
    """The counts of what an import stored, and of what it left out."""

    threads: int = 0
    messages: int = 0
    """How many messages were new."""
    already_stored: int = 0
    traces: int = 0
    documents: int = 0
    restored: int = 0
    """The new entries of an export."""
    untrusted: int = 0
    """Tools' source and threads of checkpoints that were left out of an export, for want of `trust`."""
    memories: int = 0
    """How many memories from another memory system's file were new."""
    formats: dict[str, int] = field(default_factory=dict, compare=False)
    """How many files of each format were read."""
    left_out: dict[str, int] = field(default_factory=dict, compare=False)
    """How many files, lines or messages of each kind."""
    users: list[str] = field(default_factory=list, compare=False)
    """The users whose memories it went to."""
    reasons: dict[str, list[str]] = field(default_factory=dict, compare=False)
    """For a kind in `left_out` that could not be read, the file, line and cause of each, up to 1,000."""


def import_files(
    space: Space,
    paths: Iterable[str | os.PathLike[str]],
    progress: Progress | None,
    *,
    trust: bool,
    dry_run: bool = False,
    name: str | None = None,
) -> Imported:
    """Imports files, folders and zips, or restores an export."""
    report = Report()
    with found_in(paths, report, name) as sources:
        if export := next((source for source in sources if source.named and holds_an_export(source)), None):
            if len(sources) > 1:
                raise InvalidInputError(f"{export.path} is an export. Import it on its own. Nothing was imported.")
            target = stand_in_for(space, embeds=False) if dry_run else space
            done = restore(target, export.path, export.text(report), trust=trust, progress=progress)
            report.issue_warnings()
            return Imported(
                restored=done.new,
                already_stored=done.already_stored,
                untrusted=done.untrusted,
                formats={"Retentive export": 1},
            )
        run = _Import(space, sources, progress)
        imported = run.check(report)
        if not report.formats:
            raise InvalidInputError(_nothing_to_import(report))
        report.issue_warnings()
        if not dry_run:
            imported = run.store()
        return replace(imported, formats=dict(report.formats), left_out=dict(report.left_out), reasons=report.reasons)


def import_growing_log(space: Space, path: Path) -> None:
    """Imports all that can be read of a log that is still being written, whose last line may be torn."""
    with found_in([path], report := Report()) as sources:
        run = _Import(space, [replace(source, named=False) for source in sources], None)
        run.check(report)
        run.store()


def _nothing_to_import(report: Report) -> str:
    left_out = ", ".join(f"{kind}: {count}" for kind, count in report.left_out.items())
    examples = (reasons[0] for reasons in report.reasons.values())
    return " ".join([f"There is nothing to import among these files ({left_out or 'there are none'}).", *examples])


class _Planned(NamedTuple):
    """What the plan of a share has put in its batch."""

    counts: Imported
    threads: set[str]
    """The names of the threads that the import has used so far."""


class _Share(NamedTuple):
    """One user's items in one part of an import, which are committed together."""

    space: Space
    plan: KeptPlan[_Planned]
    start: int
    end: int
    """The bytes of the import that it stands for."""


class _Import:
    """Two passes over the files. A large import is committed in parts, each of whole conversations.

    The check plans every write and notes what the store would not take, and the pass that stores skips those.
    """

    def __init__(self, space: Space, sources: Sequence[Source], progress: Progress | None) -> None:
        self._space, self._sources, self._progress = space, sources, progress
        self._size = sum(source.size for source in sources)
        self._large = self._size > BYTES_PER_COMMIT
        self._checking, self._reported = True, 0
        self._refused: set[_Place] = set()
        self._checked: list[_Share] = []
        """The shares of a small import, which need not be read and planned again."""
        self._named: set[str] = set()
        """The users that the files name."""
        self._spaces: dict[str | None, Space] = {}
        self._threads: dict[str, set[str]] = {}

    def check(self, report: Report) -> Imported:
        """Reads and plans everything, and stores nothing."""
        return self._run(self._shares(report), self._rehearse)

    def store(self) -> Imported:
        """Stores what has been checked. The check has reported all that this will meet."""
        self._checking, self._threads = False, {}
        imported = self._run(self._shares(Report()) if self._large or self._refused else self._checked, self._write)
        for space in self._spaces.values():
            self._announce(space, 0)
        for space in () if self._size > _STATEMENTS_UP_TO_BYTES else self._spaces.values():
            extract_statements(space.engine, space.owner, most=MOST_AT_ONCE)  # or the first request would wait for it
        return imported

    def _run(self, shares: Iterable[_Share], carry_out: Callable[[_Share], _Planned]) -> Imported:
        total = Imported()
        for share in shares:
            counts, self._threads[share.space.owner] = carry_out(share)
            for name in ("messages", "already_stored", "traces", "documents", "memories"):
                setattr(total, name, getattr(total, name) + getattr(counts, name))
            self._advance(share.start, share.end)
        self._advance(0, self._size)
        return replace(
            total,
            threads=sum(map(len, self._threads.values())),
            users=sorted(space.user or DEFAULT_USER for space in self._spaces.values() if not space.shared),
        )

    def _rehearse(self, share: _Share) -> _Planned:
        space = share.space
        if not self._large:
            self._checked.append(share)
        with space.store.read_apart(space.owner) if self._large else space.read() as partition:
            batch = Batch(partition, space.store.sanitizer)
            batch.project = space.isolated_project
            return share.plan(batch)

    def _announce(self, space: Space, seconds: float) -> None:
        """Tells every process that a large import will be adding to a user for this long."""
        if self._large:
            space.write(lambda batch: batch.put(ImportUnderWay(until=time.time() + seconds)), apart=True)

    def _write(self, share: _Share) -> _Planned:
        self._announce(share.space, _SECONDS_PER_PART)
        indexing = share.space.indexing(
            partial(self._advance, share.start, share.end) if self._large else self._progress
        )
        return share.space.write(share.plan, indexing, apart=self._large)

    def _advance(self, start: int, end: int, done: int = 1, of: int = 1) -> None:
        """Reports that a large import has got so far through a stretch of its bytes."""
        if self._progress and self._large:
            read = start + (end - start) * done // of
            passed = read if self._checking else self._size + (_CHECKS_PER_IMPORT - 1) * read
            if passed > self._reported:  # a share that is planned again embeds from its start
                self._reported = passed
                self._progress(passed // _CHECKS_PER_IMPORT, self._size)

    def _shares(self, report: Report) -> Iterator[_Share]:
        start = 0
        for number, part in enumerate(self._parts(report)):
            by_user, end = self._by_user(part), report.bytes_read
            for turn, (user, items) in enumerate(by_user.items()):
                facts = [item for item in items if isinstance(item, Fact)]
                logs = joined([item for item in items if isinstance(item, Transcript)])
                placed = {(number, user, at): item for at, item in enumerate(list[Item]([*facts, *logs]))}
                taken = {at: item for at, item in placed.items() if at not in self._refused}
                bounds = (start + (end - start) * each // len(by_user) for each in (turn, turn + 1))
                yield _Share(self._spaces[user], KeptPlan(partial(self._plan, self._spaces[user], taken)), *bounds)
            start = end

    def _parts(self, report: Report) -> Iterator[list[Item]]:
        part, start = list[Item](), 0
        for item in read_all(self._sources, report, self._space.settings.timezone):
            part.append(item)
            if report.bytes_read - start > BYTES_PER_COMMIT:
                yield part
                part, start = [], report.bytes_read
        yield part

    def _by_user(self, items: list[Item]) -> dict[str | None, list[Item]]:
        """Groups items by the user that they go to, which is None for the handle's."""
        chosen, grouped = self._space.user is not None or self._space.shared, dict[str | None, list[Item]]()
        for item in items:
            self._named.update(filter(None, [item.user]))
            if chosen and len(self._named) > 1:
                raise InvalidInputError(
                    f"{item.file.path}, line {item.line}: The files hold several users "
                    f"({', '.join(sorted(self._named)):.200}), whose memories must not be mixed. "
                    "Import them with no user, and each keeps their own. Nothing was imported."
                )
            with item.file.guard(item.line):
                if (user := None if chosen else item.user) not in self._spaces:
                    self._spaces[user] = self._space.bind(user=user)
                grouped.setdefault(user, []).append(item)
        return grouped

    @contextmanager
    def _admitting(self, place: _Place, item: Item) -> Iterator[None]:
        """In the check, treats an item that the store refuses as damage in its file."""
        with item.file.guard(item.line) if self._checking else nullcontext():
            try:
                yield
            except BAD_INPUT:
                self._refused.add(place)
                raise

    def _plan(self, space: Space, items: dict[_Place, Item], batch: Batch) -> _Planned:
        counts, taken = self._plan_facts(space, items, batch), set(self._threads.get(space.owner, ()))
        logs = {place: item for place, item in items.items() if isinstance(item, Transcript)}
        note_new_threads(batch, list(logs.values()))
        for place, log in logs.items():
            with self._admitting(place, log):
                editor = place_transcript(space, batch, log, taken)
                counts.traces += derive_traces(space, editor, log)
                taken.add(editor.thread)
                current = {message.id or id(message) for message in log.messages}
                elsewhere = {message.id or id(message) for branch in log.branches for message in branch} - current
                counts.messages += editor.new_messages
                counts.already_stored += len(log.messages) + len(elsewhere) - editor.new_messages
        return _Planned(counts, taken)

    def _plan_facts(self, space: Space, items: dict[_Place, Item], batch: Batch) -> Imported:
        facts, given, retractions = Facts(space), list[dict[str, Any]](), Retractions.of(batch.partition)
        for place, fact in ((place, item) for place, item in items.items() if isinstance(item, Fact)):
            with self._admitting(place, fact):
                details = facts.checked(fact.details)
                batch.sanitizer.serialize(details.get("metadata"))
                if retractions and retractions.with_digest(digest("", batch.sanitizer.text(details["text"]))):
                    if self._checking:
                        fact.file.leave_out("memories that have been forgotten or corrected here")
                else:
                    given.append(details)
        records = {record.id: record for record in facts.plan_remember(batch, given)}
        memories = [id for id, record in records.items() if record.kind != "file"]
        new = sum(id in batch.rows for id in memories)
        return Imported(documents=len(records) - len(memories), memories=new, already_stored=len(memories) - new)
