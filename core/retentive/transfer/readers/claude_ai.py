"""Claude.ai's export: `conversations.json`, in which a call and its result lie inside the assistant's message."""

import mimetypes
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from retentive.transfer.readers.base import LogFile, Transcript, from_tree, has, name_in
from retentive.transfer.records import FileRecord
from retentive.transfer.report import MEDIA
from retentive.types import Message, ToolCall
from retentive.types.plain import as_text


def recognises(value: Any) -> bool:
    return has(value, "chat_messages")


def read(file: LogFile, records: Iterable[FileRecord]) -> Iterator[Transcript]:
    """Yields each conversation, with the branches that edits and retries left behind."""
    for record in records:
        if not recognises(record.value):
            reason = f"{file.path}, line {record.line}: no chat_messages."
            file.report.leave_out("entries that are not conversations", reason)
            continue
        with file.guard(record.line, f"conversation {record.value.get('name')!r}"):
            yield _conversation(file, record)


def _conversation(file: LogFile, record: FileRecord) -> Transcript:
    chat, parents, messages, previous = record.value, dict[str, str | None](), {}, None
    for number, given in enumerate(chat["chat_messages"]):
        with file.guard(record.line, f"message {number + 1} of {chat.get('name')!r}"):
            id = str(given.get("uuid") or number)
            parents[id], previous = name_in(given.get("parent_message_uuid")) or previous, id
            at = given.get("created_at") or chat.get("created_at")
            blocks = given.get("content") or [{"type": "text", "text": given.get("text")}]
            found = _prompt(file, given, blocks) if given["sender"] in ("human", "user") else _reply(file, blocks, id)
            messages[id] = [replace(each, id=f"{id}-{part}" if part else id, at=at) for part, each in enumerate(found)]
    log = Transcript(file, record.line, name_in(chat.get("uuid")), [], title=name_in(chat.get("name")))
    return from_tree(log, parents, messages, chat.get("current_leaf_message_uuid"))


def _prompt(file: LogFile, given: dict[str, Any], blocks: list[dict[str, Any]]) -> Iterator[Message]:
    """Yields the user's message with its attachments' text. Of any other file, an export has only the name."""
    attached, files = given.get("attachments") or [], given.get("files") or []
    with_text = [each for each in attached if each.get("extracted_content")]
    unread = {each.get("file_name") for each in (*attached, *files)} - {each.get("file_name") for each in with_text}
    file.leave_out(MEDIA, len(unread))
    said = "\n\n".join(filter(None, (block.get("text") for block in blocks))) or given.get("text")
    # In a tag, so that the file's words are not taken for the user's.
    quoted = (
        f"<attachment>\n{each.get('file_name')}\n{each['extracted_content']}\n</attachment>" for each in with_text
    )
    if text := "\n\n".join(filter(None, (said, *quoted))) or "\n".join(sorted(map(_placeholder, unread))):
        yield Message("user", text)
    else:
        file.leave_out("empty messages")


def _placeholder(name: str | None) -> str:
    return "[image]" if str(mimetypes.guess_type(name or "")[0]).startswith("image/") else "[file]"


def _reply(file: LogFile, blocks: list[dict[str, Any]], id: str) -> Iterator[Message]:
    """Splits the assistant's message into its texts with their calls, and the results between them."""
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
            if block.get("type") not in ("text", "tool_use"):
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
