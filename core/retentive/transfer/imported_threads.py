"""Putting an imported conversation on its thread, so that importing it again stores only what is new."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from retentive.data.space import Space, thread_key
from retentive.data.threads.editor import BranchEditor
from retentive.data.traces.recorder import Recorder, outcome_of, task_of
from retentive.storage.batch import Batch
from retentive.storage.ids import derived_id
from retentive.storage.sanitizer import well_formed
from retentive.transfer.readers.base import Transcript
from retentive.types import Message, Trace
from retentive.types.limits import NAME_CHARS
from retentive.types.times import now


def joined(logs: Sequence[Transcript]) -> list[Transcript]:
    """Joins transcripts that name one thread, which are either growing snapshots of it or its consecutive parts."""
    threads: dict[object, Transcript] = {}
    for log in map(replace, logs):
        if (first := threads.setdefault(log.thread or object(), log)) is log:
            continue
        shared = min(len(first.messages), len(log.messages))
        if log.messages[:shared] == first.messages[:shared]:
            first.messages = first.messages + log.messages[shared:]
        elif log.whole and log.messages[0] == first.messages[0]:  # it has been edited since
            first.branches, first.messages = [*first.branches, first.messages], log.messages
        else:
            first.messages = first.messages + log.messages
        first.branches = [*first.branches, *log.branches]
        first.success, first.title = first.success if log.success is None else log.success, log.title or first.title
    return list(threads.values())


def note_new_threads(batch: Batch, logs: Sequence[Transcript]) -> None:
    """Finds out with one request which threads are new, so that nothing more is asked about those."""
    heads = {derived_id("head", log.thread): log.thread for log in logs if log.thread}
    stored = {row.id for row in batch.partition.get_many(list(heads))}
    for thread in (thread for id, thread in heads.items() if id not in stored):
        batch.partition.note_new(derived_id("imported", thread), thread_key(thread))


def place_transcript(space: Space, batch: Batch, log: Transcript, taken: set[str]) -> BranchEditor:
    """Stores what its thread lacks of a transcript. `taken` has the names that other transcripts have been given."""
    messages, branches = _dated(log.messages), list(map(_dated, log.branches))
    editor = _editor_for(space, batch, log, taken)
    current = _with_stored(editor, messages, whole=log.whole)
    if missing := [branch for branch in branches if branch[-1].id not in editor.tree.versions]:
        current = current or editor.messages_from(0)
        editor.head_changes["forked"] = True
    for branch in (*missing, *filter(None, [current])):
        editor.sync(branch, retold=len(branch))
    if log.title:
        editor.head_changes["title"] = log.title[:NAME_CHARS]
    editor.save()
    return editor


def derive_trace(space: Space, editor: BranchEditor, log: Transcript) -> bool:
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
        editor.batch, trace, space.settings.is_error, project=space.project or log.project
    )
    recorder.save(outcome=outcome_of(messages), success=recorder.trace.success if log.success is None else log.success)
    recorder.derive(messages, 0, [node.id for node in nodes])
    return True


def _with_stored(editor: BranchEditor, messages: list[Message], *, whole: bool) -> list[Message] | None:
    """Returns what the thread's current branch is to be, or None if it stays as it is."""
    common = editor.agreement(messages)
    if common == len(messages):  # an old copy must not wind the thread back
        return None
    prompt = next((at for at, message in enumerate(messages) if message.role != "system"), 0)
    if not len(editor) or common > prompt or (whole and common):
        return messages
    # It is another part of the thread, which may be there already or overlap its end.
    part, stored = messages[common:], editor.messages_from(0)
    for start in range(common, len(stored)):
        overlap = editor.agreement(part, start)
        if overlap == len(part):
            return None
        if start + overlap == len(stored) and (overlap > 1 or part[0].at == stored[start].at):
            return stored + part[overlap:]
    first, last = stored[min(common, len(stored) - 1)].at, part[-1].at
    return [*stored[:common], *part, *stored[common:]] if first and last and last < first else stored + part


def _dated(messages: list[Message]) -> list[Message]:
    """Gives a message with no time that of its neighbour, or it would seem to have been said today."""
    at = next((message.at for message in messages if message.at), None)
    dated = []
    for message in messages:
        at = message.at or at
        dated.append(message if message.at or not at else replace(message, at=at))
    return dated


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
