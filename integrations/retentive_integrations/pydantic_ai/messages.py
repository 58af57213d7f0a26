"""PydanticAI's messages to Retentive's, and back. Each part of a request is a message of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from pydantic_ai.messages import (
    CachePoint,
    CompactionPart,
    FilePart,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    NativeToolCallPart,
    NativeToolReturnPart,
    SystemPromptPart,
    TextContent,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.output import is_output_tool_part

from retentive import Message, ToolCall
from retentive.adapters import (
    BRIDGE,
    HIDDEN_REASONING,
    as_text,
    derived_id,
    is_summary,
    mark_of,
    originals,
    payload_text,
    with_call_ids,
)

FORMAT = "pydantic_ai"
_STATUSES = {"success": "success", "failed": "error", "retried": "error", "denied": "denied"}
_TIMELESS = datetime.fromtimestamp(0, UTC)
"""The time of what a window adds, which must look the same in every request."""


@dataclass
class History:
    """A run's messages, and the parts among them that are the application's or the framework's own."""

    messages: list[Message] = field(default_factory=list)
    sources: list[Any] = field(default_factory=list)
    """The response or part that each message was converted from."""
    instructions: list[Any] = field(default_factory=list)
    asides: dict[int, list[Any]] = field(default_factory=dict)
    """Parts such as retry feedback, by how many messages came before. They are sent but not stored."""
    opening: dict[str | None, list[Any]] = field(default_factory=dict)
    """Instructions that are not first, by the id of the message that they go ahead of."""
    runs: dict[str | None, str | None] = field(default_factory=dict)
    """The run that each request belongs to, by which `new_messages()` finds it after a compaction."""

    @classmethod
    def of(cls, history: Iterable[ModelMessage]) -> "History":
        """Converts PydanticAI's messages, setting apart the instructions and asides."""
        read = cls()
        for message in history:
            if isinstance(message, ModelResponse):
                if message.parts:
                    read.messages.append(from_response(message))
                    read.sources.append(message)
                continue
            for part in message.parts:
                if converted := _from_part(part):
                    read.messages.append(converted)
                    read.sources.append(part)
                    read.runs[converted.id] = message.run_id
                elif isinstance(part, SystemPromptPart) and not read.messages:
                    read.instructions.append(part)
                else:
                    read.asides.setdefault(len(read.messages), []).append(part)
        return read

    def around(self, window: Sequence[Message]) -> list[ModelMessage]:
        """Converts the window, with the instructions first and each aside ahead of the message that it came before."""
        window = with_call_ids(window, FORMAT)
        ahead = {self.messages[at].id: parts for at, parts in self.asides.items() if at < len(self.messages)}
        calls = {call.id: call.name for message in window for call in message.tool_calls}
        items: list[tuple[Any, str | None]] = [(part, None) for part in self.instructions]
        for message, at in zip(window, self._positions(window), strict=True):
            id, own = (message.id, None) if at is None else (self.messages[at].id, self.sources[at])
            run = None if mark_of(message) == "copy" else self.runs.get(id)
            items += [(part, run) for part in self.opening.get(message.id, ())]
            items += [(part, run) for part in (*ahead.pop(id, ()), own or _to_pydantic(message, calls))]
        items += [(part, items[-1][1] if items else None) for part in self.asides.get(len(self.messages), ())]
        outgoing: list[ModelMessage] = []
        for (responses, run), group in groupby(items, lambda item: (isinstance(item[0], ModelResponse), item[1])):
            some = [part for part, _ in group]
            outgoing += some if responses else [ModelRequest(some, run_id=run)]
        return outgoing

    def move_instructions(self, parts: Sequence[Any], first: Message) -> None:
        """Puts the system prompt ahead of the conversation's first message, if something was put before it.

        A run with no history has the prompt in its own request, which is not the first once the thread is loaded.
        """
        for at, asides in self.asides.items():
            self.asides[at] = [aside for aside in asides if aside not in parts]
            self.opening.setdefault(first.id, []).extend(aside for aside in asides if aside in parts)

    def is_all_of(self, window: Sequence[Message]) -> bool:
        """Tells whether the window is exactly these messages."""
        return self._positions(window) == list(range(len(self.messages)))

    def _positions(self, window: Sequence[Message]) -> list[int | None]:
        """Returns where each message of the window stands unchanged among these, if it does."""
        return originals(window, ((message, at) for at, message in enumerate(self.messages)))


def from_response(response: ModelResponse) -> Message:
    """Converts a model's response to a message."""
    parts = response.parts
    return Message(
        "assistant",
        "\n".join(part.content for part in parts if isinstance(part, TextPart)),
        at=response.timestamp,
        id=derived_id("assistant", response.timestamp.timestamp()),
        tool_calls=list(map(from_call, response.tool_calls)),
        reasoning="\n".join(part.content or HIDDEN_REASONING for part in parts if isinstance(part, ThinkingPart)),
        media=sum(isinstance(part, FilePart) for part in parts),
        server_calls=_server_calls(response),
        input_tokens=response.usage.input_tokens or None,
        native={FORMAT: _dumped(response)},
    )


def is_bridge(message: ModelMessage) -> bool:
    """Tells whether a message is the line that a window adds so that roles alternate."""
    return isinstance(message, ModelResponse) and (message.text, message.timestamp) == (BRIDGE, _TIMELESS)


def from_call(part: ToolCallPart) -> ToolCall:
    return replace(ToolCall.parse(part.tool_name, part.args, part.tool_call_id), is_output=is_output_tool_part(part))


def _server_calls(response: ModelResponse) -> list[ToolCall]:
    calls: dict[str, ToolCall] = {}
    for part in response.parts:
        if isinstance(part, NativeToolCallPart):
            calls[part.tool_call_id] = ToolCall.parse(part.tool_name, part.args, part.tool_call_id)
        elif isinstance(part, NativeToolReturnPart):  # its call may have been in an earlier response
            call = calls.get(part.tool_call_id) or ToolCall(part.tool_name, id=part.tool_call_id)
            status = _STATUSES.get(part.outcome, "pending")
            calls[part.tool_call_id] = replace(call, result=payload_text(part.content), status=status)
    return list(calls.values())


def _from_part(part: Any) -> Message | None:
    if isinstance(part, CompactionPart) and is_summary(part.content or ""):
        return Message("user", part.content or "")
    if isinstance(part, UserPromptPart):
        items = [part.content] if isinstance(part.content, str) else part.content
        texts = [getattr(item, "content", item) for item in items if isinstance(item, str | TextContent)]
        media = sum(not isinstance(item, str | TextContent | CachePoint) for item in items)
        role, text, fields = "user", "\n".join(map(as_text, texts)), dict[str, Any](media=media)
    elif isinstance(part, ToolReturnPart):
        role, text = "tool", part.model_response_str(wrap_if_error=False)
        status = _STATUSES.get(part.outcome, "pending")
        fields = {"name": part.tool_name, "tool_call_id": part.tool_call_id, "status": status, "media": len(part.files)}
        fields["is_receipt"] = is_output_tool_part(part) and status == "success"
    else:
        return None
    id = derived_id(role, part.timestamp.timestamp(), fields.get("tool_call_id") or text[:200])
    return Message(role, text, at=part.timestamp, id=id, native={FORMAT: _dumped(ModelRequest([part]))}, **fields)


def _dumped(message: ModelMessage) -> Any:
    return ModelMessagesTypeAdapter.dump_python([message], mode="json", fallback=str)[0]


def _to_pydantic(message: Message, calls: dict[str | None, str]) -> Any:
    if message.native and FORMAT in message.native:
        [original] = ModelMessagesTypeAdapter.validate_json(as_text([message.native[FORMAT]]))
        return original if isinstance(original, ModelResponse) else original.parts[0]
    at = message.at or _TIMELESS
    if message.role == "assistant":
        asked = [ToolCallPart(call.name, call.arguments, call.id or "") for call in message.tool_calls]
        return ModelResponse([TextPart(message.text), *asked] if message.text else asked, timestamp=at)
    if message.role == "system":
        return SystemPromptPart(message.text, timestamp=at)
    if message.role == "tool":
        outcome: Any = {"error": "failed", "denied": "denied"}.get(message.status or "", "success")
        name = calls[message.tool_call_id]
        return ToolReturnPart(name, message.text, message.tool_call_id or "", timestamp=at, outcome=outcome)
    return CompactionPart(message.text) if mark_of(message) == "summary" else UserPromptPart(message.text, timestamp=at)
