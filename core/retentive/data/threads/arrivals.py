"""Checking what is about to be stored against what was forgotten or corrected before it arrived."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial

from retentive.data.forgotten import in_progress
from retentive.data.forgotten.entries import Retraction, Retractions, digest
from retentive.data.forgotten.redaction import GAP, Rewrite, redacted_call, redacted_exchange, with_text
from retentive.data.threads.entries import FORGOTTEN
from retentive.data.threads.tree import MessageTree
from retentive.storage.batch import Batch
from retentive.types import Message, ToolCall


class Arrivals:
    """What one write may store in a thread. `written` is when it was first tried, which may be long ago."""

    def __init__(self, batch: Batch, thread: str, written: datetime) -> None:
        self._batch, self._retractions, self._written = batch, Retractions.of(batch.partition), written
        self._redactions = in_progress.held(batch.partition.backend, batch.partition.owner, thread)

    def __bool__(self) -> bool:
        """Tells whether there is anything to check against."""
        return bool(self._retractions)

    def message(self, message: Message, turn: Iterable[Message], *, retold: bool) -> Message:
        """Returns a message as it may be stored. `turn` has those before it, back to their request.

        `retold` says that it is part of an old history.
        """
        earlier, said = list(turn), message.at or (None if retold else self._written)
        text, previous = self._batch.sanitizer.text(message.text), earlier[0].text if earlier else ""
        retraction = self._retractions.with_digest(digest(message.role, text, previous))
        if retraction and (said is None or said < retraction.at):
            text = self._text_now(retraction)
            message = with_text(message, text, lambda part: part if part in text else GAP)
        if message.role != "tool" and not message.tool_calls:
            return message
        requested = None if retold or not earlier else earlier[-1].at
        ids = {message.tool_call_id, *(call.id for call in message.tool_calls)}
        asked = [call for each in earlier for call in each.tool_calls]
        return redacted_exchange(message, asked, self._of_copies(requested, ids))

    def call(self, call: ToolCall, requested: datetime) -> ToolCall:
        """Returns a call as a trace may store it. `requested` is when its turn began."""
        return redacted_call(call, self._of_copies(requested, {call.id})) if self else call

    def _text_now(self, retraction: Retraction) -> str:
        tree = MessageTree.of(self._batch.partition, retraction.thread or "")
        if retraction.ref not in tree.nodes:
            return FORGOTTEN
        versions = map(tree.source, tree.versions(str(tree.message(retraction.ref).id)))
        return next((node.message.text for node in versions if not node.revised), FORGOTTEN)

    def _of_copies(self, requested: datetime | None, call_ids: set[str | None]) -> Rewrite:
        """Returns what is done to a memory tool's arguments and results, which may quote what has gone since.

        Only the run that asked for a forgetting has its text. Otherwise a copy that may hold it is blanked whole.
        """
        if self._redactions:
            return self._redacted
        since_request = self._retractions.forgettings_since(requested)
        has_waited = any(each.at > self._written for each in since_request)
        if has_waited or any(call_ids.intersection(each.calls) for each in since_request):
            return lambda text: GAP
        return partial(_unless_it_cites, [each.ref for each in since_request])

    def _redacted(self, text: str) -> str:
        for redaction in self._redactions:
            text = redaction.of_copy(text)
        return text


def _unless_it_cites(refs: list[str], text: str) -> str:
    """Blanks a text that shows one of these ids, and so may quote it. An id by itself quotes nothing."""
    return GAP if text not in refs and any(ref in text for ref in refs) else text
