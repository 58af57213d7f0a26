"""The chat-completions message format, which is also how most chat logs are saved."""

from collections.abc import Mapping, Sequence
from typing import Any

from retentive.errors import InvalidInputError
from retentive.types.plain import as_text
from retentive.types.trace import ToolCall

HIDDEN_REASONING = "(hidden)"
"""Stands for reasoning that a provider returns only in encrypted form."""
_TIME_KEYS = ("at", "timestamp", "created_at", "time", "date")
_BOOKKEEPING = {"id", "metadata", *_TIME_KEYS}
"""Keys that logs add and that providers would refuse."""
_REASONING_BLOCKS = {"thinking", "redacted_thinking", "reasoning"}
_MEDIA_BLOCKS = {"image", "image_url", "input_image", "input_audio", "audio", "video", "file", "input_file", "document"}
_CALL_BLOCKS = {"tool_use", "tool_call", "function_call"}


def read(message: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the fields of a `Message`, and the part of `message` that a provider is sent."""
    given = {str(key).strip().lower(): value for key, value in message.items()}
    if "role" not in given or not given.keys() & {"content", "tool_calls", "function_call", "refusal"}:
        keys = ", ".join(map(repr, message)) or "no keys"
        raise InvalidInputError(f"A message needs 'role' and 'content', and this one has {keys:.200}.")
    text, reasoning, media = read_content(given.get("content"))
    fields = {
        "role": given["role"],
        "text": text,
        "name": _optional_text(given.get("name")),
        "id": _optional_text(given.get("id")),
        "at": next((given[key] for key in _TIME_KEYS if given.get(key) not in (None, "")), None),
        "metadata": given.get("metadata") or {},
        "tool_calls": _read_calls(given),
        "tool_call_id": _optional_text(given.get("tool_call_id")),
        "reasoning": reasoning + as_text(given.get("reasoning_content") or given.get("reasoning")),
        "media": media,
    }
    return fields, {key: value for key, value in given.items() if key not in _BOOKKEEPING}


def read_content(content: object) -> tuple[str, str, int]:
    """Returns the text, the reasoning and the number of media in a string or a list of content blocks."""
    if not isinstance(content, list):
        return as_text(content), "", 0
    texts, reasoning, media = [], [], 0
    for block in content:
        kind = str(block.get("type")) if isinstance(block, Mapping) else None
        if kind in _REASONING_BLOCKS:
            reasoning.append(
                as_text(next(filter(None, map(block.get, (kind, "summary", "text", "data"))), HIDDEN_REASONING))
            )
        elif kind in _MEDIA_BLOCKS:
            media += 1
        elif kind not in _CALL_BLOCKS:
            texts.append(as_text(block.get("text", block) if kind else block))
    return "\n".join(texts), "\n".join(reasoning), media


def write(
    role: str, text: str, name: str | None, calls: Sequence[ToolCall], tool_call_id: str | None
) -> dict[str, Any]:
    """Builds a chat-completions message."""
    message: dict[str, Any] = {"role": role, "content": text or (None if calls else "")}
    if name is not None:
        message["name"] = name
    if calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in calls
        ]
    if tool_call_id is not None:
        message["tool_call_id"] = tool_call_id
    return message


def _read_calls(message: Mapping[str, Any]) -> list[ToolCall]:
    calls = message.get("tool_calls") or ([message["function_call"]] if message.get("function_call") else [])
    if not calls and isinstance(message.get("content"), list):
        calls = [block for block in message["content"] if isinstance(block, dict) and block.get("type") == "tool_use"]
    if not isinstance(calls, list):
        raise InvalidInputError(f"'tool_calls' must be a list, not {type(calls).__name__}.")
    return [_read_call(call) for call in calls]


def _read_call(call: object) -> ToolCall:
    function = call.get("function", call.get("custom", call)) if isinstance(call, Mapping) else None
    if not isinstance(call, Mapping) or not isinstance(function, Mapping) or "name" not in function:
        raise InvalidInputError(
            f'A tool call looks like {{"id": …, "function": {{"name": …, "arguments": …}}}}, not {call!r:.200}.'
        )
    arguments: object = next((function[key] for key in ("arguments", "args", "input") if key in function), {})
    return ToolCall.parse(function["name"], arguments, _optional_text(call.get("id")))


def _optional_text(value: object) -> str | None:
    return None if value is None or value == "" else str(value)
