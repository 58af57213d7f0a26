"""A thread's messages as a tree, kept current as rows change."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, cast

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
    message_lookup,
)
from retentive.storage.decoded import Decoded
from retentive.storage.labels import Label
from retentive.storage.partition import Partition
from retentive.storage.rows import Row
from retentive.types import Message
from retentive.workspace.text_actions import is_observation

_CACHED = 1000
_EMPTY_BYTES, _BYTES_PER_NODE, _BYTES_PER_SIZE, _BYTES_PER_SHOWN, _BYTES_PER_TOKEN = 2500, 290, 100, 500, 6
"""For the estimate of a tree's size."""


class MessageTree:
    """A thread's messages and summaries as a tree. Its objects are shared, so callers get only copies: see `copy`.

    Its shape comes from the rows' columns, so opening a long thread decodes only what is looked at.
    """

    sizes: dict[str, int]

    def __init__(self) -> None:
        self.has_overlapping_turns = False
        """Whether any message may name its `turn`."""
        self.nodes: Decoded[Node | Link] = Decoded()
        self.children: dict[str, list[str]] = {}
        self.recalled: Decoded[Recalled] = Decoded()
        self.advice: Decoded[Advice] = Decoded()
        self.shrinkings: dict[tuple[str, int], Shrinking] = {}
        """By the tip and the budget that each was made at."""
        self.folds: Decoded[StoredSummary] = Decoded()
        self.folds_ending: dict[str, list[str]] = {}
        """For a node, the summaries whose span it ends."""
        self.spans: dict[str, tuple[str, str]] = {}
        """For a summary, the first and the last node that it covers."""
        self.fold_starts: Counter[str] = Counter()
        self.last_window = ("", 0)
        """The tip at which this process last built a window, and that window's tokens."""
        self._heads: Decoded[ThreadHead] = Decoded()
        self._rows: dict[str, Row] = {}
        self._node_ids: dict[str, str] = {}
        """By row, the ids of forgotten nodes. Any other has its row's."""
        self._parents: dict[str, str] = {}
        self._versions: dict[str, list[str]] = {}
        """By the lookup of a message's id, the nodes that hold it under an id of their own."""
        self._links: dict[str, str] = {}
        self._linked_from: dict[str, list[str]] = {}
        self._retractions: dict[str, int] = {}
        self._branch: list[str] = []
        self._positions: dict[str, int] = {}
        self._abandoned: tuple[object, list[str]] = (None, [])
        self._drop_window_caches()

    @classmethod
    def of(cls, partition: Partition, thread: str) -> "MessageTree":
        return partition.view("tree", cls, thread_key(thread))

    @property
    def head(self) -> ThreadHead | None:
        return self._heads[""] if self._heads.rows else None

    @property
    def forgotten(self) -> int:
        """Counts the times that a message has been forgotten or corrected, in whole or in part."""
        return sum(self._retractions.values())

    @property
    def size(self) -> int:
        """Estimates the bytes that it holds, besides the rows."""
        decoded = self.nodes.size + self.recalled.size + self.advice.size + self.folds.size
        measured = _BYTES_PER_SIZE * len(self.sizes) + _BYTES_PER_SHOWN * (len(self.shown) + len(self.previews))
        rendered = _BYTES_PER_TOKEN * self.tokens_rendered
        return _EMPTY_BYTES + _BYTES_PER_NODE * len(self._rows) + decoded + measured + rendered

    def shed(self) -> None:
        """Drops all that can be worked out again."""
        for decoded in (self.nodes, self.recalled, self.advice, self.folds):
            decoded.shed()
        self._drop_window_caches()

    def apply(self, row: Row) -> None:
        if not row.type:
            self._remove(row.id)
        elif row.type in (Node.TYPE, ForgottenNode.TYPE, Link.TYPE):
            self._add_node(row)
        elif row.type == ThreadHead.TYPE:
            self._hold(self._heads, "", row)
        elif row.type == Recalled.TYPE:
            self._hold(self.recalled, row.lookup, row)
        elif row.type == Advice.TYPE:
            self._hold(self.advice, row.lookup, row)
        elif row.type == Shrinking.TYPE:
            shrinking = Shrinking.of(row)
            self.shrinkings[shrinking.made_at, shrinking.budget] = shrinking
        elif row.type == StoredSummary.TYPE:
            self._add_fold(row)

    @property
    def branch(self) -> list[str]:
        """Returns the nodes of the current branch, oldest first. Following a new tip costs only what changed."""
        added, id = [], self.head.tip if self.head else ""
        while id in self._parents and id not in self._positions:
            added.append(id)
            id = self._parents[id]
        shared = self._positions.get(id, -1) + 1
        while len(self._branch) > shared:
            self._abandoned = None, []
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
        versions = self.versions(message_id)
        links = (link for id in versions for link in self._linked_from.get(id, ()))
        return next((at for id in (*versions, *links) if (at := self.position(id)) is not None), None)

    def versions(self, message_id: str) -> list[str]:
        """Returns the nodes that hold a version of a message."""
        is_node = message_id in self.nodes and message_id not in self._links
        own = [message_id] if is_node and self.message(message_id).id == message_id else []
        return own + self._versions.get(message_lookup(message_id), []) if self._versions else own

    def source(self, id: str) -> Node:
        """Returns the node that holds this node's message."""
        node = self.nodes[id]
        return self.source(node.target) if type(node) is Link else cast(Node, node)

    def message(self, id: str) -> Message:
        return self.source(id).message

    def is_result(self, id: str) -> bool:
        """Tells whether a node is a tool's result, or a user's message that only returns the output of an action."""
        message, parent = self.message(id), self._parents[id]
        if message.role != "user" or parent not in self.nodes:
            return message.role == "tool"
        if id not in self._observations:
            self._observations[id] = is_observation(self.message(parent), message)
        return self._observations[id]

    def copy(self, id: str) -> Message:
        """Returns a copy of a node's message, which is safe to hand to a caller."""
        node = self.source(id)
        if node.message.native or node.message.metadata or node.message.tool_calls or node.message.server_calls:
            return Node.of(self.nodes.rows[node.id]).message
        return node.message._with_metadata({})  # nothing else in it can change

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
            id = self._parents[id]

    def path(self, first: str, last: str) -> list[str]:
        """Returns the nodes from one to another that descends from it, on any branch."""
        ids = [last]
        while ids[-1] != first:
            ids.append(self._parents[ids[-1]])
        return ids[::-1]

    def abandoned(self) -> list[str]:
        """Returns the ids of messages that an edit or a fork left behind, which are no longer in the conversation."""
        if not (self.head and self.head.forked):
            return []
        # A new message at the tip changes nothing, and any other move of the tip clears this.
        state = len(self.nodes) - len(self.branch), len(self._links)
        if self._abandoned[0] != state:
            self._abandoned = state, self._find_abandoned()
        return self._abandoned[1]

    def _find_abandoned(self) -> list[str]:
        sources = {id: self.source_id(id) for id in self.branch}
        spoken = [id for id, source in sources.items() if self._role(source) != "system"]
        pending = [child for id in spoken for child in self.children.get(id, ()) if child not in sources]
        # An edit of the first message forks above everything that was spoken.
        versions = (each for id in spoken[:1] for each in self.versions(self.message(id).id or ""))
        pending += (id for id in versions if id not in sources)
        left = set()
        while pending:
            left.add(self.source_id(id := pending.pop()))
            pending += self.children.get(id, ())
        return list(left - set(sources.values()))

    def _role(self, id: str) -> str:
        return self.nodes.rows[id].label_after(Label.ROLE) or self.message(id).role  # a forgotten one has no labels

    def source_id(self, id: str) -> str:
        """Returns the id of the node that holds this node's message, without decoding either."""
        while id in self._links:
            id = self._links[id]
        return id

    def _add_node(self, row: Row) -> None:
        id, parent, lookup, retractions = row.id, row.parent, row.lookup, 0
        # In JSON a quote within a text is escaped, so only a field's name can match.
        self.has_overlapping_turns |= '"turn":' in row.body
        if row.type != Node.TYPE or '"earlier":' in row.body:
            node = Node.of(row)
            id, parent = node.id, node.parent
            self._node_ids |= {row.id: id} if id != row.id else {}
            if isinstance(node, Node):
                lookup = "" if node.message.id == id else message_lookup(str(node.message.id))
                retractions = len(node.earlier) + isinstance(node, ForgottenNode)
            elif id not in self._links:
                self._links[id] = node.target
                self._linked_from.setdefault(node.target, []).append(id)
        if id not in self.nodes:
            self.children.setdefault(parent, []).append(id)
            if lookup:
                self._versions.setdefault(lookup, []).append(id)
        if retractions != self._retractions.get(id, 0):
            self._retractions[id] = retractions
            self._drop_window_caches()
        self._parents[id] = parent
        self._hold(self.nodes, id, row)

    def _add_fold(self, row: Row) -> None:
        self._remove(row.id)
        fold = StoredSummary.of(row)
        self.spans[row.id] = fold.first, fold.last
        self.fold_starts[fold.first] += 1
        self.folds_ending.setdefault(fold.last, []).append(row.id)
        # What it covers has left the window.
        self.folds.shed()
        self.recalled.shed()
        sizes = {key: size for key, size in list(self.sizes.items())[-_CACHED:] if key != row.id}
        self._drop_window_caches()
        self.sizes = sizes
        self._hold(self.folds, row.id, row)

    def _hold(self, decoded: Decoded[Any], key: str, row: Row) -> None:
        decoded.put(key, row)
        self._rows[row.id] = row

    def _remove(self, row_id: str) -> None:
        if row_id not in self._rows:
            return
        row, key = self._rows.pop(row_id), self._node_ids.pop(row_id, row_id)
        if row.type == ThreadHead.TYPE:
            self._heads.remove("")
        elif row.type == Recalled.TYPE:
            self.recalled.remove(row.lookup)
        elif row.type == Advice.TYPE:
            self.advice.remove(row.lookup)
        elif row.type == StoredSummary.TYPE:
            first, last = self.spans.pop(key)
            self.fold_starts -= Counter([first])
            self.folds_ending[last].remove(key)
            self.folds.remove(key)
        elif self.nodes.rows.get(key) is row:  # a forgotten message's stand-in may have come first
            self._remove_node(key)

    def _remove_node(self, id: str) -> None:
        node = self.nodes[id]
        self.nodes.remove(id)
        self.children[self._parents.pop(id)].remove(id)
        if isinstance(node, Link):
            self._linked_from[self._links.pop(id)].remove(id)
        elif node.message.id != id:
            self._versions[message_lookup(str(node.message.id))].remove(id)
        self._branch, self._positions, self._abandoned = [], {}, (None, [])
        self._drop_window_caches()

    def _drop_window_caches(self) -> None:
        self.shown: dict[tuple[object, ...], Any] = {}
        self.sizes = {}
        self.previews: dict[tuple[str, int], tuple[Message, int]] = {}
        """What the window has worked out before."""
        self.tokens_rendered = 0
        """The length of the texts among that."""
        self._observations: dict[str, bool] = {}
