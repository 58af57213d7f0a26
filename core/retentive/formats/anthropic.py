"""The `messages` of Anthropic's Messages API."""

import base64
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from retentive.formats.attachments import IMAGE_TYPES, PDF, Attachment
from retentive.formats.outgoing import NO_OUTPUT, CallRules, Request, failed, only_messages
from retentive.formats.payloads import Json, listed, reading, with_usage
from retentive.formats.request_checks import call_problems, pairing_problems, problems, repeated_ids
from retentive.formats.turns import Turns, either_is_foreign
from retentive.types import Message, ToolCall
from retentive.types.content import Content, read_blocks

__all__ = ["check", "read", "write"]

FORMAT = "anthropic"
_TURNS = Turns(FORMAT, "content", lambda text: {"type": "text", "text": text}, share_a_turn=either_is_foreign)
_CALLS = CallRules(re.compile(r"[a-zA-Z0-9_-]+"), name=re.compile(r"[a-zA-Z0-9_-]{1,128}"))
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_ROLE_OF_BLOCK = {"tool_use": "assistant", "thinking": "assistant", "tool_result": "user", "image": "user"}


def read(messages: Any) -> list[Message]:
    """Reads messages or whole replies, as dicts or the SDK's objects. Each tool result becomes its own message."""
    found: list[Message] = []
    names: dict[str | None, str] = {}
    for item in listed(messages):
        with reading("Anthropic", item):
            turn = {"role": item["role"], "content": item["content"]}
            is_reply = item.get("type") == "message"
            found += with_usage(_read_turn(turn if is_reply else item, names), item.get("usage"), *_INPUT_COUNTS)
    return found


def write(messages: Iterable[Message]) -> list[Json]:
    """Returns the `messages` of a request. System text from another format is sent as the user's."""
    given = only_messages(messages)
    request = Request(given, [_payload(message) for message in given], _CALLS)
    turns = _TURNS.join(request, lambda message: _build(message, request))
    if turns and turns[-1]["role"] == "assistant" and not request.untouched:
        _trim_ending(turns[-1])
    request.warn("Anthropic")
    return turns


def check(messages: Any) -> list[str]:
    """Returns the reasons for which Anthropic would refuse these messages."""
    return problems(messages, _message_problems, _order_problems)


def _read_turn(turn: Json, names: dict[str | None, str]) -> list[Message]:
    results, rest = {}, Content()
    for index, block in enumerate(_TURNS.blocks(turn)):
        if block["type"] == "tool_result":
            call_id, content = block["tool_use_id"], read_blocks(block.get("content"))
            status = {True: "error", False: "success"}.get(block.get("is_error"))
            results[index] = Message(
                "tool", name=names.get(call_id), tool_call_id=call_id, status=status, **content.fields()
            )
        elif block["type"] == "tool_use":
            rest.tool_calls.append(ToolCall.parse(block["name"], block.get("input"), block["id"]))
            names[block["id"]] = block["name"]
        else:
            rest.add(block)
    return _TURNS.split(turn, results, rest)


def _payload(message: Message) -> Any:
    """Returns a message's payload for Anthropic, or None.

    A list of text blocks is valid in the chat format too, and may have been stored as that.
    """
    native = message.native or {}
    chat = native.get("openai", {})
    if chat.keys() == {"role", "content"} and chat["role"] in ("user", "assistant") and message.text.strip():
        blocks = _TURNS.blocks(chat)
        if all(isinstance(b, dict) and b.get("type") == "text" and str(b.get("text", "")).strip() for b in blocks):
            return chat
    return native.get(FORMAT)


def _build(message: Message, request: Request) -> Json:
    role = "assistant" if message.role == "assistant" else "user"
    files = request.carried(message, _file_block if role == "user" else None)
    text = message.text if message.text.strip() else ""
    blocks = ([_TURNS.text_block(text)] if text else []) + files
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id}
        error = {"is_error": True} if failed(message) else {}
        content = blocks if files else text or (NO_OUTPUT if error else "")
        return {"role": role, "content": [{**result, "content": content, **error}]}
    blocks += [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.args} for call in message.tool_calls
    ]
    return {"role": role, "content": blocks if files or message.tool_calls else text}


def _file_block(file: Attachment) -> Json | None:
    if file.is_common_image or file.media_type == PDF:
        held = {"type": "base64", "media_type": file.media_type, "data": file.data}
        source = {"type": "url", "url": file.url} if file.url else held
        return {"type": "image" if file.is_common_image else "document", "source": source}
    if file.data and file.media_type.startswith("text/"):
        try:
            text = base64.b64decode(file.data).decode()
        except UnicodeDecodeError:
            return None
        return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}}
    return None


def _trim_ending(turn: Json) -> None:
    if isinstance(turn["content"], str):
        turn["content"] = turn["content"].rstrip()
    elif turn["content"][-1]["type"] == "text":
        turn["content"][-1]["text"] = turn["content"][-1]["text"].rstrip()


def _message_problems(message: Json) -> Iterator[str]:
    role = message["role"]
    if role not in ("user", "assistant", "system"):
        yield f"there is no role {role!r}"
    yield from (f"there is no field {key!r}" for key in message.keys() & {"name", "tool_calls", "tool_call_id"})
    if not message["content"]:
        yield "its content is empty"
    for block in _TURNS.blocks(message):
        if _ROLE_OF_BLOCK.get(block["type"], role) != role:
            yield f"a {block['type']} block cannot have the role {role!r}"
        yield from _block_problems(block)


def _block_problems(block: Json) -> Iterator[str]:
    kind = block["type"]
    if kind == "text" and not block["text"].strip():
        yield "a text block is empty"
    elif kind == "thinking" and not block.get("signature"):
        yield "a thinking block has no signature"
    elif kind == "image" and block["source"]["type"] == "base64" and block["source"]["media_type"] not in IMAGE_TYPES:
        yield f"an image cannot be {block['source']['media_type']}"
    elif kind in ("image_url", "input_text", "output_text", "input_image", "input_audio", "input_file", "file"):
        yield f"{kind} is a block of OpenAI's"
    elif kind == "tool_use":
        yield from call_problems(block["id"], block["name"], _CALLS)
        if not isinstance(block["input"], dict):
            yield "a call's input must be an object"
    elif kind == "tool_result":
        if not block["tool_use_id"] or (block.get("is_error") and not block.get("content")):
            yield "a result needs an id, and content if it is an error"
        for inner in block["content"] if isinstance(block.get("content"), list) else ():
            yield from _block_problems(inner)


def _order_problems(messages: list[Json]) -> Iterator[str]:
    if messages[0]["role"] == "system":
        yield "The first message cannot be a system message. Pass that as the request's `system`."
    pairs = []
    for _, group in groupby(messages, lambda message: message["role"]):  # the API joins turns of one role
        blocks = [block for message in group for block in _TURNS.blocks(message)]
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            yield "Results must come before all else in their turn."
        pairs.append(([block["id"] for block in blocks if block["type"] == "tool_use"], results))
    yield from pairing_problems(pairs)
    yield from repeated_ids(call for calls, _ in pairs for call in calls)
    if messages[-1]["role"] == "assistant" and blocks and blocks[-1].get("text", "")[-1:].isspace():
        yield "A final assistant message must not end in white space."
