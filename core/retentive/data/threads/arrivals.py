"""Checking what is about to be stored against what was forgotten or corrected before it arrived."""

from collections.abc import Iterable
from datetime import datetime

from retentive.data.forgotten import in_progress
from retentive.data.forgotten.entries import Retractions
from retentive.data.forgotten.redaction import GAP, Rewrite, redacted_call, redacted_exchange, with_text
from retentive.data.threads.entries import FORGOTTEN, Node
from retentive.storage.batch import Batch
from retentive.types import Message, ToolCall


class Arrivals:
    """What one write may store in a thread.

    Each method is told when its message or call was made. None means some time ago, as for an old history.
    """

    def __init__(self, batch: Batch, thread: str) -> None:
        self._batch, self._retractions = batch, Retractions.of(batch.partition)
        self._redactions = in_progress.held(batch.partition.backend, batch.partition.owner, thread)

    def __bool__(self) -> bool:
        """Tells whether there is anything to check against."""
        return bool(self._retractions)

    def message(self, message: Message, made: datetime | None, turn: Iterable[Message]) -> Message:
        """Returns a message as it may be stored. `turn` has those before it, back to their request."""
        retraction = self._retractions.of_text(self._batch.sanitizer.text(message.text))
        if retraction and retraction.thread and (made is None or made < retraction.at):
            row = self._batch.get(retraction.ref)
            text = Node.of(row).message.text if row else FORGOTTEN
            message = with_text(message, text, lambda part: part if part in text else GAP)
        if message.role != "tool" and not message.tool_calls:
            return message
        earlier = list(turn)
        asked = [call for each in earlier for call in each.tool_calls]
        return redacted_exchange(message, asked, self._of_copies(made, earlier[-1].at if earlier else None))

    def call(self, call: ToolCall, made: datetime, requested: datetime) -> ToolCall:
        """Returns a call as a trace may store it. `requested` is when its turn began."""
        return redacted_call(call, self._of_copies(made, requested)) if self else call

    def _of_copies(self, made: datetime | None, requested: datetime | None) -> Rewrite:
        """Returns what is done to a memory tool's arguments and results, which may quote what has gone since."""
        is_stale = bool(self._retractions.forgettings_since(made))
        refs = [each.ref for each in self._retractions.forgettings_since(requested)]

        def rewrite(text: str) -> str:
            for redaction in self._redactions:
                text = redaction.of_copy(text)
            # Without the forgotten text at hand, nothing tells which part of a copy it is.
            in_doubt = is_stale or any(ref in text and ref != text for ref in refs)
            return GAP if in_doubt and not self._redactions else text

        return rewrite
