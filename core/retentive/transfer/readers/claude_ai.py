"""Claude.ai's export: `conversations.json`, in which a call and its result lie inside the assistant's message."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from retentive.transfer.readers.base import InputFile, Transcript, grown, has, name_in
from retentive.transfer.records import FileRecord
from retentive.types import Message, ToolCall
from retentive.types.plain import as_text


def recognises(value: Any) -> bool:
    return has(value, "chat_messages")


def read(file: InputFile, records: Iterable[FileRecord]) -> Iterator[Transcript]:
    for record in records:
        if not recognises(chat := record.value):
            file.leave_out("entries that are not conversations")
            continue
        with file.at(record.line):
            parents, messages, previous = dict[str, str | None](), {}, None
            for number, given in enumerate(chat["chat_messages"]):
                id = str(given.get("uuid") or number)
                parents[id], previous = given.get("parent_message_uuid") or previous, id
                at = given.get("created_at") or chat.get("created_at")
                parts = enumerate(_messages(file, given, id))
                messages[id] = [replace(each, id=f"{id}-{part}" if part else id, at=at) for part, each in parts]
            log = Transcript(file.path, record.line, name_in(chat.get("uuid")), [], title=name_in(chat.get("name")))
            grown(log, parents, messages, chat.get("current_leaf_message_uuid"))
        yield log


def _messages(file: InputFile, given: dict[str, Any], id: str) -> Iterator[Message]:
    blocks = given.get("content") or [{"type": "text", "text": given.get("text")}]
    if given["sender"] == "human":
        attached = (each for each in given.get("attachments") or () if each.get("extracted_content"))
        # In a tag, so that the file's words are not taken for the user's.
        files = [
            f"<attachment>\n{each.get('file_name')}\n{each['extracted_content']}\n</attachment>" for each in attached
        ]
        if text := "\n\n".join(filter(None, (_text(blocks) or given.get("text"), *files))):
            yield Message("user", text)
        return
    waiting: list[ToolCall] = []
    numbered = groupby(enumerate(blocks), lambda each: each[1].get("type") == "tool_result")
    for are_results, group in ((key, list(group)) for key, group in numbered):
        if are_results:
            yield from (_result(block, waiting) for _, block in group)
            continue
        waiting = [
            ToolCall.parse(block["name"], block.get("input"), block.get("id") or f"{id}-call-{number}")
            for number, block in group
            if block.get("type") == "tool_use"
        ]
        for _, block in group:
            if block.get("type") not in ("text", "thinking", "tool_use"):
                file.leave_out(f"content of the type {block.get('type')!r}")
        if (text := _text(block for _, block in group)) or waiting:
            yield Message("assistant", text, tool_calls=waiting)


def _result(block: dict[str, Any], waiting: list[ToolCall]) -> Message:
    call = next((each for each in waiting if block.get("tool_use_id") in (None, each.id)), None)
    if call:
        waiting.remove(call)
    content = block.get("content")
    text = "\n".join(as_text(each.get("text") or each) for each in content) if isinstance(content, list) else content
    status = "error" if block.get("is_error") else None
    return Message("tool", as_text(text), block.get("name"), tool_call_id=call.id if call else None, status=status)


def _text(blocks: Iterable[dict[str, Any]]) -> str:
    return "\n\n".join(block["text"] for block in blocks if block.get("type") == "text" and block.get("text"))
