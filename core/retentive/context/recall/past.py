"""What agents were given in past runs, and why."""

import time
from dataclasses import dataclass

from retentive.context.recall.quoting import statement_hit
from retentive.context.recall.render import render
from retentive.data.space import Space
from retentive.data.statements.entries import Statement
from retentive.data.threads.editor import require_in_project
from retentive.data.threads.entries import Recalled, RecalledLine
from retentive.data.threads.tree import MessageTree
from retentive.search.searcher import whole_hit
from retentive.types import Context, Hit, Message
from retentive.types.text import clip

_DROPPED_CHARS = 400


@dataclass(frozen=True, slots=True)
class Recall:
    """A user's request, and the block that was recalled for it."""

    request: Message
    context: Context
    """Each item has the line that was shown as its `text`, with its `reason`, its `score` and where it came from.

    `dropped` has the best few of what was left out, as they read now.
    """


def past_recalls(space: Space, thread: str) -> list[Recall]:
    """Returns the blocks on a thread's current branch, oldest first. One that quoted something forgotten is gone."""
    with space.read() as partition:
        tree = MessageTree.of(partition, thread)
        require_in_project(tree.head, space.isolated_project)
        sources = (tree.source(id).id for id in tree.branch)
        blocks = [(tree.copy(id), tree.recalled[id]) for id in sources if id in tree.recalled]
    return [Recall(request, context) for request, block in blocks if (context := as_recalled(space, block))]


def as_recalled(space: Space, block: Recalled) -> Context | None:
    """Returns a stored block as a context, or None if it quotes something forgotten and only waits for the purge."""
    text, items = render(block.lines), [hit for line in block.lines if (hit := _as_shown(space, line))]
    if len(items) < len(block.lines):
        return None
    dropped = [hit for line in block.nearly if (hit := _as_shown(space, line))]
    return Context(text=text, tokens=space.settings.count_tokens(text), items=items, dropped=dropped)


def _as_shown(space: Space, line: RecalledLine) -> Hit | None:
    for owner in space.readable:
        with space.read(owner) as partition:
            if (row := partition.get(line.ref)) and row.due > time.time():
                quoted = partition.get(line.quotes) if line.quotes else None
                if line.quotes and not (quoted or line.text):
                    return None
                hit = statement_hit(Statement.of(quoted), row) if quoted else whole_hit(row)
                text = line.text or clip(hit.text, _DROPPED_CHARS)
                return hit._with(text=text, reason=line.reason or None, score=line.score, why=line.why)
    return None
