"""The chat-completions message format, which is also how most chat logs are saved."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from retentive.errors import InvalidInputError
from retentive.types.content import HIDDEN_REASONING as HIDDEN_REASONING
from retentive.types.content import read_blocks
from retentive.types.plain import as_text
from retentive.types.trace import ToolCall

NAME = re.compile(r"[^\s<|\\/>]{1,64}")
"""The speakers' names that OpenAI takes."""
_TIME_KEYS = ("at", "timestamp", "created_at", "time", "date")
BOOKKEEPING = {"id", "metadata", "tags", *_TIME_KEYS}
"""Keys that logs add and that providers would refuse."""
_ERROR_FLAGS = ("is_error", "iserror")


def read(message: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the fields of a `Message`, and the part of `message` that a provider is sent."""
    given = {str(key).strip().lower(): value for key, value in message.items()}
    if "role" not in given or not given.keys() & {"content", "tool_calls", "function_call", "refusal", "audio"}:
        keys = ", ".join(map(repr, message)) or "no keys"
        raise InvalidInputError(f"A message needs 'role' and 'content', and this one has {keys:.200}.")
    content = read_blocks(given.get("content"))
    audio = given["audio"] if isinstance(given.get("audio"), Mapping) else {}
    reasoning = content.reasoning + as_text(given.get("reasoning_content") or given.get("reasoning"))
    fields = {
        "role": given["role"],
        "text": content.text or as_text(given.get("refusal") or audio.get("transcript")),
        "name": _optional_text(given.get("name")),
        "tool_calls": _read_calls(given),
        "tool_call_id": _optional_text(given.get("tool_call_id")),
        "reasoning": reasoning or (HIDDEN_REASONING if given.get("reasoning_details") else ""),
        "media": content.media + bool(audio),
        "server_calls": content.server_calls,
    }
    flagged = any(given.get(key) is True for key in _ERROR_FLAGS) or given.get("status") in ("error", "failed")
    if flagged and given["role"] in ("tool", "function"):
        fields["status"] = "error"
    unsent = {*BOOKKEEPING, *_ERROR_FLAGS}
    return fields | bookkeeping(given), {key: value for key, value in given.items() if key not in unsent}


def bookkeeping(message: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the id, time and metadata that a log added to a message, as fields of a `Message`."""
    metadata = message.get("metadata") or {}
    return {
        "id": _optional_text(message.get("id")),
        "at": next((message[key] for key in _TIME_KEYS if message.get(key) not in (None, "")), None),
        "metadata": metadata | {"tags": message["tags"]}
        if message.get("tags") and isinstance(metadata, dict)
        else metadata,
    }


def read_content(content: object) -> tuple[str, str, int]:
    """Returns the text, the reasoning and the number of media in a string or a list of content blocks.

    Blocks of unknown type count as media, and so do server-side tools, which `formats.read_blocks` tells apart.
    """
    found = read_blocks(content)
    return found.text, found.reasoning, found.media + len(found.server_calls)


def with_acceptable_name(message: Mapping[str, Any]) -> dict[str, Any]:
    """Copies a message, with underscores for whatever OpenAI refuses in its speaker's name."""
    name = message.get("name")
    if name is None or NAME.fullmatch(str(name)):
        return dict(message)
    if name := "_".join(NAME.findall(str(name)))[:64]:
        return {**message, "name": name}
    return {key: value for key, value in message.items() if key != "name"}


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
