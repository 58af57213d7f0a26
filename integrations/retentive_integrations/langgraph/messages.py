"""LangChain's messages to Retentive's, and back."""

from collections.abc import Iterable
from typing import Any, cast

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    message_chunk_to_message,
    messages_from_dict,
)

from retentive import Message, ToolCall
from retentive.adapters import jsonable, read_content

FORMAT = "langchain"
_ROLES = {"human": "user", "ai": "assistant", "tool": "tool", "function": "tool", "system": "system"}


def from_langchain(messages: Iterable[BaseMessage]) -> list[Message]:
    """Converts LangChain's messages to Retentive's."""
    return [_from_langchain(message_chunk_to_message(message)) for message in messages]


def to_langchain(messages: Iterable[Message]) -> list[AnyMessage]:
    """Converts Retentive's messages to LangChain's."""
    return [_to_langchain(message) for message in messages]


def _from_langchain(message: BaseMessage) -> Message:
    text, reasoning, media = read_content(message.content)
    fields: dict[str, Any] = {}
    if isinstance(message, AIMessage):
        calls = [ToolCall(call["name"], jsonable(call["args"]), id=call["id"]) for call in message.tool_calls]
        calls += [
            ToolCall.parse(call["name"] or "unnamed", call["args"], call["id"]) for call in message.invalid_tool_calls
        ]
        fields = {"tool_calls": calls}
        reasoning += str(message.additional_kwargs.get("reasoning_content") or "")
    elif isinstance(message, ToolMessage):
        fields = {"tool_call_id": message.tool_call_id, "status": message.status}
    # An artifact is for the application, not the model, and may be any object.
    data = jsonable({name: value for name, value in vars(message).items() if value and name != "artifact"})
    return Message(
        message.role if isinstance(message, ChatMessage) else _ROLES[message.type],
        text,
        message.name,
        id=message.id,
        reasoning=reasoning,
        media=media,
        native={FORMAT: {"content": message.content and data["content"], **data}},
        **fields,
    )


def _to_langchain(message: Message) -> AnyMessage:
    if message.native and FORMAT in message.native:
        data = message.native[FORMAT]
        return cast(AnyMessage, messages_from_dict([{"type": data["type"], "data": data}])[0])
    content = (message.to_openai().get("content") if message.media else None) or message.text
    common: dict[str, Any] = {"content": content, "id": message.id, "name": message.name}
    if message.role == "assistant":
        calls = [{"name": call.name, "args": call.args, "id": call.id} for call in message.tool_calls]
        return AIMessage(tool_calls=calls, **common)
    if message.role == "tool":
        status = "error" if message.status in ("error", "denied") else "success"
        return ToolMessage(tool_call_id=message.tool_call_id or "", status=status, **common)
    return SystemMessage(**common) if message.role == "system" else HumanMessage(**common)
