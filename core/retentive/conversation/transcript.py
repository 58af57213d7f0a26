"""A conversation as a person reads it back: its outline, and its messages with what was done around each."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from retentive.context.recall.past import as_recalled
from retentive.data.space import Space, thread_key
from retentive.data.threads.editor import require_in_project
from retentive.data.threads.entries import ForgottenNode
from retentive.data.threads.tree import MessageTree
from retentive.errors import NotFoundError
from retentive.storage.partition import Partition
from retentive.storage.rows import pages
from retentive.types import Context, Message
from retentive.types.limits import checked_count
from retentive.types.text import clip

_OPENING_CHARS, _THREADS_AT_ONCE = 80, 50


@dataclass(frozen=True, slots=True, kw_only=True)
class ThreadOverview:
    """What a list of threads shows of one."""

    thread: str
    messages: int
    last: datetime | None
    """When the last message was written."""
    opening: str
    """The start of the user's first message."""
    title: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class TranscriptEntry:
    """A message in its place in a thread."""

    position: int
    ref: str
    """The id by which it is corrected or forgotten, as in a `Hit`."""
    message: Message
    forgotten: bool
    """Whether only its place is left."""
    recalled: Context | None
    """On a request: what the agent was given for it."""
    summary: str | None
    """The id of the widest summary that it has been folded into."""


def overview(space: Space, thread: str) -> ThreadOverview:
    """Outlines a thread, decoding only its ends."""
    with space.read() as partition:
        return _outline(space, partition, thread)


def overviews(space: Space, threads: Sequence[str]) -> list[ThreadOverview]:
    """Outlines those of the threads that exist. A large partition fetches many at a time."""
    found = []
    for page in pages(threads, _THREADS_AT_ONCE):
        with space.read() as partition:
            partition.fetch_threads(map(thread_key, page))
            found += [_outline(space, partition, each) for each in page if MessageTree.of(partition, each).head]
    return found


def _outline(space: Space, partition: Partition, thread: str) -> ThreadOverview:
    tree = _existing(space, partition, thread)
    kept = [id for id in tree.branch if not (tree.forgotten and isinstance(tree.source(id), ForgottenNode))]
    requests = (message for message in map(tree.message, kept) if message.role == "user")
    last = tree.message(kept[-1]).at if kept else None
    return ThreadOverview(
        thread=thread,
        messages=len(kept),
        last=last and last.astimezone(space.settings.timezone),
        opening=next((clip(message.text, _OPENING_CHARS) for message in requests), ""),
        title=tree.head.title if tree.head else None,
    )


def transcript(space: Space, thread: str, limit: int | None, offset: int, around: str | None) -> list[TranscriptEntry]:
    """Returns a page of the current branch, from `offset` on or else centred on the message `around`."""
    checked_count(offset, "offset", 0)
    with space.read() as partition:
        tree = _existing(space, partition, thread)
        count = len(tree.branch) if limit is None else checked_count(limit, "limit", 0)
        if around is not None:
            found = tree.locate(str(tree.message(around).id) if around in tree.nodes else around)
            offset = offset if found is None else max(found - count // 2, 0)
        page = tree.branch[offset : offset + count]
        folded = _summaries_over(tree, range(offset, offset + len(page)))
        nodes = [(tree.source(id), tree.copy(id)) for id in page]
        blocks = {node.id: tree.recalled[node.id] for node, _ in nodes if node.id in tree.recalled}
    return [
        TranscriptEntry(
            position=position,
            ref=node.id,
            message=message,
            forgotten=isinstance(node, ForgottenNode),
            recalled=as_recalled(space, blocks[node.id]) if node.id in blocks else None,
            summary=folded.get(position),
        )
        for position, (node, message) in enumerate(nodes, offset)
    ]


def _existing(space: Space, partition: Partition, thread: str) -> MessageTree:
    tree = MessageTree.of(partition, thread)
    if tree.head is None:
        raise NotFoundError(f"Thread {thread!r} was not found. It may be another user's, or have been erased.")
    require_in_project(tree.head, space.isolated_project)
    return tree


def _summaries_over(tree: MessageTree, page: range) -> dict[int, str]:
    """Returns the widest summary of each position on the page that has one."""
    spans = [(tree.position(first), tree.position(last), id) for id, (first, last) in tree.spans.items()]
    on_branch = [(range(first, last + 1), id) for first, last, id in spans if first is not None and last is not None]
    return {
        position: id
        for span, id in sorted(on_branch, key=lambda each: len(each[0]))
        for position in range(max(span.start, page.start), min(span.stop, page.stop))
    }
