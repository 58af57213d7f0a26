"""Conversations as ShareGPT, LangChain, PydanticAI and LlamaIndex save them. No framework need be installed."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from retentive.formats import read_blocks
from retentive.transfer.readers.base import LogFile, Transcript, has, name_in
from retentive.transfer.records import FileRecord
from retentive.transfer.report import MEDIA
from retentive.types import Message, ToolCall
from retentive.types.plain import as_text

_SHAREGPT_ROLES = dict.fromkeys(("gpt", "chatgpt", "bing", "bard"), "assistant") | {"observation": "tool"}
_REPLY_PARTS = ("text", "tool-call", "builtin-tool-call", "builtin-tool-return")


def is_sharegpt(value: Any) -> bool:
    return has(value, "conversations") and isinstance(value["conversations"], list)


def read_sharegpt(file: LogFile, records: Iterable[FileRecord]) -> Iterator[Transcript]:
    """Yields each conversation. An observation answers the earliest call that has no result yet."""
    for record in records:
        with file.guard(record.line):
            messages = [Message("system", record.value["system"])] if record.value.get("system") else []
            waiting: list[str | None] = []
            for number, turn in enumerate(record.value["conversations"]):
                with file.guard(record.line, f"message {number + 1}"):
                    messages.append(_from_sharegpt(turn, number, waiting))
            yield Transcript(file, record.line, name_in(record.value.get("id")), messages)


def _from_sharegpt(turn: dict[str, Any], number: int, waiting: list[str | None]) -> Message:
    speaker = str(turn.get("from") or turn["role"]).lower()
    text = as_text(turn["value"] if "value" in turn else turn["content"])
    if speaker == "function_call":
        calls = list(_sharegpt_calls(text, number))
        waiting[:] = [call.id for call in calls]
        return Message("assistant", "" if calls else text, tool_calls=calls)
    message = Message(_SHAREGPT_ROLES.get(speaker, speaker), text)
    return replace(message, tool_call_id=waiting.pop(0) if waiting and message.role == "tool" else None)


def _sharegpt_calls(text: str, number: int) -> Iterator[ToolCall]:
    given = ToolCall.parse("calls", f'{{"all": {text}}}', None).args.get("all")
    for index, call in enumerate(given if isinstance(given, list) else [given]):
        if isinstance(call, dict) and "name" in call:
            yield ToolCall.parse(call["name"], call.get("arguments"), f"call_{number}_{index}")


def is_langchain(value: Any) -> bool:
    return any(
        (has(each, "type", "data") and has(each["data"], "content")) or has(each, "lc", "kwargs")
        for each in _first_messages(value)
    )


def from_langchain(file: LogFile, items: list[Any]) -> list[Message]:
    """Reads what `messages_to_dict` or `dumpd` gives."""
    messages = []
    for item in items:
        data = item.get("data") or item["kwargs"]
        kind = str(data.get("type") or item["type"]).lower().removesuffix("messagechunk")
        content = read_blocks(data["content"])
        file.leave_out(MEDIA, content.media)
        messages.append(
            Message(
                data["role"] if kind == "chat" else kind,
                content.text,
                data.get("name"),
                id=name_in(data.get("id")),
                tool_calls=[
                    ToolCall.parse(each["name"], each["args"], each.get("id")) for each in data.get("tool_calls") or ()
                ],
                tool_call_id=data.get("tool_call_id"),
                status=data.get("status"),
                server_calls=content.server_calls,
            )
        )
    return messages


def is_pydantic_ai(value: Any) -> bool:
    return any(
        has(each, "parts", "kind") and each["kind"] in ("request", "response") for each in _first_messages(value)
    )


def from_pydantic_ai(file: LogFile, items: list[Any]) -> list[Message]:
    """Reads what `all_messages_json` gives. The framework's own parts, such as a request to try again, are left out."""
    messages: list[Message] = []
    for item in items:
        if item["kind"] == "request":
            messages += filter(None, (_request_part(file, part) for part in item["parts"]))
            continue
        parts = item["parts"]
        for kind in (part["part_kind"] for part in parts if part["part_kind"] not in _REPLY_PARTS):
            file.leave_out(f"parts of the type {kind!r}")
        text = "\n".join(part["content"] for part in parts if part["part_kind"] == "text")
        results = {
            part.get("tool_call_id"): part.get("content") for part in parts if part["part_kind"].endswith("return")
        }
        calls, served = (
            [
                ToolCall.parse(each["tool_name"], each["args"], each["tool_call_id"])
                for each in parts
                if each["part_kind"] == kind
            ]
            for kind in ("tool-call", "builtin-tool-call")
        )
        served = [replace(call, result=as_text(results.get(call.id))) for call in served]
        messages.append(Message("assistant", text, at=item.get("timestamp"), tool_calls=calls, server_calls=served))
    return messages


def _request_part(file: LogFile, part: dict[str, Any]) -> Message | None:
    kind, content, at = part["part_kind"], part.get("content"), part.get("timestamp")
    if kind in ("system-prompt", "user-prompt"):
        items = content if isinstance(content, list) else [content]
        texts = [each.get("content") if isinstance(each, dict) else each for each in items]
        file.leave_out(MEDIA, sum(not isinstance(each, str) for each in texts))
        return Message(kind.partition("-")[0], "\n".join(each for each in texts if isinstance(each, str)), at=at)
    if kind == "tool-return" or (kind == "retry-prompt" and part.get("tool_name")):
        failed = kind == "retry-prompt" or part.get("outcome") in ("failed", "retried")
        status = "error" if failed else "denied" if part.get("outcome") == "denied" else None
        return Message(
            "tool", as_text(content), part["tool_name"], at, tool_call_id=part["tool_call_id"], status=status
        )
    file.leave_out(f"parts of the type {kind!r}")
    return None


def is_chat_store(value: Any) -> bool:
    if isinstance(value, str):  # older versions encoded it twice
        return value.startswith('{"store"')
    return has(value, "store") and value.get("class_name", "SimpleChatStore") == "SimpleChatStore"


def read_chat_store(file: LogFile, records: Iterable[FileRecord]) -> Iterator[Transcript]:
    """Yields the messages under each key of a `SimpleChatStore` as a thread."""
    for record in records:
        with file.guard(record.line):
            store = (json.loads(record.value) if isinstance(record.value, str) else record.value)["store"]
            for key, items in store.items():
                with file.guard(record.line, f"key {key!r}"):
                    yield _chat(file, record.line, key, items)


def _chat(file: LogFile, line: int, key: str, items: list[Any]) -> Transcript:
    log = Transcript(file, line, name_in(key), [])
    for number, item in enumerate(items, 1):
        with file.guard(line, f"message {number} of {key!r}"):
            log.messages.append(_from_llama_index(file, item))
    return log


def _from_llama_index(file: LogFile, item: dict[str, Any]) -> Message:
    blocks, extra = item.get("blocks") or [], item.get("additional_kwargs") or {}
    for block in blocks:
        if "text" not in block and block.get("block_type") != "tool_call":
            file.leave_out(f"content of the type {block.get('block_type')!r}")
    text = item.get("content") or "\n".join(as_text(block["text"]) for block in blocks if "text" in block)
    calls = [
        ToolCall.parse(block["tool_name"], block.get("tool_kwargs"), block.get("tool_call_id"))
        for block in blocks
        if block.get("block_type") == "tool_call"
    ] or Message.from_openai({"role": "assistant", "tool_calls": extra.get("tool_calls")}).tool_calls
    role = "assistant" if item["role"] == "chatbot" else item["role"]
    return Message(role, text, tool_calls=calls, tool_call_id=extra.get("tool_call_id"))


def _first_messages(value: Any) -> list[Any]:
    items = value.get("messages", value) if isinstance(value, dict) else value
    return items[:20] if isinstance(items, list) else [items]
