"""Changing a thread's current branch within one batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from retentive.data.forgotten.redaction import words_in
from retentive.data.threads.arrivals import Arrivals
from retentive.data.threads.entries import FORGOTTEN, ForgottenNode, Link, Node, ThreadHead, fingerprint
from retentive.data.threads.tree import MessageTree
from retentive.errors import InvalidInputError
from retentive.storage.batch import Batch
from retentive.storage.ids import derived_id, new_id
from retentive.storage.labels import Label, labelled
from retentive.types import Message
from retentive.types.times import now


@dataclass(frozen=True, slots=True)
class Stamp:
    """Fixes the ids and the time of what a write adds, so that it comes out the same whenever it is made."""

    seed: str = field(default_factory=new_id)
    at: datetime = field(default_factory=now)


class BranchEditor:
    """An editor of a thread's current branch.

    The branch being built is the first `kept` nodes of the stored one, followed by `added`.
    Methods that place messages return their positions on that branch. Call `save` last.
    """

    def __init__(
        self,
        batch: Batch,
        thread: str,
        scope: str = Label.GLOBAL,
        stamp: Stamp | None = None,
        logged_in: str | None = None,
    ) -> None:
        """`logged_in` is the project of the coding agent's log that a new thread comes from."""
        self.batch, self.thread = batch, thread
        self.tree = MessageTree.of(batch.partition, thread)
        require_in_project(self.tree.head, batch.project)
        if (head := self.tree.head) and head.project:  # whoever goes on with a project's thread writes in that project
            self.project: str | None = head.project
            self._logged = head.logged
        else:
            self._logged = not (head or batch.project or logged_in is None)
            self.project = logged_in if self._logged else batch.project
        in_project = labelled(Label.project(self.project), Label.LOGGED if self._logged else None)
        self._scope = in_project if scope == Label.GLOBAL else scope
        self._stored = self.tree.branch
        self.kept = len(self._stored)
        self.added: list[tuple[str, Node]] = []
        """Each node's id, and the node that holds its message."""
        self.new_messages = 0
        self.head_changes: dict[str, Any] = {}
        self.turn = ""
        """The node of the request whose run is writing, if one is."""
        self._stamp, self._appended = stamp, 0
        self._new_versions: dict[str, list[Node]] = {}
        self._added_at: dict[str, int] = {}

    def __len__(self) -> int:
        return self.kept + len(self.added)

    def id_at(self, position: int) -> str:
        if position < 0:
            return ""
        return self._stored[position] if position < self.kept else self.added[position - self.kept][0]

    def node_at(self, position: int) -> Node:
        return self.tree.source(self._stored[position]) if position < self.kept else self.added[position - self.kept][1]

    def messages_from(self, position: int) -> list[Message]:
        """Returns the branch's messages from a position on. They are shared, so they must not reach a caller."""
        return [self.node_at(at).message for at in range(position, len(self))]

    def copy_at(self, position: int) -> Message:
        """Returns a copy of the message at a position, which is safe to hand to a caller."""
        node = self.node_at(position)
        return self.tree.copy(node.id) if node.id in self.tree.nodes else node.message

    def add(self, messages: Sequence[Message], retold: int = 0) -> list[int]:
        """Appends, except that a known id is left alone if its content is the same and revised if not.

        The first `retold` are an old history, which cannot bring back what has been forgotten or corrected.
        """
        positions = []
        for at, message in enumerate(messages):
            position = self.locate(message.id)
            if position is None:
                position = self._append(message, retold=at < retold)
            elif not self.holds(self.node_at(position), message):
                later = self.messages_from(position + 1)
                self._cut(position)
                for each in (message, *later):
                    self._append(each)
            positions.append(position)
        return positions

    def revise(self, position: int, message: Message) -> Node:
        """Corrects the message at a position, so that it stays corrected if any earlier version is sent again."""
        old = self._versions(message.id)
        later = self.messages_from(position + 1)
        self._cut(position)
        self._append(message, replacing=old)
        for each in later:
            self._append(each)
        return self.node_at(position)

    def sync(
        self, messages: Sequence[Message], start: int = 0, *, by_content: bool = False, retold: int = 0
    ) -> list[int]:
        """Makes `messages` the branch from `start` on, storing only what no branch holds. `retold` is as for `add`."""
        common = self.agreement(messages, start, by_content=by_content)
        self._cut(start + common)
        for at, message in enumerate(messages[common:], common):
            if not self._rejoin(message):
                self._append(message, retold=at < retold)
        return list(range(start, len(self)))

    def agreement(self, messages: Sequence[Message], start: int = 0, *, by_content: bool = False) -> int:
        """Counts how many of `messages` the branch already has, from `start` on."""
        count = 0
        for position, message in zip(range(start, len(self)), messages, strict=False):
            node = self.node_at(position)
            if not ((by_content or message.id in (None, node.message.id)) and self.holds(node, message)):
                break
            count += 1
        return count

    def drop_last(self) -> None:
        """Takes the last message off the branch."""
        self._cut(len(self) - 1)

    def holds(self, node: Node, given: Message) -> bool:
        """Tells whether a node has this message, or had it until it was forgotten or corrected."""
        stored = node.message
        if given.role == stored.role and (node.earlier or isinstance(node, ForgottenNode)):
            if isinstance(node, ForgottenNode) and self._fingerprint(node.id, given) == node.fingerprint:
                return True
            # A framework's copy may have been redacted part by part, and so differ in more than the store's does.
            is_its_result = given.tool_call_id is not None and given.tool_call_id == stored.tool_call_id
            says_the_same = words_in(given.text.replace(FORGOTTEN, "")) == words_in(stored.text.replace(FORGOTTEN, ""))
            if is_its_result or (says_the_same and not given.tool_calls):
                return True
            if self._fingerprint(str(stored.id), given) in node.earlier:
                return True
        return self.same(node.message, given)

    def same(self, stored: Message, given: Message) -> bool:
        """Tells whether a given message has the content of a stored one, before or after masking."""
        if _same_content(stored, given):
            return True
        if (stored.role, len(stored.tool_calls)) != (given.role, len(given.tool_calls)):
            return False
        admitted = self.batch.stored_form(Node(id="", thread="", message=given)).message
        return _same_content(stored, admitted)

    def save(self, **changes: Any) -> None:
        """Writes the thread's head, if it has changed."""
        old, changes = self.tree.head, self.head_changes | changes
        changes |= {"last_write": self._stamp.seed} if self._stamp and self.added else {}
        tip = self.id_at(len(self) - 1)
        if old and old.tip == tip and all(getattr(old, name) == value for name, value in changes.items()):
            return
        if old or tip:
            forked = bool(old and old.forked) or self.kept < len(self._stored)
            head = old or ThreadHead(thread=self.thread, updated=now())
            changes = {"tip": tip, "closed": False, "forked": forked, **changes}
            self.batch.put(replace(head, updated=now(), project=self.project, logged=self._logged, **changes))

    def locate(self, message_id: str | None) -> int | None:
        """Returns the position of the message with this id, if it is on the branch."""
        if message_id is None:
            return None
        position = self.tree.locate(message_id)
        return position if position is not None and position < self.kept else self._added_at.get(message_id)

    def _cut(self, length: int) -> None:
        del self.added[max(length - self.kept, 0) :]
        self.kept = min(self.kept, length)
        self._added_at = {id: at for id, at in self._added_at.items() if at < length}

    def _rejoin(self, message: Message) -> bool:
        """Steps onto an earlier branch, if one goes on with this message."""
        for id in self.tree.children.get(self.id_at(len(self) - 1), ()):
            source = self.tree.source(id)
            if message.id in (None, source.message.id) and self.holds(source, message):
                self._place(id, self._make_current(source))
                return True
        return False

    def _append(self, message: Message, *, retold: bool = False, replacing: Sequence[Node] = ()) -> int:
        parent, stamp = self.id_at(len(self) - 1), self._stamp or Stamp()
        id = derived_id(stamp.seed, parent, self._appended)
        self._appended += 1
        versions = [] if replacing else sorted(self._versions(message.id), key=lambda node: node.revised)
        source = next((node for node in versions if self.holds(node, message)), None)
        if source:
            self.batch.put(Link(id=id, thread=self.thread, parent=parent, target=source.id))
        else:
            given, message_id = message, message.id or id
            earlier = [mark for node in replacing for mark in node.rewritten(node.message).earlier]
            if not replacing and (arrivals := Arrivals(self.batch, self.thread, stamp.at)):
                message = arrivals.message(given, self._turn_so_far(), retold=retold)
            if message is not given:
                earlier.append(self._fingerprint(message_id, given))
            message = replace(message, id=message_id, at=message.at or stamp.at)
            node = Node(id=id, thread=self.thread, parent=parent, scope=self._scope, message=message)
            node = replace(node, turn=self.turn) if self._needs_turn(message) else node
            source = self.batch.put(replace(node, project=self.project, earlier=tuple(dict.fromkeys(earlier))))
            self._new_versions.setdefault(str(source.message.id), []).append(source)
            self.new_messages += 1
        return self._place(id, self._make_current(source))

    def _needs_turn(self, message: Message) -> bool:
        """Tells whether a run's message would otherwise pass for another run's answer, or for a new request."""
        head = self.tree.head
        return bool(self.turn and head and (self.turn != head.prompt or message.role == "user"))

    def _turn_so_far(self) -> Iterator[Message]:
        """Yields the branch's messages from the last back to the user's latest."""
        for position in reversed(range(len(self))):
            yield (message := self.node_at(position).message)
            if message.role == "user":
                return

    def _fingerprint(self, salt: str, given: Message) -> str:
        return fingerprint(salt, replace(given, text=self.batch.sanitizer.text(given.text)))

    def _place(self, id: str, source: Node) -> int:
        self._added_at[str(source.message.id)] = len(self)
        self.added.append((id, source))
        return len(self) - 1

    def _versions(self, message_id: str | None) -> list[Node]:
        if message_id is None:
            return []
        return [*map(self.tree.source, self.tree.versions(message_id)), *self._new_versions.get(message_id, ())]

    def _make_current(self, source: Node) -> Node:
        """Makes this the one version of its message that search can find."""
        versions = self._versions(source.message.id)
        if len(versions) > 1:
            for node in versions:
                self.batch.put(replace(node, revised=node.id != source.id))
        return source


def require_in_project(head: ThreadHead | None, project: str | None) -> None:
    """Refuses the use of one isolated project's thread from another."""
    if head and head.project and project and head.project != project:
        raise InvalidInputError(f"The thread {head.thread!r} belongs to another project. Give this one its own id.")


def _same_content(one: Message, other: Message) -> bool:
    if (one.text, one.role, one.tool_call_id, one.media) != (other.text, other.role, other.tool_call_id, other.media):
        return False
    if one.name != other.name and one.role != "tool":  # frameworks differ on whether a result names its tool
        return False
    if one.media and one.native and other.native and one.native.keys() == other.native.keys():
        return one.native == other.native
    return [(call.id, call.name, call.args) for call in one.tool_calls] == [
        (call.id, call.name, call.args) for call in other.tool_calls
    ]
