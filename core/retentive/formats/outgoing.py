"""What every writer does first: pair calls with results, settle their ids, and note what cannot cross."""

import hashlib
import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from retentive.errors import InvalidInputError, RetentiveWarning
from retentive.formats.attachments import Attachment, attachments_in
from retentive.formats.payloads import Json, restored
from retentive.types import Message, ToolCall
from retentive.types.pairing import exchanges

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
"""The names of tools that every provider takes."""
NO_OUTPUT = "(no output)"
"""Stands for an empty result, where a provider refuses one."""
_UNANSWERED = "The call was interrupted, and has no result."


@dataclass(frozen=True, slots=True)
class CallRules:
    """What a provider asks of tool calls."""

    id: re.Pattern[str]
    unique_ids: bool = True
    """Whether an id may be used only once in a request, rather than once in a message."""
    name: re.Pattern[str] = TOOL_NAME
    results_in_order: bool = False
    renames_own: bool = False
    """Whether the rules also bind calls that came in this format."""


@dataclass(frozen=True, slots=True)
class Outgoing:
    """A message with acceptable calls, and a copy of its payload if it came in the format being written."""

    message: Message
    payload: Any = None


class Request:
    """The messages of one `write`, ready to be put in a provider's form.

    Attributes:
        untouched: Whether every message came in this format. Such a conversation is not repaired: it may be a
            fragment, or come from a provider with looser rules.
        messages: The messages to write.
    """

    def __init__(self, messages: Sequence[Message], payloads: Sequence[Any], rules: CallRules) -> None:
        self.untouched = all(payload is not None for payload in payloads) and not rules.renames_own
        self._rules = rules
        self._left_out: Counter[str] = Counter()
        given = [Outgoing(message, restored(payload)) for message, payload in zip(messages, payloads, strict=True)]
        self._used = set[str | None]()
        self.messages = given if self.untouched else self._paired(given)

    def leave_out(self, what: str, number: int = 1) -> None:
        """Notes something for the warning."""
        self._left_out += Counter({what: number})

    def carried(
        self, message: Message, convert: Callable[[Attachment], Json | None] | None, has_names: bool = False
    ) -> list[Json]:
        """Returns the blocks for a foreign message's files, and notes all else in it that is not text or a call."""
        files = attachments_in(list((message.native or {}).values())) if message.media else ()
        blocks = [block for file in files if (block := convert(file))] if convert else []
        self.leave_out("files or blocks of other types", max(message.media - len(blocks), 0))
        self.leave_out("speakers' names", bool(message.name) and message.role != "tool" and not has_names)
        if message.native:  # without one, a window has already chosen what to show
            self.leave_out("reasoning", bool(message.reasoning))
            self.leave_out("server-side tool calls", len(message.server_calls))
        return blocks

    def warn(self, provider: str) -> None:
        """Issues one warning for all that was left out, attributed to the caller of `write`."""
        if self._left_out:
            what = ", ".join(f"{name} ({number})" for name, number in self._left_out.items())
            note = f"Left out of the messages for {provider}, which cannot take them: {what}. They stay in the store."
            warnings.warn(note, RetentiveWarning, stacklevel=3)

    def _paired(self, given: list[Outgoing]) -> list[Outgoing]:
        paired: list[Outgoing] = []
        for start, end, results in exchanges([each.message for each in given]):
            head = given[start]
            answered = sum(index is not None for index in results)
            self.leave_out("results that answer no call", end - start - answered - (head.message.role != "tool"))
            if head.message.role == "tool":
                continue
            if not self._rules.unique_ids:
                self._used.clear()
            keep = head.payload is not None and not self._rules.renames_own
            if keep and self._rules.unique_ids and any(call.id in self._used for call in head.message.tool_calls):
                head, keep = Outgoing(head.message), False
            calls = [call if keep else self._acceptable(call) for call in head.message.tool_calls]
            self._used.update(call.id for call in calls)
            paired.append(Outgoing(replace(head.message, tool_calls=calls), head.payload))
            answers = list(zip(results, calls, strict=True))
            if not self._rules.results_in_order:
                answers.sort(key=lambda answer: answer[0] or end)
            awaited = end == len(given) and not answered  # the application is about to run these calls
            paired += [] if awaited else [self._answer(call, given[at] if at else None) for at, call in answers]
        return paired

    def _answer(self, call: ToolCall, result: Outgoing | None) -> Outgoing:
        result = result or Outgoing(Message("tool", _UNANSWERED, status="error"))
        fits = result.message.tool_call_id == call.id or self._rules.renames_own
        name = call.name if result.message.name or self._rules.results_in_order else None
        return Outgoing(replace(result.message, tool_call_id=call.id, name=name), result.payload if fits else None)

    def _acceptable(self, call: ToolCall) -> ToolCall:
        """A new id depends only on the calls before it, so that a growing conversation keeps its cached prefix."""
        call_id, attempts = call.id, count()
        while not call_id or not self._rules.id.fullmatch(call_id) or call_id in self._used:
            seed = ascii((call.id, call.name, len(self._used), next(attempts)))
            call_id = hashlib.sha256(seed.encode()).hexdigest()[:9]  # Mistral takes only nine letters and digits
        self._used.add(call_id)
        name = call.name
        if not self._rules.name.fullmatch(name):
            name = re.sub(r"^(?=[0-9-])|[^a-zA-Z0-9_-]", "_", name)[:64]
        return replace(call, id=call_id, name=name)


def only_messages(messages: Any) -> list[Message]:
    """Returns what `write` was given as a list, or raises if it holds anything but `Message`s."""
    given = [messages] if isinstance(messages, Message | dict | str) else list(messages)
    for item in given:
        if not isinstance(item, Message):
            raise InvalidInputError(f"write takes Messages, not {type(item).__name__}. Convert them with read first.")
    return given  # type: ignore[return-value]


def failed(result: Message) -> bool:
    """Tells whether a provider should be told that a result is an error."""
    return result.status in ("error", "denied")
