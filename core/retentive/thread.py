"""One conversation."""

from collections.abc import Callable, Iterable, Sequence

from retentive.limits import checked_count, one_of
from retentive.recall.filters import scope_label
from retentive.records import SCOPES, Message, MessageLike, as_messages
from retentive.space import Space
from retentive.store.batch import Batch
from retentive.threads.editor import Editor
from retentive.threads.tree import Tree


class Thread:
    """Get one from `memory.thread(id)`. It exists from its first message on."""

    def __init__(self, space: Space, id: str, scope: str = "global") -> None:
        self.id = space.name(id, "The thread's id")
        self._space = space.bind(thread=self.id)
        scope = one_of(scope, SCOPES, "scope")
        self._scope = scope_label(scope, self._space.within(scope))

    def __repr__(self) -> str:
        return f"Thread({self.id!r})"

    def add(self, messages: MessageLike | Iterable[MessageLike]) -> list[Message]:
        """Appends one or many messages, all or none, and returns them as stored.

        A message with no id is always new. A known id changes nothing if its content is the same; otherwise the
        message is revised in place on a new branch.
        """
        return self._edit(Editor.add, as_messages(messages))

    def sync(self, messages: Iterable[MessageLike]) -> list[Message]:
        """Makes this whole history the current branch, storing only what is new."""
        return self._edit(Editor.sync, as_messages(messages))

    def history(self, limit: int | None = None) -> list[Message]:
        """The originals on the current branch, oldest first. With `limit`, only the last so many."""
        with self._space.read() as partition:
            tree = Tree.of(partition, self.id)
            branch = tree.branch
            start = 0 if limit is None else max(len(branch) - checked_count(limit, "limit", 0), 0)
            return [tree.copy(id) for id in branch[start:]]

    def _edit(self, place: Callable[[Editor, Sequence[Message]], list[int]], messages: list[Message]) -> list[Message]:
        def plan(batch: Batch) -> list[Message]:
            editor = Editor(batch, self.id, self._scope)
            positions = place(editor, messages)
            editor.save()
            return [editor.copy_at(position) for position in positions]

        return self._space.write(plan)
