"""Agent Framework's messages to Retentive's, and back. Each function result is a message of its own."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from agent_framework import Content
from agent_framework import Message as AgentMessage

from retentive import Message, ToolCall
from retentive.adapters import HIDDEN_REASONING, as_text, jsonable

FORMAT = "agent_framework"
_MEDIA = ("data", "uri", "hosted_file")
_NOT_FOR_THE_MODEL = ("function_approval_request", "function_approval_response", "usage")


def from_agent(messages: Iterable[AgentMessage]) -> list[Message]:
    """Converts Agent Framework's messages to Retentive's."""
    return [converted for message in messages for converted in _from_agent(message)]


def to_agent(messages: Iterable[Message]) -> list[AgentMessage]:
    """Converts Retentive's messages to Agent Framework's."""
    return [_to_agent(message) for message in messages]


def _from_agent(message: AgentMessage) -> Iterator[Message]:
    contents = (content for content in message.contents if content.type not in _NOT_FOR_THE_MODEL)
    for are_results, group in groupby(contents, lambda content: content.type == "function_result"):
        some = list(group)
        yield from map(_result, some) if are_results else [_spoken(message, some)]


def _spoken(message: AgentMessage, contents: list[Content]) -> Message:
    return Message(
        message.role,
        "\n".join(each.text or "" for each in contents if each.type == "text"),
        # The framework names every answer after its agent, but only once the run has ended.
        message.author_name if message.role == "user" else None,
        tool_calls=[
            ToolCall.parse(each.name or "unnamed", each.arguments, each.call_id)
            for each in contents
            if each.type == "function_call" and not each.informational_only
        ],
        reasoning="\n".join(each.text or HIDDEN_REASONING for each in contents if each.type == "text_reasoning"),
        media=sum(each.type in _MEDIA for each in contents),
        native=_native(contents),
    )


def _result(content: Content) -> Message:
    return Message(
        "tool",
        as_text(content.result),
        tool_call_id=content.call_id,
        status="error" if content.exception else "success",
        media=sum(each.type in _MEDIA for each in content.items or ()),
        native=_native([content]),
    )


def _native(contents: Sequence[Content]) -> dict[str, Any]:
    return {FORMAT: jsonable([content.to_dict() for content in contents])}


def _to_agent(message: Message) -> AgentMessage:
    if message.native and FORMAT in message.native:
        contents = [Content.from_dict(content) for content in message.native[FORMAT]]
    elif message.role == "tool":
        contents = [Content.from_function_result(message.tool_call_id or "", result=message.text)]
    else:
        contents = [Content.from_text(message.text)] if message.text or not message.tool_calls else []
        contents += (
            Content.from_function_call(call.id or "", call.name, arguments=call.arguments)
            for call in message.tool_calls
        )
    return AgentMessage(message.role, contents, author_name=message.name if message.role == "user" else None)
