"""The `messages` of OpenAI's Chat Completions API, and of the many providers that copy it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from retentive.formats.attachments import PDF, Attachment
from retentive.formats.outgoing import CallRules, Outgoing, Request, only_messages
from retentive.formats.payloads import Json, listed, reading, with_usage
from retentive.formats.request_checks import call_problems, pairing_problems, problems, repeated_ids
from retentive.types import Message, openai_message

__all__ = ["check", "read", "write"]

FORMAT = "openai"
_CALLS = CallRules(re.compile(r".{1,40}"), unique_ids=False)
_COMPATIBLE_CALLS = CallRules(re.compile(r".+"))
"""Providers that copy the API issue ids longer than OpenAI's 40 characters, and take them back."""
_MISTRAL_CALLS = CallRules(re.compile(r"[a-zA-Z0-9]{9}"), renames_own=True)
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mp3": "mp3", "audio/mpeg": "mp3"}
_FOREIGN_PARTS = ("tool_use", "tool_result", "image", "document", "input_text", "output_text", "input_image")


def read(messages: Any) -> list[Message]:
    """Reads messages or whole completions, as dicts or the SDK's objects. Of several choices it takes the first."""
    found: list[Message] = []
    names: dict[str | None, str] = {}
    for item in listed(messages):
        with reading("Chat Completions", item):
            message = read_one(item)
        names.update((call.id, call.name) for call in message.tool_calls)
        name = message.name or (names.get(message.tool_call_id) if message.role == "tool" else None)
        native = message.native or {FORMAT: message.to_openai()}
        found.append(replace(message, name=name, native=native, inline=message.role == "system"))
    return found


def read_one(item: Json) -> Message:
    """Reads one message or completion, and keeps its payload only if its fields do not say it all."""
    if "choices" not in item:
        return Message.from_openai(item)
    reply = {"content": None, **item["choices"][0]["message"]}
    return with_usage([Message.from_openai(reply)], item.get("usage"), "prompt_tokens")[0]


def write(messages: Iterable[Message], *, mistral: bool = False) -> list[Json]:
    """Returns the `messages` of a request.

    With `mistral`, call ids are nine letters and digits, and the assistant speaks between a result and the user.
    """
    given = only_messages(messages)
    request = Request(given, [_payload(message) for message in given], _MISTRAL_CALLS if mistral else _CALLS)
    written: list[Json] = []
    for each in request.messages:
        wire = _build(each.message, request) if each.payload is None else _own(each, mistral)
        if mistral and wire["role"] == "assistant" and not (wire.get("content") or wire.get("tool_calls")):
            continue
        if mistral and written and written[-1]["role"] == "tool" and wire["role"] not in ("tool", "assistant"):
            written.append({"role": "assistant", "content": "OK."})
        written.append(wire)
    request.warn("Chat Completions")
    return written


def check(messages: Any, *, mistral: bool = False) -> list[str]:
    """Returns the reasons for which OpenAI, or with `mistral` Mistral, would refuse these messages."""
    rules = _MISTRAL_CALLS if mistral else _COMPATIBLE_CALLS
    return problems(messages, lambda one: _message_problems(one, rules), lambda all: _order_problems(all, mistral))


def _payload(message: Message) -> Any:
    """Returns a message's chat payload, or None if it has none or a provider would refuse it, as for a missing id."""
    payload = (message.native or {}).get(FORMAT)
    if payload is None or (payload["role"] == "tool" and not payload.get("tool_call_id")):
        return None
    if payload.get("tool_calls"):
        is_whole = all(call.get("id") and call.get("type", "function") in call for call in payload["tool_calls"])
        functions = [call["function"] for call in payload["tool_calls"] if "function" in call]
        return payload if is_whole and all(isinstance(f.get("arguments"), str) for f in functions) else None
    is_empty = payload.get("content") is None and not (message.text or message.tool_calls or message.media)
    return None if is_empty or (message.tool_calls and "function_call" not in payload) else payload


def _own(each: Outgoing, renamed: bool) -> Json:
    wire = openai_message.with_acceptable_name(each.payload)
    if renamed:
        for written, call in zip(wire.get("tool_calls") or (), each.message.tool_calls, strict=False):
            written["id"] = call.id
        if "tool_call_id" in wire:
            wire["tool_call_id"] = each.message.tool_call_id
    return wire


def _build(message: Message, request: Request) -> Json:
    name = None if message.role == "tool" and message.native else message.name
    wire = openai_message.write(message.role, message.text, name, message.tool_calls, message.tool_call_id)
    if files := request.carried(message, _file_part if message.role == "user" else None, has_names=True):
        wire["content"] = ([{"type": "text", "text": message.text}] if message.text else []) + files
    return openai_message.with_acceptable_name(wire)


def _file_part(file: Attachment) -> Json | None:
    if file.is_common_image:
        return {"type": "image_url", "image_url": {"url": file.address}}
    if file.data and file.media_type == PDF:
        return {"type": "file", "file": {"filename": file.file_name, "file_data": file.address}}
    if file.data and file.media_type in _AUDIO_FORMATS:
        return {"type": "input_audio", "input_audio": {"data": file.data, "format": _AUDIO_FORMATS[file.media_type]}}
    return None


def _message_problems(message: Json, rules: CallRules) -> Iterator[str]:
    role, content = message["role"], message.get("content")
    if role not in _ROLES:
        yield f"there is no role {role!r}"
    if message.get("name") is not None and not openai_message.NAME.fullmatch(message["name"]):
        yield f"the name {message['name']!r} does not match {openai_message.NAME.pattern}"
    if content is None and not any(map(message.get, ("tool_calls", "function_call", "refusal", "audio"))):
        yield "it needs content"
    if message.get("tool_calls") == [] and not content:
        yield "tool_calls must not be empty"
    if role == "tool" and not isinstance(message["tool_call_id"], str):
        yield "a result needs the id of its call"
    for part in () if isinstance(content, str | None) else content:
        if part["type"] in _FOREIGN_PARTS or (role != "user" and part["type"] in ("image_url", "input_audio", "file")):
            yield f"a {part['type']} part cannot have the role {role!r}"
    for call in message.get("tool_calls") or ():
        tool = call[call.get("type", "function")]
        yield from call_problems(call["id"], tool["name"], rules)
        if not isinstance(tool.get("arguments", tool.get("input")), str):
            yield "a call's arguments must be a string"


def _order_problems(messages: list[Json], mistral: bool) -> Iterator[str]:
    pairs: list[tuple[list[str], list[str]]] = []
    previous = None
    for message in messages:
        if message["role"] != "tool":
            pairs.append(([call["id"] for call in message.get("tool_calls") or ()], []))
            yield from repeated_ids(pairs[-1][0])
        elif previous == "tool":
            pairs[-1][1].append(message["tool_call_id"])
        else:
            pairs.append(([], [message["tool_call_id"]]))
        if mistral and previous == "tool" and message["role"] not in ("tool", "assistant"):
            yield "Only the assistant may speak after a result."
        previous = message["role"]
    yield from pairing_problems(pairs)
