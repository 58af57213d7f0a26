"""The `contents` of Google's Gemini API, in camelCase or snake_case."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from retentive.formats.attachments import PDF, Attachment
from retentive.formats.native import PLACEHOLDER_SIGNATURE as PLACEHOLDER_SIGNATURE
from retentive.formats.outgoing import CallRules, Outgoing, Request, failed, only_messages
from retentive.formats.payloads import Json, listed, payload_for, reading, with_usage
from retentive.formats.request_checks import pairing_problems, problems
from retentive.formats.turns import Turns, either_is_foreign
from retentive.types import Message, ToolCall
from retentive.types.content import Content
from retentive.types.plain import as_text

__all__ = ["check", "read", "write"]

FORMAT = "gemini"
_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")
_CALLS = CallRules(re.compile(r".+"), unique_ids=False, name=_NAME, results_in_order=True)
_MADE_UP_ID = re.compile(r".+#\d+")
"""A call without an id is known by its name and its place among the calls of that name."""
_DATA_FIELDS = {"text", "inlineData", "fileData", "functionCall", "functionResponse", "executableCode"}


def _share_a_turn(one: Outgoing, other: Outgoing) -> bool:
    """Tells whether two neighbouring messages go in one turn.

    The results of one step need a turn to themselves, and a call must not follow another turn of the model's.
    """
    if one.message.role in ("tool", "assistant"):
        return one.message.role == other.message.role
    return either_is_foreign(one, other)


_TURNS = Turns(FORMAT, "parts", lambda text: {"text": text}, _share_a_turn)


def read(messages: Any) -> list[Message]:
    """Reads contents or whole responses, as dicts or the SDK's objects. Each tool result becomes its own message."""
    found: list[Message] = []
    pairing = _Pairing()
    for item in listed(messages):
        with reading("Gemini", item):
            fields = _camel(item)
            if fields.keys() & {"candidates", "promptFeedback"}:
                # A blocked prompt has no candidate, and a blocked answer no content.
                turn = {"role": "model", **((fields.get("candidates") or [{}])[0].get("content") or {})}
                reply = _read_turn(turn, pairing) if turn.get("parts") else [Message("assistant")]
                found += with_usage(reply, _camel(fields.get("usageMetadata") or {}), "promptTokenCount")
            else:
                has_only_a_role = item.keys() == {"role"}
                found += _read_turn(item if has_only_a_role else {"parts": item["parts"], **item}, pairing)
    return found


def write(messages: Iterable[Message]) -> list[Json]:
    """Returns the `contents` of a request. System text is sent as the user's."""
    given = only_messages(messages)
    request = Request(given, list(map(payload_for(FORMAT), given)), _CALLS)
    turns = _TURNS.join(request, lambda message: _build(message, request))
    request.warn("Gemini")
    return turns


def check(messages: Any, *, signatures: bool = False) -> list[str]:
    """Returns the reasons for which Gemini would refuse these contents.

    With `signatures`, the first call of each step since the user last spoke must be signed, as Gemini 3 demands.
    """
    return problems(messages, _content_problems, lambda contents: _order_problems(contents, signatures))


def _camel(fields: Json) -> Json:
    """Returns the fields that are set, under their names in camelCase."""
    return {re.sub(r"_(.)", lambda m: m[1].upper(), key): value for key, value in fields.items() if value is not None}


class _Pairing:
    """Gives ids to calls and results that have none. Those read apart get the same ids as those read together."""

    def __init__(self) -> None:
        self.start([])

    def start(self, calls: list[ToolCall]) -> None:
        self._waiting, self._answered = list(calls), Counter[str]()

    def answer(self, name: str, given_id: str | None) -> str | None:
        self._answered[name] += 1
        named = [call for call in self._waiting if call.name == name]
        call = next((call for call in self._waiting if call.id == given_id), named[0] if named else None)
        if call is None:
            return given_id or f"{name}#{self._answered[name]}"
        self._waiting.remove(call)
        return call.id


def _read_turn(turn: Json, pairing: _Pairing) -> list[Message]:
    results, rest = {}, Content()
    for index, given in enumerate(_TURNS.blocks(turn)):
        part: Json = {"text": given} if isinstance(given, str) else _camel(given)
        if result := part.get("functionResponse"):
            results[index] = _read_result(result, pairing)
        else:
            _add(rest, part)
    if not results:
        pairing.start(rest.tool_calls)
    return _TURNS.split(turn, results, rest)


def _add(content: Content, part: Json) -> None:
    if part.get("thoughtSignature", PLACEHOLDER_SIGNATURE) != PLACEHOLDER_SIGNATURE:
        content.thoughts.append("")
    if "text" in part:
        (content.thoughts if part.get("thought") else content.texts).append(part["text"])
    elif call := part.get("functionCall"):
        if name := call.get("name"):  # without one, it is a later piece of a streamed call
            place = 1 + sum(earlier.name == name for earlier in content.tool_calls)
            content.tool_calls.append(ToolCall.parse(name, call.get("args"), call.get("id") or f"{name}#{place}"))
    elif code := part.get("executableCode"):
        content.server_calls.append(ToolCall("code_execution", {"code": code.get("code")}, id=code.get("id")))
    elif run := part.get("codeExecutionResult"):
        went_wrong = run.get("outcome", "OUTCOME_OK") != "OUTCOME_OK"
        content.add_server_result(run.get("id"), "code_execution", run.get("output"), went_wrong)
    elif tool := _camel(part.get("toolCall") or part.get("toolResponse") or {}):
        name = tool.get("toolName") or tool.get("toolType", "tool").lower()
        if "toolCall" in part:
            content.server_calls.append(ToolCall.parse(name, tool.get("args"), tool.get("id")))
        else:
            content.add_server_result(tool.get("id"), name, tool.get("response"))
    elif part.keys() - {"thought", "thoughtSignature"}:
        content.media += 1


def _read_result(result: Json, pairing: _Pairing) -> Message:
    response = result.get("response") or {}
    only = next(iter(response.values())) if len(response) == 1 else None
    is_wrapped = isinstance(only, str) and response.keys() <= {"output", "result", "error", "return_value", "content"}
    return Message(
        "tool",
        as_text(only if is_wrapped else response or None),
        result.get("name"),
        tool_call_id=pairing.answer(result.get("name") or "tool", result.get("id")),
        status="error" if response.get("error") else None,
        media=len(result.get("parts") or ()),
    )


def _build(message: Message, request: Request) -> Json:
    if message.role == "tool":
        files = request.carried(message, _result_part)
        response = {"error" if failed(message) else "output": message.text}
        result = {**_id_field(message.tool_call_id), "name": message.name, "response": response}
        return {"role": "user", "parts": [{"functionResponse": result | ({"parts": files} if files else {})}]}
    parts: list[Json] = [{"text": message.text}] if message.text.strip() else []
    parts += request.carried(message, _file_part)
    for index, call in enumerate(message.tool_calls):
        signature = {} if index else {"thoughtSignature": PLACEHOLDER_SIGNATURE}
        parts.append({"functionCall": {**_id_field(call.id), "name": call.name, "args": call.args}, **signature})
    return {"role": "model" if message.role == "assistant" else "user", "parts": parts}


def _id_field(call_id: str | None) -> Json:
    return {"id": call_id} if call_id and not _MADE_UP_ID.fullmatch(call_id) else {}


def _file_part(file: Attachment) -> Json | None:
    is_taken = file.media_type == PDF or file.media_type.startswith(("image/", "audio/", "video/", "text/"))
    if not is_taken or file.media_type in ("image/*", "image/gif"):
        return None
    if file.url:
        return {"fileData": {"mimeType": file.media_type, "fileUri": file.url}}
    return {"inlineData": {"mimeType": file.media_type, "data": file.data}}


def _result_part(file: Attachment) -> Json | None:
    is_taken = file.data and (file.is_common_image or file.media_type in (PDF, "text/plain"))
    return _file_part(file) if is_taken else None


def _content_problems(content: Json) -> Iterator[str]:
    role = content.get("role") or "user"
    if role not in ("user", "model"):
        yield f"there is no role {role!r}"
    yield from (f"there is no field {key!r}" for key in content.keys() - {"role", "parts"})
    if not content["parts"]:
        yield "it has no parts"
    for part in map(_camel, content["parts"]):
        if not part or "type" in part or len(part.keys() & _DATA_FIELDS) > 1:
            yield f"a part holds one kind of data, not {list(part)}"
        if role == "user" and part == {"text": ""}:
            yield "a text part is empty"
        if "inlineData" in part and not _camel(part["inlineData"]).keys() >= {"mimeType", "data"}:
            yield "inline data needs a MIME type and data"
        for kind, side, field in (("functionCall", "model", "args"), ("functionResponse", "user", "response")):
            if kind in part and role != side:
                yield f"a {kind} cannot have the role {role!r}"
            if kind in part and not _NAME.fullmatch(part[kind]["name"]):
                yield f"the tool name {part[kind]['name']!r} does not match {_NAME.pattern}"
            if kind in part and not isinstance(part[kind].get(field) or {}, dict):
                yield f"{field} must be an object"


def _order_problems(contents: list[Json], signatures: bool) -> Iterator[str]:
    pairs: list[tuple[list[str], list[str]]] = []
    unsigned = False
    for content in contents:
        parts = list(map(_camel, content["parts"]))
        calls = [part for part in parts if "functionCall" in part]
        results = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
        if calls and (not pairs or contents[len(pairs) - 1].get("role") == "model"):
            yield "A turn with calls must come directly after the user's turn, or after results."
        pairs.append(([call["functionCall"]["name"] for call in calls], results))
        if content.get("role") != "model" and not results:
            unsigned = False
        elif calls and not calls[0].get("thoughtSignature"):
            unsigned = True
    yield from pairing_problems(pairs)
    if signatures and unsigned:
        yield "The first call of each step in the current turn needs a thought signature."
