"""Storage for a framework's own state: a graph's checkpoints, a key-value store and files, and undoing a message."""

from collections.abc import Callable, Collection, Iterator, Sequence

from retentive.adapters.base import as_memory
from retentive.api.memory import Memory
from retentive.conversation.thread import Thread
from retentive.data.checkpoints.threads import CheckpointThread, all_checkpoints, delete_runs, thread_ids
from retentive.data.checkpoints.values import Codec
from retentive.data.file_tree import FileTree
from retentive.data.key_value import KeyValueStore
from retentive.editing.forgetting import forget_last
from retentive.types import Message


class Checkpoints:
    """The checkpoints of one handle's threads. They are stored verbatim, and never searched."""

    def __init__(self, memory: Memory) -> None:
        self._space = as_memory(memory).space

    def thread(self, id: object, codec: Codec, user: str | None = None) -> CheckpointThread:
        """Returns one thread's checkpoints. If the run names a `user`, the thread must be theirs."""
        return CheckpointThread(self._space, id, codec, user)

    def thread_ids(self, user: str | None = None) -> list[str]:
        """Lists the threads. With a user, only those that the user owns."""
        return thread_ids(self._space, user)

    def newest_first(self, user: str | None, made_at: Callable[[str], float | None]) -> Iterator[tuple[str, str, str]]:
        """Yields the id, namespace and thread of every checkpoint, by falling id.

        `made_at` gives the time that an id holds, if any, which spares reading older checkpoints until they are needed.
        """
        return all_checkpoints(self._space, user, made_at)

    def delete_runs(self, runs: Collection[str]) -> None:
        """Deletes the checkpoints that these runs wrote, in every thread."""
        delete_runs(self._space, runs)


def key_value_store(memory: Memory) -> KeyValueStore:
    """Returns the user's values by namespace and key. They can be searched, and stay out of the user's recall."""
    return KeyValueStore(as_memory(memory).space)


def forget_last_message(thread: Thread, remainder: Callable[[Message], Sequence[Message]]) -> Message | None:
    """Undoes a thread's last message, and returns it or None. What `remainder` makes of it takes its place."""
    return forget_last(thread.space, thread.id, remainder)


def file_tree(memory: Memory, root: str) -> FileTree:
    """Returns the user's files under a root such as "/memories", for a tool with which a model keeps its own notes."""
    return FileTree(as_memory(memory).space, root)
