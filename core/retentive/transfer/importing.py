"""Importing chat logs and documents, all in one commit."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from retentive.data.facts import Facts
from retentive.data.space import Space
from retentive.data.statements.extraction import extract_statements
from retentive.data.threads.editor import BranchEditor
from retentive.data.traces.recorder import Recorder, outcome_of, task_of
from retentive.errors import InvalidInputError
from retentive.search.indexing.indexer import Progress
from retentive.storage.batch import Batch
from retentive.storage.ids import derived_id
from retentive.storage.sanitizer import well_formed
from retentive.transfer.chat_logs import Transcript, at_line, is_chat_log, transcripts
from retentive.transfer.files import file_memory, read_text
from retentive.transfer.restoring import is_export, restore
from retentive.types import Message, Trace
from retentive.types.times import now


class Reader(NamedTuple):
    recognises: Callable[[Path, str], bool]
    read: Callable[[Path, str], list[Transcript]]


READERS = [Reader(is_chat_log, transcripts)]
"""The formats of conversation, tried in order. A file that none recognises is a document."""


@dataclass(slots=True)
class Imported:
    """The counts of what an import stored, and of what it skipped."""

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


def import_files(
    space: Space, paths: Iterable[str | os.PathLike[str]], progress: Progress | None, *, trust: bool
) -> Imported:
    """Imports chat logs and documents in one commit, or restores an export."""
    facts = Facts(space)
    logs: list[Transcript] = []
    documents = []
    files = dict.fromkeys(Path(path).expanduser() for path in paths)
    for path in files:
        text = read_text(path)
        if is_export(text):
            if len(files) > 1:
                raise InvalidInputError(f"{path} is an export. Import it on its own. Nothing was imported.")
            done = restore(space, path, text, trust=trust, progress=progress)
            return Imported(restored=done.new, already_stored=done.already_stored, untrusted=done.untrusted)
        if reader := next((reader for reader in READERS if reader.recognises(path, text)), None):
            if not (found := [log for log in reader.read(path, text) if log.messages]):
                raise InvalidInputError(f"{path} holds no messages. Nothing was imported.")
            logs += found
        else:
            text, details = file_memory(path, text)
            with at_line(path, 1):
                documents.append(facts.checked({"text": text, **details}))
    logs = _joined(logs)

    def plan(batch: Batch) -> Imported:
        imported = Imported(threads=len(logs), documents=len(facts.plan_remember(batch, documents)))
        taken: set[str] = set()
        for log in logs:
            with at_line(log.path, log.line):
                editor = _editor_for(space, batch, log, taken)
                if editor.agreement(log.messages) < len(log.messages):  # an old copy must not wind the thread back
                    editor.sync(log.messages)
                    editor.save()
                imported.traces += _derive_trace(space, editor, log)
            imported.messages += editor.new_messages
            imported.already_stored += len(log.messages) - editor.new_messages
        return imported

    imported = space.write(plan, space.indexing(progress))
    extract_statements(space.engine, space.owner)  # or the first request would wait for it
    return imported


def _derive_trace(space: Space, editor: BranchEditor, log: Transcript) -> bool:
    """Writes one trace for a transcript, or updates it if the transcript was imported before."""
    nodes = [editor.node_at(at) for at in range(len(editor))]
    messages = [node.message for node in nodes]
    request = next((message for message in messages if message.role == "user" and message.text.strip()), None)
    head = editor.tree.head
    if request is None or (head and head.trace):  # a thread that was run here has its own traces
        return False
    trace = Trace(
        id=derived_id("imported", editor.thread), task=task_of(request), at=request.at or now(), thread=editor.thread
    )
    recorder = Recorder.resume(editor.batch, trace.id, space.settings.is_error) or Recorder(
        editor.batch, trace, space.settings.is_error, project=space.project
    )
    recorder.save(outcome=outcome_of(messages), success=recorder.trace.success if log.success is None else log.success)
    recorder.derive(messages, 0, [node.id for node in nodes])
    return True


def _joined(logs: list[Transcript]) -> list[Transcript]:
    """Joins transcripts that name one thread, which are either growing snapshots of it or its consecutive parts."""
    joined: dict[object, Transcript] = {}
    for log in logs:
        first = joined.setdefault(log.thread or id(log), log)
        if first is not log:
            shared = min(len(first.messages), len(log.messages))
            snapshot = log.messages[:shared] == first.messages[:shared]
            first.messages += log.messages[shared:] if snapshot else log.messages
            first.success = first.success if log.success is None else log.success
    return list(joined.values())


def _editor_for(space: Space, batch: Batch, log: Transcript, taken: set[str]) -> BranchEditor:
    """Returns an editor for a transcript's thread.

    A transcript that names no thread is known by its file and opening, so that it is recognised once it grows.
    """
    if log.thread:
        return BranchEditor(batch, space.name(log.thread, "The thread's id"))
    opening = next((message for message in log.messages if message.role != "system"), Message("system"))
    stem = f"{well_formed(log.path.stem)}-{derived_id(batch.sanitizer.text(opening.text))[:6]}"
    for number in count(1):
        name = stem if number == 1 else f"{stem}-{number}"
        if name not in taken:
            editor = BranchEditor(batch, name)
            if editor.agreement(log.messages) == min(len(editor), len(log.messages)):
                taken.add(name)
                return editor
    raise AssertionError("an unused name always agrees")
