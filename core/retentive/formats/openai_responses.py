"""The `input` and `output` items of OpenAI's Responses API."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from retentive.formats.attachments import DOCUMENT_TYPES, Attachment
from retentive.formats.outgoing import CallRules, Outgoing, Request, only_messages
from retentive.formats.payloads import Json, listed, payload_for, reading, with_usage
from retentive.formats.request_checks import call_problems, problems, repeated_ids
from retentive.types import Message, ToolCall
from retentive.types.content import Content, read_blocks, readable
from retentive.types.pairing import exchanges

__all__ = ["check", "read", "write"]

FORMAT = "openai_responses"
_CALLS = CallRules(re.compile(r".{1,64}"), name=re.compile(r"[a-zA-Z0-9_-]{1,128}"))
_FROM_THE_USER = ("mcp_approval_response", "compaction_trigger")
_MAY_LACK_A_CALL = ("function_call_output", "tool_search_output")
_NOT_ARGUMENTS = ("type", "id", "call_id", "status", "execution")


def read(messages: Any) -> list[Message]:
    """Reads items or whole responses, as dicts or the SDK's objects.

    The reasoning, text and calls of one reply become one message, and each tool's output another.
    """
    found: list[Message] = []
    names: dict[str | None, str] = {}
    loose: list[Json] = []
    for item in listed(messages):
        with reading("the Responses API", item):
            if is_response(item):
                found += _read_items(loose, names)
                found += with_usage(_read_items(item["output"], names), item.get("usage"), "input_tokens")
                loose = []
            else:
                loose.append(item)
    return found + _read_items(loose, names)


def write(messages: Iterable[Message]) -> list[Json]:
    """Returns the `input` of a request."""
    given = only_messages(messages)
    request = Request(given, _payloads(given), _CALLS)
    items: list[Json] = []
    for each in request.messages:
        items += _build(each.message, request) if each.payload is None else _own(each)
    if not request.untouched:
        stranded = set(_stranded_reasoning(items))
        request.leave_out("reasoning", len(stranded))
        items = [item for index, item in enumerate(items) if index not in stranded]
    request.warn("the Responses API")
    return items


def check(messages: Any) -> list[str]:
    """Returns the reasons for which OpenAI would refuse these items as a whole conversation."""
    return problems(messages, _item_problems, _order_problems)


def is_response(item: Json) -> bool:
    """Tells a whole response from an item."""
    return isinstance(item.get("output"), list) and "type" not in item


def _kind(item: Json) -> str:
    return str(item.get("type") or ("item_reference" if item.keys() <= {"id", "type"} else "message"))


def _is_call(item: Json) -> bool:
    return _kind(item).endswith("_call") and bool(item.get("call_id")) and item.get("execution") != "server"


def _is_output(item: Json) -> bool:
    return _kind(item).endswith(("_call_output", "tool_search_output")) and item.get("execution") != "server"


def _answered_id(output: Json) -> str | None:
    """Returns the id of an output's call. A function's output and a tool search's may stand without one."""
    if _kind(output) == "local_shell_call_output":
        return str(output.get("call_id") or output["id"])
    call_id = output.get("call_id") if _kind(output) in _MAY_LACK_A_CALL else output["call_id"]
    return None if call_id is None else str(call_id)


def _role(item: Json) -> str:
    if _is_output(item):
        return "tool"
    if _kind(item) == "message":
        return str(item["role"])
    return str(item.get("role") or ("user" if _kind(item) in _FROM_THE_USER else "assistant"))


def _read_items(items: list[Json], names: dict[str | None, str]) -> list[Message]:
    groups: list[tuple[list[Json], Content]] = []
    for item in items:
        with reading("the Responses API", item):
            last = groups[-1][0][-1] if groups else None
            same_reply = last and _role(last) == _role(item) == "assistant"
            if not same_reply or (last and _kind(last) == _kind(item) == "message"):
                groups.append(([], Content()))
            groups[-1][0].append(item)
            _add(groups[-1][1], item)
    messages = []
    for group, content in groups:
        role, fields = _role(group[0]), content.fields()
        names.update((call.id, call.name) for call in content.tool_calls)
        if _is_output(group[0]):
            call_id, status = _answered_id(group[0]), "error" if group[0].get("status") == "failed" else None
            fields |= {"tool_call_id": call_id, "name": names.get(call_id, group[0].get("name")), "status": status}
        messages.append(Message(role, inline=role in ("system", "developer"), native={FORMAT: group}, **fields))
    return messages


def _add(content: Content, item: Json) -> None:
    kind = _kind(item)
    if _is_output(item):
        _answered_id(item)
    if kind in ("message", "function_call_output", "custom_tool_call_output"):
        said = read_blocks(item["content" if kind == "message" else "output"])
        content.texts += said.texts
        content.media += said.media
    elif kind == "computer_call_output":
        content.media += 1
    elif _is_output(item):
        content.texts.append(readable(item.get("output", item.get("tools"))))
    elif kind in ("function_call", "custom_tool_call"):
        arguments = item["arguments"] if kind == "function_call" else {"input": item["input"]}
        content.tool_calls.append(ToolCall.parse(item["name"], arguments, item["call_id"]))
    elif _is_call(item) or (item.get("execution") == "server" and kind.endswith("_call")):
        arguments = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS}
        calls = content.tool_calls if _is_call(item) else content.server_calls
        calls.append(ToolCall(kind.removesuffix("_call"), arguments, id=item.get("call_id")))
    elif item.get("execution") == "server":
        name = kind.removesuffix("_output").removesuffix("_call")
        content.add_server_result(item.get("call_id"), name, item.get("output", item.get("tools")))
    else:
        content.add({**item, "type": kind})


def _payloads(messages: list[Message]) -> list[Any]:
    """Returns each message's items, or None for one that must be built from its fields.

    A built-in tool's call needs an output of its own type. If either has lost its payload, both become functions.
    """
    payloads = list(map(payload_for(FORMAT), messages))
    for start, end, results in exchanges(messages) if None in payloads else ():
        items = [item for payload in payloads[start:end] for item in payload or ()]
        kinds = {_kind(item) for item in items if _is_call(item) or _is_output(item)}
        is_whole = None not in payloads[start:end] and (None not in results or end == len(messages) == start + 1)
        if kinds - {"function_call", "function_call_output"} and not is_whole:
            payloads[start:end] = [None] * (end - start)
    return payloads


def _own(each: Outgoing) -> list[Json]:
    """Returns a message's own items. If its reasoning was dropped, so are their ids, which OpenAI ties to it."""
    items: list[Json] = each.payload
    if each.message.reasoning and not any(_kind(item) == "reasoning" for item in items):
        for item in items:
            if _kind(item) in ("message", "function_call", "custom_tool_call"):
                item.pop("id", None)
    return items


def _build(message: Message, request: Request) -> list[Json]:
    files = request.carried(message, _file_part if message.role in ("user", "tool") else None)
    text = [{"type": "input_text", "text": message.text}] if message.text else []
    content = text + files if files else message.text
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": content}]
    role = "developer" if message.to_openai()["role"] == "developer" else message.role
    said = [{"role": role, "content": content}] if content or not message.tool_calls else []
    return said + [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        for call in message.tool_calls
    ]


def _file_part(file: Attachment) -> Json | None:
    if file.is_common_image:
        return {"type": "input_image", "image_url": file.address, "detail": "auto"}
    if file.media_type not in DOCUMENT_TYPES.values():
        return None
    source = {"file_url": file.url} if file.url else {"filename": file.file_name, "file_data": file.address}
    return {"type": "input_file", **source}


def _stranded_reasoning(items: list[Json]) -> Iterator[int]:
    """Yields the index of each reasoning item that the rest of its reply does not follow."""
    followed = False
    for index in reversed(range(len(items))):
        if _kind(items[index]) != "reasoning":
            followed = _role(items[index]) == "assistant"
        elif not followed:
            yield index


def _item_problems(item: Json) -> Iterator[str]:
    kind, role = _kind(item), _role(item)
    if kind == "message":
        if role not in ("user", "assistant", "system", "developer"):
            yield f"there is no role {role!r}"
        yield from (f"there is no field {key!r}" for key in item.keys() & {"name", "tool_calls", "tool_call_id"})
        for part in () if isinstance(item["content"], str) else item["content"]:
            if not part["type"].startswith(("output_", "refusal") if role == "assistant" else "input_"):
                yield f"a {part['type']} part cannot have the role {role!r}"
    elif kind == "function_call":
        yield from call_problems(item["call_id"], item["name"], _CALLS)
        if not isinstance(item["arguments"], str):
            yield "a call's arguments must be a string"
    elif kind == "reasoning" and not (item["id"] and isinstance(item["summary"], list)):
        yield "reasoning needs an id and a summary"
    elif _is_output(item) and _answered_id(item) == "":
        yield "an output needs the id of its call"
    elif kind == "function_call_output" and not isinstance(item["output"], str | list):
        yield "an output is a string or a list of parts"


def _order_problems(items: list[Json]) -> Iterator[str]:
    waiting: Counter[tuple[str, str | None]] = Counter()
    for item in items:
        tool = _kind(item).removesuffix("_output").removesuffix("_call")
        if _is_call(item):
            waiting[tool, item["call_id"]] += 1
        elif _is_output(item) and waiting[tool, _answered_id(item)]:
            waiting[tool, _answered_id(item)] -= 1
        elif _is_output(item) and _answered_id(item) is not None:
            yield f"The output for {_answered_id(item)!r} has no {tool} call before it."
    yield from (f"The {tool} call {call!r} has no output." for tool, call in +waiting)
    yield from repeated_ids(item["id"] for item in items if item.get("id") and not _is_output(item))
    yield from (f"Message {index}: reasoning needs the item that followed it." for index in _stranded_reasoning(items))
