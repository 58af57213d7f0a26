"""ChatGPT's export: `conversations.json`, in which each conversation is a tree of messages."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from retentive.transfer.readers.base import LogFile, Transcript, from_tree, has, name_in
from retentive.transfer.readers.chatgpt_markers import as_shown
from retentive.transfer.records import FileRecord
from retentive.transfer.report import MEDIA
from retentive.types import Message, ToolCall
from retentive.types.plain import as_text

_REASONING = ("thoughts", "reasoning_recap")
_WRAPPED = re.compile(r"[^`]*```(.*)```", re.DOTALL)


def recognises(value: Any) -> bool:
    return has(value, "mapping") and isinstance(value["mapping"], dict)


def read(file: LogFile, records: Iterable[FileRecord]) -> Iterator[Transcript]:
    """Yields each conversation, with the branches that edits and retries left behind."""
    instructions: set[str] = set()
    for record in records:
        if not recognises(record.value):
            file.report.leave_out("entries that are not conversations", f"{file.path}, line {record.line}: no mapping.")
            continue
        with file.guard(record.line, f"conversation {record.value.get('title')!r}"):
            yield _conversation(file, record, instructions)


def _conversation(file: LogFile, record: FileRecord, instructions: set[str]) -> Transcript:
    chat, messages = record.value, dict[str, list[Message]]()
    parents = {
        id: name_in(node.get("parent")) if isinstance(node, dict) else None for id, node in chat["mapping"].items()
    }
    inherited: dict[str | None, tuple[Any, ToolCall | None]] = {}
    """For each node, the latest time and the latest call on the way to it."""
    ordered = _parents_first(parents)
    if len(ordered) < len(parents):
        file.damaged(record.line, f"conversation {chat.get('title')!r:.100} has messages that are their own ancestors.")
    for id in ordered:
        at, call = inherited[id] = inherited.get(parents[id]) or (chat.get("create_time"), None)
        with file.guard(record.line, f"message {id} of {chat.get('title')!r}"):
            given = chat["mapping"][id].get("message")
            at = (given and given.get("create_time")) or at
            if given and (message := _message(file, id, given, at, call, instructions)):
                messages[id] = [message]
                call = message.tool_calls[0] if message.tool_calls else call if message.role == "tool" else None
            inherited[id] = at, call
    thread = name_in(chat.get("conversation_id") or chat.get("id"))
    log = Transcript(file, record.line, thread, [], title=name_in(chat.get("title")))
    return from_tree(log, parents, messages, chat.get("current_node"))


def _parents_first(parents: dict[str, str | None]) -> list[str]:
    children: dict[str | None, list[str]] = {}
    for id, parent in parents.items():
        children.setdefault(parent if parent in parents else None, []).append(id)
    ordered = children.get(None, [])
    for id in ordered:  # the list grows as it is read
        ordered += children.get(id, ())
    return ordered


def _message(
    file: LogFile, id: str, given: dict[str, Any], at: Any, call: ToolCall | None, instructions: set[str]
) -> Message | None:
    role, content = given["author"]["role"], given.get("content") or {}
    kind, recipient, metadata = (
        content.get("content_type"),
        given.get("recipient") or "all",
        given.get("metadata") or {},
    )
    text = as_shown(file, _text(content), metadata.get("content_references"))
    pointers = [part for part in content.get("parts") or () if isinstance(part, dict) and not part.get("text")]
    media = max(len(pointers), len(metadata.get("attachments") or ()))  # an uploaded image is listed in both
    file.leave_out(MEDIA, media)
    if kind == "user_editable_context":  # the user's own standing instructions, repeated in every conversation
        if not text or text in instructions:
            return None
        instructions.add(text)
        return Message("user", text, id=id, at=at)
    hidden = metadata.get("is_visually_hidden_from_conversation") and role == "user"
    if kind in _REASONING or (role == "tool" and call is None):
        file.leave_out("notes on a model's reasoning, and results with no call")
    elif role == "system" or hidden or kind == "model_editable_context":
        if text:
            file.leave_out("hidden messages of the app's own")
    elif role == "assistant" and recipient != "all":
        asked = ToolCall.parse(recipient, text, id)
        return Message(role, id=id, at=at, tool_calls=[ToolCall(recipient, asked.args or {"input": text}, id=id)])
    elif text and role == "tool" and call:
        return Message(role, text, given["author"].get("name"), at, id=id, tool_call_id=call.id)
    elif text or (media and role == "user"):
        return Message(role, text or "[file]", id=id, at=at)
    elif kind not in ("text", "multimodal_text", "tether_browsing_display", "execution_output", "code"):
        file.leave_out(f"content of the type {kind!r}")
    elif role == "user":
        file.leave_out("empty messages")
    return None


def _text(content: dict[str, Any]) -> str:
    fields = (as_text(content.get(key)) for key in ("title", "url", "text", "result"))
    typed = (_as_typed(as_text(content.get(key))) for key in ("user_profile", "user_instructions"))
    parts = [*map(_part, content.get("parts") or ()), *fields, *typed]
    return "\n".join(part for part in parts if part.strip())


def _as_typed(instructions: str) -> str:
    """Takes custom instructions out of the preamble and the fence that the app puts around them."""
    wrapped = _WRAPPED.fullmatch(instructions.strip())
    return wrapped[1].strip() if wrapped else instructions


def _part(part: Any) -> str:
    """Returns a part's text. An export holds only pointers to images and audio."""
    if not isinstance(part, dict):
        return as_text(part)
    return as_text(part.get("text")) or ("[image]" if "image" in str(part.get("content_type")) else "")
