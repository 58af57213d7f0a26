"""What agents were given in past runs, and why."""

import time
from dataclasses import dataclass

from retentive.context.recall.render import render
from retentive.data.space import Space
from retentive.data.threads.editor import require_in_project
from retentive.data.threads.entries import RecalledLine
from retentive.data.threads.tree import MessageTree
from retentive.search.searcher import whole_hit
from retentive.types import Context, Hit, Message


@dataclass(frozen=True, slots=True)
class Recall:
    """A user's request, and the block that was recalled for it."""

    request: Message
    context: Context
    """Each item has the line that was shown as its `text`, with its `reason`, its `score` and where it came from."""


def past_recalls(space: Space, thread: str) -> list[Recall]:
    """Returns the blocks on a thread's current branch, oldest first. One that quoted something forgotten is gone."""
    with space.read() as partition:
        tree = MessageTree.of(partition, thread)
        require_in_project(tree.head, space.isolated_project)
        sources = (tree.source(id).id for id in tree.branch)
        blocks = [(tree.copy(id), tree.recalled[id].lines) for id in sources if id in tree.recalled]
    recalls = []
    for request, lines in blocks:
        text, items = render(lines), [hit for line in lines if (hit := _as_shown(space, line))]
        if len(items) == len(lines):  # otherwise it is only waiting for the purge
            recalls.append(Recall(request, Context(text=text, tokens=space.settings.count_tokens(text), items=items)))
    return recalls


def _as_shown(space: Space, line: RecalledLine) -> Hit | None:
    for owner in space.readable:
        with space.read(owner) as partition:
            if (row := partition.get(line.ref)) and row.due > time.time():
                return whole_hit(row)._with(text=line.text, reason=line.reason or None, score=line.score)
    return None
