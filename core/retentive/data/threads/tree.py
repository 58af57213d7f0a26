"""A thread's messages as a tree, kept current as rows change."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from retentive.data.forgotten.entries import digest
from retentive.data.space import thread_key
from retentive.data.threads.entries import (
    FORGOTTEN,
    Advice,
    ForgottenNode,
    Link,
    Node,
    Recalled,
    Shrinking,
    StoredSummary,
    ThreadHead,
)
from retentive.storage.labels import Label
from retentive.storage.partition import Partition
from retentive.storage.rows import Row
from retentive.types import Message
from retentive.workspace.text_actions import is_observation

K = TypeVar("K")
V = TypeVar("V")

_CACHED = 1000


class MessageTree:
    """A thread's messages and summaries as a tree. Its objects are shared, so callers get only copies: see `copy`."""

    def __init__(self) -> None:
        self.head: ThreadHead | None = None
        self.forgotten = 0
        """How many times a message has been forgotten, in whole or in part."""
        self.has_overlapping_turns = False
        """Whether any message names its `turn`."""
        self.nodes: dict[str, Node | Link] = {}
        self.children: dict[str, list[str]] = {}
        self.versions: dict[str, list[str]] = {}
        """For each message id, the nodes that hold a version of it."""
        self.recalled: dict[str, Recalled] = {}
        self.advice: dict[str, Advice] = {}
        self.shrinkings: dict[tuple[str, int], Shrinking] = {}
        """By the tip and the budget that each was made at."""
        self.folds: dict[str, StoredSummary] = {}
        self.folds_ending: dict[str, list[str]] = {}
        """For a node, the summaries whose span it ends."""
        self.fold_starts: Counter[str] = Counter()
        self.traces: set[str] = set()
        """The runs on this thread, which its own messages and summaries already tell of."""
        self.shown: dict[tuple[object, ...], Any] = {}
        self.sizes: dict[str, int] = {}
        self.previews: dict[tuple[str, int], tuple[Message, int]] = {}
        """What the window has worked out before."""
        self.last_window = ("", 0)
        """The tip at which this process last built a window, and that window's tokens."""
        self._observations: dict[str, bool] = {}
        self._rows: dict[str, Row] = {}
        self._node_ids: dict[str, str] = {}
        """By row. The two differ only for a forgotten message."""
        self._branch: list[str] = []
        self._positions: dict[str, int] = {}

    @classmethod
    def of(cls, partition: Partition, thread: str) -> "MessageTree":
        return partition.view("tree", cls, thread_key(thread))

    def apply(self, row: Row) -> None:
        if not row.type:
            self._remove(self._node_ids.pop(row.id, row.id))
        elif row.type in (Node.TYPE, ForgottenNode.TYPE, Link.TYPE):
            node = Node.of(row)
            was_redacted = getattr(node, "earlier", ()) != getattr(self.nodes.get(node.id, node), "earlier", ())
            if was_redacted:
                self.sizes, self.previews, self.shown, self._observations = {}, {}, {}, {}
            self._add(node)
            self.forgotten += was_redacted or row.type == ForgottenNode.TYPE
            self._rows[node.id], self._node_ids[row.id] = row, node.id
        elif row.type == ThreadHead.TYPE:
            self.head = ThreadHead.of(row)
            self._rows[row.id] = row
        elif row.type == Recalled.TYPE:
            self.recalled[row.lookup] = Recalled.of(row)
            self._rows[row.id] = row
        elif row.type == Advice.TYPE:
            self.advice[row.lookup] = Advice.of(row)
            self._rows[row.id] = row
        elif row.type == Shrinking.TYPE:
            shrinking = Shrinking.of(row)
            self.shrinkings[shrinking.made_at, shrinking.budget] = shrinking
        elif row.has(Label.TRACE):
            self.traces.add(row.id)
        elif row.type == StoredSummary.TYPE:
            self._remove(row.id)
            self.sizes.pop(row.id, None)
            self.sizes, self.previews, self.shown = _newest(self.sizes), _newest(self.previews), {}
            self.folds[row.id] = StoredSummary.of(row)
            self.fold_starts[self.folds[row.id].first] += 1
            self.folds_ending.setdefault(self.folds[row.id].last, []).append(row.id)
            self._rows[row.id] = row

    @property
    def branch(self) -> list[str]:
        """Returns the nodes of the current branch, oldest first. Following a new tip costs only what changed."""
        added, id = [], self.head.tip if self.head else ""
        while id in self.nodes and id not in self._positions:
            added.append(id)
            id = self.nodes[id].parent
        shared = self._positions.get(id, -1) + 1
        while len(self._branch) > shared:
            del self._positions[self._branch.pop()]
        for id in reversed(added):
            self._positions[id] = len(self._branch)
            self._branch.append(id)
        return self._branch

    def position(self, id: str) -> int | None:
        """Returns a node's position on the current branch, or None."""
        return self._positions.get(id) if self.branch else None

    def locate(self, message_id: str) -> int | None:
        """Returns a message's position on the current branch, or None."""
        for id in self.versions.get(message_id, ()):
            if (position := self.position(id)) is not None:
                return position
        if message_id in self.versions:  # the message may be there through a link
            return next((at for at, id in enumerate(self.branch) if self.message(id).id == message_id), None)
        return None

    def source(self, id: str) -> Node:
        """Returns the node that holds this node's message."""
        node = self.nodes[id]
        return node if isinstance(node, Node) else self.source(node.target)

    def message(self, id: str) -> Message:
        return self.source(id).message

    def is_result(self, id: str) -> bool:
        """Tells whether a node is a tool's result, or a user's message that only returns the output of an action."""
        message, parent = self.message(id), self.nodes[id].parent
        if message.role != "user" or parent not in self.nodes:
            return message.role == "tool"
        if id not in self._observations:
            self._observations[id] = is_observation(self.message(parent), message)
        return self._observations[id]

    def copy(self, id: str) -> Message:
        """Returns a copy of a node's message, which is safe to hand to a caller."""
        node = self.source(id)
        if node.message.native or node.message.metadata or node.message.tool_calls or node.message.server_calls:
            return Node.of(self._rows[node.id]).message
        object.__setattr__(message := copy.copy(node.message), "metadata", {})  # nothing else in it can change
        return message

    def originals(self, ids: Iterable[str]) -> list[Message]:
        """Returns copies of these nodes' messages, without any that was forgotten."""
        return [self.copy(id) for id in ids if not isinstance(self.source(id), ForgottenNode)]

    def digests(self, nodes: Iterable[Node], unless: str) -> set[str]:
        """Returns the hashes by which these messages are known in another place, but for any with the text `unless`."""
        return {
            digest(node.message.role, node.message.text, self.message(node.parent).text if node.parent else "")
            for node in nodes
            if node.message.text not in ("", unless, FORGOTTEN)
        }

    def ancestors(self, id: str) -> Iterator[Node]:
        """Yields the nodes that hold the messages from `id` back to the start, on any branch."""
        while id in self.nodes:
            yield self.source(id)
            id = self.nodes[id].parent

    def path(self, first: str, last: str) -> list[str]:
        """Returns the nodes from one to another that descends from it, on any branch."""
        ids = [last]
        while ids[-1] != first:
            ids.append(self.nodes[ids[-1]].parent)
        return ids[::-1]

    def abandoned(self) -> list[str]:
        """Returns the ids of messages that an edit or a fork left behind, which are no longer in the conversation."""
        if not (self.head and self.head.forked):
            return []
        current = {self.source(id).id for id in self.branch}
        spoken = [id for id in self.branch if self.message(id).role != "system"]
        pending = [child for id in spoken for child in self.children.get(id, ()) if self.position(child) is None]
        # An edit of the first message forks above everything that was spoken.
        versions = (each for id in spoken[:1] for each in self.versions.get(self.message(id).id or "", ()))
        pending += (id for id in versions if self.position(id) is None)
        left = set()
        while pending:
            left.add(self.source(id := pending.pop()).id)
            pending += self.children.get(id, ())
        return list(left - current)

    def _add(self, node: Node | Link) -> None:
        if node.id not in self.nodes:
            self.children.setdefault(node.parent, []).append(node.id)
            if isinstance(node, Node):
                self.has_overlapping_turns |= bool(node.turn)
                self.versions.setdefault(str(node.message.id), []).append(node.id)
        self.nodes[node.id] = node

    def _remove(self, id: str) -> None:
        if (row := self._rows.pop(id, None)) is None:
            return
        if row.type == ThreadHead.TYPE:
            self.head = None
        elif row.type == Recalled.TYPE:
            del self.recalled[row.lookup]
        elif row.type == Advice.TYPE:
            del self.advice[row.lookup]
        elif row.type == StoredSummary.TYPE:
            self.fold_starts -= Counter([self.folds[id].first])
            self.folds_ending[self.folds.pop(id).last].remove(id)
        else:
            node = self.nodes.pop(id)
            self.children[node.parent].remove(id)
            if isinstance(node, Node):
                self.versions[str(node.message.id)].remove(id)
            self._branch, self._positions, self.sizes, self.previews, self.shown = [], {}, {}, {}, {}


def _newest(cache: dict[K, V]) -> dict[K, V]:
    return dict(list(cache.items())[-_CACHED:])
