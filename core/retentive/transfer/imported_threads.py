"""Putting an imported conversation on its thread, so that importing it again stores only what is new."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from retentive.data.space import Space, thread_key
from retentive.data.threads.editor import BranchEditor
from retentive.data.threads.entries import ForgottenNode, Node
from retentive.storage.batch import Batch
from retentive.storage.ids import derived_id
from retentive.storage.sanitizer import well_formed
from retentive.transfer.readers.base import Transcript
from retentive.types import Message
from retentive.types.limits import NAME_CHARS
from retentive.workspace.repository import project_of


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
    editor = _editor_for(space, batch, log, taken)
    given = [log.messages, *log.branches]
    messages, *branches = map(_dated, _as_stored(editor, given) if log.whole else given)
    current = _current_branch(editor, messages, branches, whole=log.whole)
    if missing := [branch for branch in branches if not editor.tree.versions(branch[-1].id or "")]:
        current = current or editor.messages_from(0)
        editor.head_changes["forked"] = True
    for branch in (*missing, *filter(None, [current])):
        editor.sync(branch, retold=len(branch))
    if log.title:
        editor.head_changes["title"] = log.title[:NAME_CHARS]
    editor.save()
    return editor


def project_of_log(space: Space, log: Transcript) -> str | None:
    """Returns the project of a coding agent's log: the handle's, or else the repository that it began in."""
    return log.folder and (space.project or project_of(log.folder)[:NAME_CHARS])


def _as_stored(editor: BranchEditor, branches: list[list[Message]]) -> list[list[Message]]:
    """Matches messages with those of an earlier import, which may have read some of them differently.

    One that has been forgotten or corrected since stays as it is stored, whatever the file now says.
    """
    nodes = [node for node in editor.tree.nodes.values() if isinstance(node, Node)]
    settled = {node.message.id: node.message for node in nodes if _was_retracted(node) and not node.revised}
    return [[settled.get(each.id, each) for each in branch] for branch in _with_stored_ids(editor, nodes, branches)]


def _was_retracted(node: Node) -> bool:
    return isinstance(node, ForgottenNode) or bool(node.earlier)


def _with_stored_ids(editor: BranchEditor, nodes: list[Node], branches: list[list[Message]]) -> list[list[Message]]:
    """Gives each message that has no id the id under which an earlier import stored it.

    Otherwise one message that now reads differently would make all that follow it new. A message is matched by its
    content, or failing that by its role and time, which makes it a new version of the stored one.
    """
    unmatched = {id(message): message for branch in branches for message in branch if message.id is None}
    stored: dict[object, list[Node]] = {}
    for node in nodes:
        stored.setdefault((node.message.role, node.message.at), []).append(node)
    ids: dict[int, str | None] = {}
    claimed: set[str | None] = set()
    for matches in (editor.holds, _is_like):
        for key, message in list(unmatched.items()):
            same_time = stored.get((message.role, message.at), [])
            free = (at for at, node in enumerate(same_time) if node.message.id not in claimed)
            if (at := next((at for at in free if matches(same_time[at], message)), None)) is not None:
                match = same_time.pop(at)
                ids[key] = match.message.id
                claimed.add(match.message.id)
                del unmatched[key]
    return [[replace(each, id=ids[id(each)]) if id(each) in ids else each for each in branch] for branch in branches]


def _is_like(node: Node, message: Message) -> bool:
    """Tells whether two messages have the same calls, and the shorter one's words are all in the longer or are gone."""
    stored = node.message
    shorter, longer = sorted((set(re.findall(r"\w+", each.text)) for each in (stored, message)), key=len)
    return (shorter <= longer or _was_retracted(node)) and _call_ids(stored) == _call_ids(message)


def _call_ids(message: Message) -> list[str | None]:
    return [message.tool_call_id, *(call.id for call in message.tool_calls)]


def _current_branch(
    editor: BranchEditor, messages: list[Message], branches: list[list[Message]], *, whole: bool
) -> list[Message] | None:
    """Returns what the thread's current branch is to be, or None if it stays as it is."""
    common = editor.agreement(messages)
    left = {message.id for branch in branches for message in branch}
    if common == len(messages):  # an old copy must not wind the thread back, but one that has left its end behind does
        return messages if editor.node_at(len(editor) - 1).message.id in left else None
    prompt = next((at for at, message in enumerate(messages) if message.role != "system"), 0)
    ids = left | {message.id for message in messages}
    if not len(editor) or common > prompt or (whole and (common or not ids.isdisjoint(_opening_ids(editor)))):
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


def _opening_ids(editor: BranchEditor) -> Iterator[str | None]:
    """Yields the ids of a thread's messages up to its first reply. A transcript that has one of them has its start."""
    for message in (editor.node_at(at).message for at in range(len(editor))):
        yield message.id
        if message.role == "assistant":
            return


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
    project = project_of_log(space, log)
    if log.thread:
        return BranchEditor(batch, space.name(log.thread, "The thread's id"), logged_in=project)
    opening = next((message for message in log.messages if message.role != "system"), Message("system"))
    stem = f"{well_formed(log.file.path.stem)}-{derived_id(batch.sanitizer.text(opening.text))[:6]}"
    for number in count(1):
        name = stem if number == 1 else f"{stem}-{number}"
        if name not in taken:
            editor = BranchEditor(batch, name, logged_in=project)
            if editor.agreement(log.messages) == min(len(editor), len(log.messages)):
                taken.add(name)
                return editor
    raise AssertionError("an unused name always agrees")
