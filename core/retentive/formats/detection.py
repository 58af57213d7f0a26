"""Reading messages whose format is not named."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import groupby, islice
from typing import Any

from retentive.errors import InvalidInputError
from retentive.formats import anthropic, bedrock, gemini, openai_chat, openai_responses
from retentive.formats.payloads import Json, plain, reading
from retentive.types import Message, MessageLike
from retentive.types.limits import BATCH_ITEMS, at_most
from retentive.types.openai_message import BOOKKEEPING, bookkeeping

Reader = Callable[[list[Any]], list[Message]]

_ANTHROPIC_BLOCKS = ("tool_use", "tool_result", "redacted_thinking", "container_upload", "tool_addition", "compaction")
_RESPONSES_PARTS = ("input_text", "output_text", "input_image", "input_file")
_RESPONSES_FIELDS = {"id", "call_id", "approval_request_id", "output", "arguments", "tools", "encrypted_content"}
_BEDROCK_BLOCKS = {"toolUse", "toolResult", "reasoningContent", "citationsContent", "guardContent", "cachePoint"}
_BEDROCK_MEDIA = {"image", "document", "video", "audio", "searchResult"}
_CHAT_PARTS = ("image_url", "input_audio", "file", "refusal")
_OPTIONAL_CHAT_FIELDS = {"name", "refusal", "audio", "reasoning", "reasoning_content"}
_CHAT_FIELDS = {"choices", "tool_calls", "tool_call_id", "function_call"}


def as_messages(given: MessageLike | Iterable[MessageLike]) -> list[Message]:
    """Builds a list from `Message`s, and from any provider's messages and replies, as dicts or its SDK's objects."""
    is_one = isinstance(given, Message | Mapping | str) or hasattr(given, "model_dump")
    items: list[Any] = list(islice(given, BATCH_ITEMS + 1)) if isinstance(given, Iterable) and not is_one else [given]
    at_most(len(items), BATCH_ITEMS, "The batch", "messages")
    items = _with_blocks_gathered([_as_data(item) for item in items])
    messages: list[Message] = []
    chosen = _readers_of(items)
    runs = groupby(zip(chosen, map(_is_logged, chosen, items), items, strict=True), lambda each: each[:2])
    for (reader, logged), run in runs:
        group = [item for _, _, item in run]
        messages += [message for item in group for message in _read_logged(reader, item)] if logged else reader(group)
    return messages


def _as_data(item: Any) -> Message | Json:
    if isinstance(item, Message):
        return item
    if isinstance(item, Mapping) or hasattr(item, "model_dump"):
        return dict(plain(item))
    raise InvalidInputError(
        f'A message is a Message or a dict such as {{"role": "user", "content": "Hi"}}, not {type(item).__name__}.'
    )


def _with_blocks_gathered(items: list[Any]) -> list[Any]:
    """Makes a message of the bare `content` of an Anthropic reply."""
    gathered: list[Any] = []
    for are_blocks, run in groupby(items, _is_bare_block):
        if not are_blocks:
            gathered += run
            continue
        blocks = list(run)
        role = "user" if any(block["type"] == "tool_result" for block in blocks) else "assistant"
        gathered.append({"type": "message", "role": role, "content": blocks, "stop_reason": None})
    return gathered


def _is_bare_block(item: Any) -> bool:
    kind = str(item.get("type")) if isinstance(item, dict) and "role" not in item else ""
    return kind in ("text", "thinking", "redacted_thinking") or kind.endswith(("tool_use", "tool_result"))


def _readers_of(items: list[Any]) -> list[Reader]:
    """Chooses each item's reader. One that several formats allow is taken to be in that of the others."""
    readers = [_kept if isinstance(item, Message) else _reader_of(item) for item in items]
    known = {reader for reader in readers if reader not in (None, _kept)}
    usual = (known.pop() if len(known) == 1 else None) or _read_chat
    return [
        reader or (usual if _also_fits(usual, item, is_first=index == 0) else _read_chat)
        for index, (reader, item) in enumerate(zip(readers, items, strict=True))
    ]


def _reader_of(item: Json) -> Reader | None:
    """Returns the reader of the only format that `item` can be in, or None if nothing sets it apart."""
    content = item.get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    if item.keys() & _CHAT_FIELDS or (item.get("role") == "tool" and "content" in item):
        return _read_chat
    if "content" not in item and item.keys() & {"parts", "candidates", "promptFeedback", "prompt_feedback"}:
        return gemini.read
    if "role" not in item and isinstance(item.get("output"), dict) and "message" in item["output"]:
        return bedrock.read
    if blocks and all("type" not in block for block in blocks) and any(map(_is_bedrock_block, blocks)):
        return bedrock.read
    is_anthropic_reply = item.get("type") == "message" and item.keys() & {"stop_reason", "usage"}
    if is_anthropic_reply or any(map(_is_anthropic_block, blocks)):
        return anthropic.read
    if "role" not in item:
        is_item = "type" in item and (item["type"] == "reasoning" or "content" not in item)
        is_item = is_item and (item.keys() & _RESPONSES_FIELDS or len(item) == 1)
        return openai_responses.read if is_item or openai_responses.is_response(item) else None
    has_parts = any(block.get("type") in _RESPONSES_PARTS for block in blocks)
    return openai_responses.read if has_parts or item.get("type") in ("message", "additional_tools") else None


def _is_anthropic_block(block: Json) -> bool:
    kind = str(block.get("type"))
    has_own_field = {"thinking": "signature", "text": "citations"}.get(kind, "source") in block
    return kind.endswith(_ANTHROPIC_BLOCKS) or ("type" in block and has_own_field)


def _is_bedrock_block(block: Json) -> bool:
    return len(block) == 1 and bool(block.keys() & {"text", *_BEDROCK_BLOCKS, *_BEDROCK_MEDIA})


def _also_fits(reader: Reader, item: Json, is_first: bool) -> bool:
    role, content = item.get("role"), item.get("content")
    if role not in ("user", "assistant", "system", "developer") or item.keys() & _OPTIONAL_CHAT_FIELDS:
        return False
    if reader is openai_responses.read:
        return isinstance(content, str) or content == []
    if reader is anthropic.read and role != "developer" and not (role == "system" and is_first):
        kinds = [b.get("type") if isinstance(b, dict) else None for b in content] if isinstance(content, list) else None
        return isinstance(content, str) if kinds is None else not any(kind in (None, *_CHAT_PARTS) for kind in kinds)
    return reader is bedrock.read and content == []


def _kept(messages: list[Message]) -> list[Message]:
    return messages


def _read_chat(items: list[Json]) -> list[Message]:
    messages = []
    for item in items:
        with reading("Chat Completions", item):
            messages.append(openai_chat.read_one(item))
    return messages


def _is_logged(reader: Reader, item: Any) -> bool:
    """Tells whether a message also has a log's fields, such as a time, which its provider would refuse."""
    return reader not in (_kept, _read_chat) and "role" in item and bool(item.keys() & _log_keys(item))


def _log_keys(item: Json) -> set[str]:
    return BOOKKEEPING - {"id"} if "type" in item else BOOKKEEPING


def _read_logged(reader: Reader, item: Json) -> list[Message]:
    keys = _log_keys(item)
    fields = bookkeeping({key: value for key, value in item.items() if key in keys})
    *results, last = reader([{key: value for key, value in item.items() if key not in keys}])
    return [
        *(replace(result, at=fields["at"], metadata=fields["metadata"]) for result in results),
        replace(last, **fields),
    ]
