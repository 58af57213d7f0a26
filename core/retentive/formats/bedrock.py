"""The `messages` of Amazon Bedrock's Converse API, as boto3 takes and returns them."""

import base64
import re
from collections.abc import Iterable, Iterator
from itertools import count, pairwise
from typing import Any

from retentive.formats.attachments import DOCUMENT_TYPES, IMAGE_TYPES, Attachment
from retentive.formats.outgoing import NO_OUTPUT, CallRules, Request, failed, only_messages
from retentive.formats.payloads import Json, listed, payload_for, reading, restored, with_usage
from retentive.formats.request_checks import call_problems, pairing_problems, problems, repeated_ids
from retentive.formats.turns import Turns
from retentive.types import Message, ToolCall
from retentive.types.content import Content
from retentive.types.plain import as_text

__all__ = ["check", "read", "write"]

FORMAT = "bedrock"
_TURNS = Turns(
    FORMAT,
    "content",
    lambda text: {"text": text},
    share_a_turn=lambda one, other: one.message.role != "tool" or other.message.role == "tool",
)
_CALLS = CallRules(re.compile(r"[a-zA-Z0-9_.:-]{1,64}"))
_INPUT_COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
_DOCUMENT_FORMATS = {media_type: name for name, media_type in DOCUMENT_TYPES.items()}
_DOCUMENT_NAME = re.compile(r"(?:[a-zA-Z0-9()\[\]-]|\s(?!\s)){1,200}")
_ROLE_OF_BLOCK = {"toolUse": "assistant", "reasoningContent": "assistant", "image": "user", "document": "user"}
_MOST_IN_A_MESSAGE = {"image": 20, "document": 5}


def read(messages: Any) -> list[Message]:
    """Reads messages or whole `converse` responses. Each tool result becomes its own message."""
    found: list[Message] = []
    names: dict[str, str] = {}
    for item in listed(messages):
        with reading("Bedrock", item):
            turn = item["output"]["message"] if "output" in item else item
            found += with_usage(_read_turn(turn, names), item.get("usage"), *_INPUT_COUNTS)
    return found


def write(messages: Iterable[Message]) -> list[Json]:
    """Returns the `messages` of a request, with files as bytes. System text from elsewhere is sent as the user's."""
    given = only_messages(messages)
    request = Request(given, list(map(payload_for(FORMAT), given)), _CALLS)
    numbers = count(1)
    turns = _TURNS.join(request, lambda message: _build(message, request, numbers))
    for turn in () if request.untouched else turns:
        for kind, most in _MOST_IN_A_MESSAGE.items():
            for index in reversed([index for index, block in enumerate(turn["content"]) if kind in block][most:]):
                request.leave_out(f"{kind}s beyond {most} in a message")
                del turn["content"][index]
    request.warn("Bedrock")
    return list(_with_replies_to_results(turns))


def check(messages: Any) -> list[str]:
    """Returns the reasons for which Bedrock would refuse these messages."""
    return problems(messages, _message_problems, _order_problems)


def _with_replies_to_results(turns: list[Json]) -> Iterator[Json]:
    """Has the assistant speak between results and the user, since some models refuse a turn that holds both."""
    after_results = False
    for turn in turns:
        has_results = turn["role"] == "user" and any("toolResult" in block for block in _TURNS.blocks(turn))
        if after_results and turn["role"] == "user" and not has_results:
            yield {"role": "assistant", "content": [{"text": "OK."}]}
        after_results = has_results
        yield turn


def _read_turn(turn: Json, names: dict[str, str]) -> list[Message]:
    results, rest = {}, Content()
    turn = {"role": turn["role"], "content": turn["content"], **turn}
    for index, block in enumerate(_TURNS.blocks(turn)):
        if call := block.get("toolUse"):
            calls = rest.server_calls if call.get("type") == "server_tool_use" else rest.tool_calls
            calls.append(ToolCall.parse(call["name"], call.get("input"), call["toolUseId"]))
            names[call["toolUseId"]] = call["name"]
        elif result := block.get("toolResult"):
            call_id, status = result["toolUseId"], result.get("status")
            if turn["role"] == "assistant":
                rest.add_server_result(call_id, names.get(call_id, "tool"), result["content"], status == "error")
                continue
            content = Content()
            for inner in result["content"]:
                _add(content, inner)
            results[index] = Message(
                "tool", name=names.get(call_id), tool_call_id=call_id, status=status, **content.fields()
            )
        else:
            _add(rest, block)
    return _TURNS.split(turn, results, rest)


def _add(content: Content, block: Json) -> None:
    if "text" in block or "json" in block:
        content.texts.append(as_text(block.get("text", block.get("json"))))
    elif "reasoningContent" in block:
        content.thoughts.append(block["reasoningContent"].get("reasoningText", {}).get("text", ""))
    elif "citationsContent" in block:
        content.texts += [part["text"] for part in block["citationsContent"].get("content", ()) if "text" in part]
    elif "text" in block.get("guardContent", ()):
        content.texts.append(block["guardContent"]["text"]["text"])
    elif "cachePoint" not in block:
        content.media += 1


def _build(message: Message, request: Request, numbers: Iterator[int]) -> Json:
    role = "assistant" if message.role == "assistant" else "user"
    files = request.carried(message, (lambda file: _file_block(file, numbers)) if role == "user" else None)
    blocks = ([{"text": message.text}] if message.text.strip() else []) + files
    if message.role == "tool":
        result = {"toolUseId": message.tool_call_id, "content": blocks or [{"text": NO_OUTPUT}]}
        return {"role": role, "content": [{"toolResult": result | ({"status": "error"} if failed(message) else {})}]}
    if blocks == files and any("document" in block for block in files):
        blocks.insert(0, {"text": "(attached)"})
    calls = [{"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.args}} for call in message.tool_calls]
    return {"role": role, "content": [*blocks, *calls]}


def _file_block(file: Attachment, numbers: Iterator[int]) -> Json | None:
    if file.data is None:
        return None
    source = {"bytes": base64.b64decode(file.data)}
    if file.media_type in IMAGE_TYPES:
        return {"image": {"format": file.media_type.removeprefix("image/"), "source": source}}
    if kind := _DOCUMENT_FORMATS.get(file.media_type):
        # Names must differ, and Amazon advises neutral ones, since a model may take a name for an instruction.
        return {"document": {"format": kind, "name": f"Attachment ({next(numbers)})", "source": source}}
    if file.media_type in ("video/mp4", "video/webm", "video/mpeg"):
        return {"video": {"format": file.media_type.removeprefix("video/"), "source": source}}
    return None


def _message_problems(message: Json) -> Iterator[str]:
    role, blocks = message["role"], restored(message["content"])
    if role not in ("user", "assistant", "system"):
        yield f"there is no role {role!r}"
    yield from (f"there is no field {key!r}" for key in message.keys() - {"role", "content"})
    if not blocks or not isinstance(blocks, list):
        yield "its content must be a list of one block or more"
    kinds = [kind for block in blocks for kind in block.keys()]  # noqa: SIM118 (a string is no block)
    yield from (f"{kind} cannot have the role {role!r}" for kind in kinds if _ROLE_OF_BLOCK.get(kind, role) != role)
    yield from (f"it has over {most} {kind}s" for kind, most in _MOST_IN_A_MESSAGE.items() if kinds.count(kind) > most)
    if "document" in kinds and "text" not in kinds:
        yield "a document needs a text block beside it"
    for block in blocks:
        yield from _block_problems(block)


def _block_problems(block: Json) -> Iterator[str]:
    if len(block) != 1:
        yield f"a block has exactly one field, not {list(block)}"
    if "text" in block and not block["text"].strip():
        yield "a text block is blank"
    if "image" in block and f"image/{block['image']['format']}" not in IMAGE_TYPES:
        yield f"an image cannot be {block['image']['format']}"
    if "document" in block and not _DOCUMENT_NAME.fullmatch(block["document"]["name"]):
        yield f"a document cannot be named {block['document']['name']!r}"
    if "toolUse" in block:
        yield from call_problems(block["toolUse"]["toolUseId"], block["toolUse"]["name"], _CALLS)
    if "toolResult" in block:
        result = block["toolResult"]
        if not result["toolUseId"] or (result.get("status") == "error" and not result["content"]):
            yield "a result needs an id, and content if it is an error"
        for inner in result["content"]:
            yield from _block_problems(inner)


def _order_problems(messages: list[Json]) -> Iterator[str]:
    if messages[0]["role"] != "user":
        yield "The first message must be the user's."
    if any(one["role"] == other["role"] != "system" for one, other in pairwise(messages)):
        yield "Roles must alternate."
    pairs = []
    for message in messages:
        calls = [block["toolUse"] for block in message["content"] if "toolUse" in block]
        results = [block["toolResult"]["toolUseId"] for block in message["content"] if "toolResult" in block]
        asked = [call["toolUseId"] for call in calls if call.get("type") != "server_tool_use"]
        pairs.append((asked, results if message["role"] == "user" else []))
    yield from pairing_problems(pairs)
    yield from repeated_ids(call for calls, _ in pairs for call in calls)
