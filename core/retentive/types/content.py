"""What a list of content blocks holds. It knows the typed blocks of OpenAI, Anthropic, Mistral and LangChain."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from retentive.types.plain import as_text
from retentive.types.trace import ToolCall

HIDDEN_REASONING = "(hidden)"
"""Stands for reasoning that a provider returns only in encrypted form."""

_TEXT = {"text", "input_text", "output_text", "refusal", "json", "guard_content"}
_REASONING = {"thinking", "redacted_thinking", "reasoning", "reasoning_content"}
_CLIENT_CALLS = {"tool_use", "tool_call", "tool_call_chunk", "invalid_tool_call", "function_call", "custom_tool_call"}
_SERVER_CALLS = {"server_tool_use", "mcp_tool_use", "server_tool_call"}
_SERVER_ITEMS = {"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call"}
"""Items of OpenAI's Responses API that hold both a call and its result."""
_UNTYPED_MEDIA = {"image", "document", "video", "audio"}
_UNREADABLE_KEYS = {"type", "id", "signature", "media_type", "mime_type", "retrieved_at", "extras", "caller"}


@dataclass(slots=True)
class Content:
    """The parts of a message's content, gathered block by block."""

    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    media: int = 0
    tool_calls: list[ToolCall] = field(default_factory=list)
    server_calls: list[ToolCall] = field(default_factory=list)

    @property
    def text(self) -> str:
        """Returns the text blocks, one to a line."""
        return "\n".join(self.texts)

    @property
    def reasoning(self) -> str:
        """Returns the reasoning that can be read, or `HIDDEN_REASONING` if all of it is encrypted."""
        return "\n".join(filter(None, self.thoughts)) or (HIDDEN_REASONING if self.thoughts else "")

    def fields(self) -> dict[str, Any]:
        """Returns the content as arguments of `Message`."""
        return {name: getattr(self, name) for name in ("text", "reasoning", "media", "tool_calls", "server_calls")}

    def add_server_result(self, call_id: str | None, name: str, result: object, failed: bool = False) -> None:
        """Gives a result to the server call that awaits it, or to a new one if that was in an earlier reply."""
        calls = self.server_calls
        index = next((i for i, call in enumerate(calls) if call.id == call_id and call.result is None), len(calls))
        call = calls[index] if index < len(calls) else ToolCall(name, id=call_id)
        calls[index : index + 1] = [replace(call, result=readable(result), status="error" if failed else "success")]
        self.media += sum(map(_is_encoded, _nested(result)))

    def add(self, block: object) -> None:
        """Takes in one block. One of unknown type counts as media, and none of it is read as text."""
        if not isinstance(block, Mapping):
            self.texts.append(as_text(block))
        elif (kind := block.get("type")) is None:
            self._add_untyped(block)
        elif (kind := str(kind)) in _TEXT:
            self.texts.append(as_text(block.get("text", block.get(kind))))
        elif kind in _REASONING:
            keys = (kind, "summary", "content", "text")
            self.thoughts.append("\n".join(filter(None, (_thought(block.get(key)) for key in keys))))
        elif kind == "non_standard" and isinstance(block.get("value"), Mapping) and "type" in block["value"]:
            self.add(block["value"])
        elif kind == "tool_result":
            inner = read_blocks(block.get("content"))
            self.texts += inner.texts
            self.media += inner.media
        elif kind not in _CLIENT_CALLS and not self._add_server_block(kind, block):
            self.media += 1

    def _add_untyped(self, block: Mapping[str, Any]) -> None:
        """LangChain passes Bedrock's blocks on without a type. Anything else without one is a tool's data."""
        if block.keys() == {"text"}:
            self.texts.append(as_text(block["text"]))
        elif any(isinstance(block.get(kind), Mapping) and "source" in block[kind] for kind in _UNTYPED_MEDIA):
            self.media += 1
        elif block.keys() != {"cachePoint"}:
            self.texts.append(as_text(block))

    def _add_server_block(self, kind: str, block: Mapping[str, Any]) -> bool:
        failed = bool(block.get("is_error") or block.get("error")) or block.get("status") in ("error", "failed")
        if kind in _SERVER_CALLS:
            arguments = block.get("input", block.get("args"))
            self.server_calls.append(ToolCall.parse(block.get("name") or kind, arguments, block.get("id")))
        elif kind.endswith("_tool_result"):
            result = block.get("content", block.get("output"))
            failed = failed or (isinstance(result, Mapping) and str(result.get("type")).endswith("_error"))
            call_id = block.get("tool_use_id") or block.get("tool_call_id")
            self.add_server_result(call_id, kind.removesuffix("_tool_result"), result, failed)
        elif kind in _SERVER_ITEMS:
            given = block.get("action") or {}
            action = dict(given) if isinstance(given, Mapping) else {"action": given}  # an image's is one word
            found = [action.pop("sources", None), *map(block.get, ("results", "outputs", "output", "error"))]
            asked = action | {key: block[key] for key in ("queries", "code", "revised_prompt") if block.get(key)}
            name = block.get("name") or kind.removesuffix("_call")
            self.server_calls.append(ToolCall.parse(name, block.get("arguments", asked), block.get("id")))
            self.add_server_result(block.get("id"), name, found, failed)
            self.media += bool(block.get("result"))  # a generated image
        else:
            return False
        return True


def read_blocks(content: object) -> Content:
    """Reads a string or a list of content blocks. Calls for the application to run are left to the caller."""
    found = Content()
    for block in content if isinstance(content, list) else [as_text(content)]:
        found.add(block)
    return found


def readable(result: object) -> str:
    """Returns the strings of a server tool's result verbatim, one to a line, without ids, ciphertext or media."""
    return "\n".join(_readable_strings(result))


def _readable_strings(value: object) -> Iterator[str]:
    if isinstance(value, str) and value and not _is_encoded(value):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _readable_strings(item)
    elif isinstance(value, Mapping) and not _is_encoded(value):
        for key, item in value.items():
            if key not in _UNREADABLE_KEYS and not key.startswith("encrypted") and not key.endswith("_id"):
                yield from _readable_strings(item)


def _is_encoded(value: object) -> bool:
    if isinstance(value, Mapping):
        return value.get("type") == "base64"
    return isinstance(value, str) and value.startswith("data:") and ";base64," in value[:200]


def _nested(value: object) -> Iterator[object]:
    yield value
    for item in value.values() if isinstance(value, Mapping) else value if isinstance(value, list) else ():
        yield from _nested(item)


def _thought(value: object) -> str:
    """Reasoning comes as a string, as an object with a text, or as a list of those."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(_thought, value)))
    return as_text(value.get("text") if isinstance(value, Mapping) else value)
