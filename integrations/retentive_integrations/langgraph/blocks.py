"""Reading LangChain's content blocks, which are its standard ones or any provider's own."""

from dataclasses import replace
from typing import Any, NamedTuple

from retentive import ToolCall
from retentive.adapters import HIDDEN_REASONING, payload_text, read_content

_SERVER_CALLS = {"server_tool_call", "server_tool_use", "mcp_tool_use", "executable_code"}
_CALLS_WITH_RESULTS = {"web_search_call", "file_search_call", "code_interpreter_call", "mcp_call"}
_IN_OTHER_FIELDS = {"invalid_tool_call", "tool_call_chunk", "custom_tool_call"}


class Content(NamedTuple):
    """What a message's content holds."""

    text: str
    reasoning: str
    media: int
    server_calls: list[ToolCall]


def read_blocks(content: str | list[Any]) -> Content:
    """Reads a message's content, given as JSON data."""
    if isinstance(content, str):
        return Content(content, "", 0, [])
    calls: list[ToolCall] = []
    others = []
    for block in content:
        kind = str(block.get("type", "")) if isinstance(block, dict) else None
        if kind is None:
            others.append(block)
        elif kind in _SERVER_CALLS | _CALLS_WITH_RESULTS:
            calls.append(_server_call(kind, block))
        elif kind.endswith("_tool_result") or kind == "code_execution_result":
            _answer(calls, kind, block)
        elif kind == "reasoning_content":  # Bedrock's
            others.append({"type": "reasoning", "reasoning": payload_text(block) or HIDDEN_REASONING})
        elif kind not in _IN_OTHER_FIELDS and "cachePoint" not in block:
            # Bedrock's own blocks have no type: their one key says what they are.
            others.append({"type": "text" if "text" in block else "file", **block})
    return Content(*read_content(others), calls)


def _server_call(kind: str, block: dict[str, Any]) -> ToolCall:
    keys = ("args", "input", "arguments", "action")
    arguments = next((block[key] for key in keys if block.get(key)), None)
    arguments = arguments or {key: block[key] for key in ("code", "queries", "executable_code") if block.get(key)}
    call = ToolCall.parse(block.get("name") or kind.removesuffix("_call"), arguments, block.get("id"))
    if kind in _SERVER_CALLS:
        return call
    result = payload_text([block.get(key) for key in ("results", "outputs", "output", "error")])
    return replace(call, result=result, status="error" if block.get("status") == "failed" else "success")


def _answer(calls: list[ToolCall], kind: str, block: dict[str, Any]) -> None:
    """Gives a result to its call. One whose call was in an earlier reply becomes a call of its own."""
    id, content = block.get("tool_use_id") or block.get("tool_call_id"), block.get("content")
    at = next((at for at, call in enumerate(calls) if call.id == id and call.result is None), len(calls))
    call = calls[at] if at < len(calls) else ToolCall(kind.removesuffix("_result").removesuffix("_tool"), id=id)
    failed = block.get("is_error") or block.get("status") == "error"
    failed = failed or (isinstance(content, dict) and "error_code" in content)
    calls[at : at + 1] = [replace(call, result=payload_text(block), status="error" if failed else "success")]
