"""What is derived from a partition's rows, and how much memory it takes."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from retentive.storage.rows import Row


class DerivedView(Protocol):
    """Something derived from rows and kept current, such as a search index or a thread's tree.

    It may have a method `shed`, which drops what it can work out again.
    """

    @property
    def size(self) -> int:
        """Estimates the bytes that it holds, besides the partition's rows."""
        ...

    def apply(self, row: Row) -> None:
        """Takes in one changed or deleted row."""
        ...


V = TypeVar("V", bound=DerivedView)


class Views:
    """One partition's derived views, by thread and name. Those of all its rows are under the thread ""."""

    def __init__(self) -> None:
        self._by_thread: dict[str, dict[str, Any]] = {"": {}}
        self._sizes: dict[str, int] = {}
        """By thread, what its views took when they were last measured."""
        self._unmeasured: set[str] = set()
        self._bytes = 0

    @property
    def size(self) -> int:
        """Estimates the bytes that they hold. Only those that were used since the last time are measured again."""
        while self._unmeasured:
            thread = self._unmeasured.pop()
            size = sum(view.size for view in self._by_thread.get(thread, {}).values())
            self._bytes += size - self._sizes.pop(thread, 0)
            if size:
                self._sizes[thread] = size
        return self._bytes

    def get(self, name: str, thread: str, make: Callable[[], V], seed: Callable[[], Iterable[Row]]) -> V:
        """Returns a view. On first use it is made, and given the rows of `seed`."""
        views = self._by_thread[thread] = self._by_thread.pop(thread, {})  # which keeps them in the order of use
        self._unmeasured.add(thread)
        if name not in views:
            view = make()
            for row in seed():
                view.apply(row)
            views[name] = view
        found: V = views[name]
        return found

    def apply(self, row: Row, thread: str) -> None:
        """Passes a changed or deleted row to the views of all rows, and to those of its thread."""
        for view in self._by_thread[""].values():
            view.apply(row)
        if thread:
            for view in self._by_thread.get(thread, {}).values():
                view.apply(row)

    def drop(self, name: str) -> None:
        """Drops a view of all rows, if there is one."""
        self._by_thread[""].pop(name, None)

    def keep_only_threads(self) -> None:
        """Drops every view of all rows."""
        self._by_thread[""] = {}
        self._unmeasured.add("")

    def open_threads(self) -> list[str]:
        """Returns the threads that have views, the one used last at the end."""
        return [thread for thread in self._by_thread if thread]

    def is_open(self, thread: str) -> bool:
        return thread in self._by_thread

    def close_threads(self, kept: int) -> None:
        """Drops the views of all threads but the `kept` that were used last."""
        if len(self._by_thread) > kept + 1:
            for thread in self.open_threads()[:-kept]:
                del self._by_thread[thread]
                self._unmeasured.add(thread)

    def shed(self) -> None:
        """Has each view drop what it can work out again."""
        for views in self._by_thread.values():
            for view in views.values():
                if hasattr(view, "shed"):
                    view.shed()
        self._unmeasured.update(self._by_thread)
