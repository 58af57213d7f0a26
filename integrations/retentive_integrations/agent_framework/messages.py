"""Agent Framework's messages to Retentive's, and back. Each function result is a message of its own."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from agent_framework import Content
from agent_framework import Message as AgentMessage

from retentive import Message, ToolCall
from retentive.adapters import (
    HIDDEN_REASONING,
    as_text,
    originals,
    packed,
    payload_text,
    unpacked,
    with_call_ids,
    with_inline_system,
)

FORMAT = "agent_framework"
AUTHOR = "author_name"
"""The metadata key for the agent that gave an answer."""
_SERVER_TOOLS = ("code_interpreter", "mcp_server", "search", "shell")
_SERVER_CALLS = {f"{tool}_tool_call" for tool in _SERVER_TOOLS}
_SERVER_RESULTS = {f"{tool}_tool_result" for tool in _SERVER_TOOLS}
_APPROVALS = ("function_approval_request", "function_approval_response")
_READABLE = {"text", "text_reasoning", "function_call", "error", *_APPROVALS, *_SERVER_CALLS, *_SERVER_RESULTS}
"""Every other type of content is opaque."""

Held = list[tuple[Message, AgentMessage]]
"""Messages, each with the framework's own form of it."""


def from_agent(messages: Iterable[AgentMessage]) -> list[Message]:
    """Converts Agent Framework's messages to Retentive's."""
    return [converted for converted, _ in paired(messages)]


def paired(messages: Iterable[AgentMessage]) -> Held:
    """Converts Agent Framework's messages, and keeps beside each conversion what it was made from."""
    pairs = [pair for message in messages for pair in _from_agent(message)]
    return list(zip(with_inline_system(each for each, _ in pairs), (own for _, own in pairs), strict=True))


def to_agent(messages: Iterable[Message], held: Iterable[tuple[Message, AgentMessage]] = ()) -> list[AgentMessage]:
    """Converts Retentive's messages to Agent Framework's. Those unchanged from a `held` one are that very object."""
    window = with_call_ids(list(messages), FORMAT)
    converted: list[AgentMessage] = []
    for message, own in zip(window, originals(window, held), strict=True):
        made = own or _to_agent(message)
        if converted and made.role == converted[-1].role == "tool":  # the framework keeps a round's results together
            converted[-1] = _holding(converted[-1], [*converted[-1].contents, *made.contents])
        else:
            converted.append(made)
    return converted


def _from_agent(message: AgentMessage) -> Iterator[tuple[Message, AgentMessage]]:
    contents = filter(_is_for_the_model, message.contents)
    for are_results, group in groupby(contents, lambda content: content.type == "function_result"):
        some = list(group)
        if are_results:
            yield from ((_result(content), _holding(message, [content])) for content in some)
        else:
            yield _spoken(message, some), _holding(message, some)


def _is_for_the_model(content: Content) -> bool:
    if content.type in _APPROVALS:  # the framework settles them itself, except for a tool that the provider hosts
        return bool(content.function_call and content.function_call.additional_properties.get("server_label"))
    return content.type != "usage"


def _holding(message: AgentMessage, contents: list[Content]) -> AgentMessage:
    if len(contents) == len(message.contents):
        return message
    part = copy.copy(message)
    part.contents = contents
    return part


def _spoken(message: AgentMessage, contents: list[Content]) -> Message:
    # A role of the application's own is neither a request nor an answer, so it is kept as a system message is.
    role = message.role if message.role in ("user", "assistant", "tool") else "system"
    return Message(
        role,
        "\n".join(each.text or "" for each in contents if each.type == "text"),
        # The framework names every answer after its agent, but only once the run has ended.
        message.author_name if role == "user" else None,
        metadata=({AUTHOR: message.author_name} if message.author_name and role != "user" else {})
        | ({"role": message.role} if message.role != role else {}),
        tool_calls=[
            ToolCall.parse(each.name or "unnamed", each.arguments, each.call_id)
            for each in contents
            if each.type == "function_call" and not each.informational_only
        ],
        server_calls=_server_calls(contents),
        reasoning="\n".join(each.text or HIDDEN_REASONING for each in contents if each.type == "text_reasoning"),
        media=sum(each.type not in _READABLE for each in contents),
        native=_native(contents),
    )


def _server_calls(contents: Sequence[Content]) -> list[ToolCall]:
    calls: dict[str | None, ToolCall] = {}
    for content in contents:
        name = content.tool_name or content.name or content.type.rpartition("_tool_")[0]
        if content.type in _SERVER_CALLS or (content.type == "function_call" and content.informational_only):
            given = payload_text(_fields(content, "inputs", "commands"))
            arguments = content.arguments or ({"input": given} if given else {})
            calls[content.call_id] = ToolCall.parse(name, arguments, content.call_id)
        elif content.type in _SERVER_RESULTS:  # its call may have been in an earlier message
            call = calls.get(content.call_id) or ToolCall(name, id=content.call_id)
            result = payload_text(_fields(content, "result", "items", "output", "outputs"))
            status = "error" if content.status == "failed" else "success"
            calls[content.call_id] = replace(call, result=result, status=status)
    return list(calls.values())


def _fields(content: Content, *names: str) -> list[Any]:
    return list(map(content.to_dict().get, names))


def _result(content: Content) -> Message:
    return Message(
        "tool",
        as_text(content.result),
        tool_call_id=content.call_id,
        status="error" if content.exception else "success",
        media=sum(each.type not in _READABLE for each in content.items or ()),
        native=_native([content]),
    )


def _native(contents: Sequence[Content]) -> dict[str, Any]:
    return {FORMAT: packed([_renamed(each.to_dict(), "protected_data", "signature") for each in contents])}


def _renamed(content: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    """Renames a key. A window knows signed reasoning by its `signature`, which this framework calls otherwise."""
    return {new if key == old else key: value for key, value in content.items()}


def _to_agent(message: Message) -> AgentMessage:
    if message.native and FORMAT in message.native:
        stored = unpacked(message.native[FORMAT])
        contents = [Content.from_dict(_renamed(each, "signature", "protected_data")) for each in stored]
    elif message.role == "tool":
        contents = [Content.from_function_result(message.tool_call_id or "", result=message.text)]
    else:
        contents = [Content.from_text(message.text)] if message.text or not message.tool_calls else []
        contents += (
            Content.from_function_call(call.id or "", call.name, arguments=call.arguments)
            for call in message.tool_calls
        )
    role = message.metadata.get("role", "system") if message.role == "system" else message.role
    return AgentMessage(role, contents, author_name=message.name if role == "user" else message.metadata.get(AUTHOR))
