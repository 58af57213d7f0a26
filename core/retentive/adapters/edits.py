"""Honouring what other middleware changed for one model call. Such changes are sent, and never stored."""

import operator
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from typing import Generic, TypeVar

T = TypeVar("T")


class Edits(Generic[T]):
    """The difference between the messages that a framework holds and those that it is about to send.

    Messages may be of any type. `key` gives what makes two of them the same message, such as its id, and
    `same` tells whether such a message is unedited.
    """

    def __init__(
        self,
        held: Sequence[T],
        sent: Sequence[T],
        key: Callable[[T], Hashable],
        same: Callable[[T, T], bool] = operator.eq,
    ) -> None:
        self._key, self._held_keys = key, list(map(key, held))
        self._replaced: dict[int, list[T]] = {}
        """By position in `held`: the edited message, or nothing if it was removed."""
        self._added_after: dict[int, list[T]] = {}
        for change, start, end, sent_start, sent_end in _changes(self._held_keys, list(map(key, sent))):
            others = sent[sent_start:sent_end]
            if change == "equal" or len(others) == end - start:
                pairs = zip(range(start, end), others, strict=True)
                self._replaced |= {at: [new] for at, new in pairs if new is not held[at] and not same(held[at], new)}
            else:
                self._replaced |= {at: [] for at in range(start, end)}
                self._added_after[end - 1] = list(others)

    def __bool__(self) -> bool:
        return bool(self._replaced or self._added_after)

    def applied_to(self, window: Sequence[T]) -> list[T]:
        """Makes the same changes to a window. An addition whose place has left the window goes first."""
        if not self:
            return list(window)
        held_at = {
            index: position
            for change, start, end, held_start, held_end in _changes(list(map(self._key, window)), self._held_keys)
            if change == "equal"
            for index, position in zip(range(start, end), range(held_start, held_end), strict=True)
        }
        shown = set(held_at.values())
        last = len(self._held_keys) - 1
        edited = [each for at, added in self._added_after.items() if at not in shown and at != last for each in added]
        for index, message in enumerate(window):
            at = held_at.get(index)
            edited += [message] if at is None else self._replaced.get(at, [message])
            edited += self._added_after.get(at, ()) if at is not None and at != last else ()
        return [*edited, *self._added_after.get(last, ())]


def _changes(one: list[Hashable], other: list[Hashable]) -> Sequence[tuple[str, int, int, int, int]]:
    if one == other:  # the usual case, and one that takes the matcher long if many messages are alike
        return [("equal", 0, len(one), 0, len(other))]
    return SequenceMatcher(None, one, other, autojunk=False).get_opcodes()
