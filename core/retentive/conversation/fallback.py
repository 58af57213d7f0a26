"""What a run sends to the model when the store has failed it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from retentive.types import Message


class Fallback:
    """The messages that a run has been handed, kept in memory."""

    def __init__(self) -> None:
        self.needed = False
        """Whether the store lacks any of them."""
        self._messages: list[Message] = []

    @contextmanager
    def storing(self, messages: Sequence[Message], *, replace: bool, makes_up: bool) -> Iterator[None]:
        """Keeps a copy of messages while the block stores them.

        `makes_up` says that this mends any earlier failed write.
        """
        self._messages = list(messages) if replace else [*self._messages, *messages]
        needed, self.needed = self.needed, True
        yield
        self.needed = needed and not makes_up

    def window(self) -> list[Message]:
        """Returns the kept messages, except system messages."""
        return [message for message in self._messages if message.role != "system"]

    def instructions(self) -> list[Message]:
        """Returns the kept system messages."""
        return [message for message in self._messages if message.role == "system"]
