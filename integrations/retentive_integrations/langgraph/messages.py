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
from retentive.adapters import jsonable, originals, packed, read_blocks, unpacked, with_call_ids, with_inline_system

FORMAT = "langchain"
_ROLES = {
    **dict.fromkeys(("human", "user"), "user"),
    **dict.fromkeys(("ai", "assistant", "model"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
"""A role of the application's own is neither a request nor an answer, so it is kept as a system message is."""


def from_langchain(messages: Iterable[BaseMessage]) -> list[Message]:
    """Converts LangChain's messages to Retentive's."""
    return with_inline_system(_from_langchain(message_chunk_to_message(message)) for message in messages)


def to_langchain(messages: Iterable[Message], held: Iterable[tuple[Message, AnyMessage]] = ()) -> list[AnyMessage]:
    """Converts Retentive's messages to LangChain's. Those that are unchanged from a `held` one are that very object."""
    window = with_call_ids(list(messages), FORMAT)
    return [own or _to_langchain(message) for message, own in zip(window, originals(window, held), strict=True)]


def is_prompt(message: Message) -> bool:
    """Tells whether a message is the application's opening prompt, which a window leaves out."""
    return message.role == "system" and not message.inline


def _from_langchain(message: BaseMessage) -> Message:
    # An artifact is for the application, not the model, and may be any object.
    data = packed({name: value for name, value in vars(message).items() if value and name not in ("artifact", "id")})
    content = read_blocks(data.setdefault("content", message.content))
    reasoning = content.reasoning
    fields: dict[str, Any] = {}
    if isinstance(message, AIMessage):
        calls = [ToolCall(call["name"], jsonable(call["args"]), id=call["id"]) for call in message.tool_calls]
        calls += [
            ToolCall.parse(call["name"] or "unnamed", call["args"], call["id"]) for call in message.invalid_tool_calls
        ]
        input_tokens = message.usage_metadata["input_tokens"] if message.usage_metadata else None
        fields = {"tool_calls": calls, "server_calls": content.server_calls, "input_tokens": input_tokens}
        reasoning += str(message.additional_kwargs.get("reasoning_content") or "")
    elif isinstance(message, ToolMessage):
        fields = {"tool_call_id": message.tool_call_id, "status": message.status}
    return Message(
        _ROLES.get(message.role if isinstance(message, ChatMessage) else message.type, "system"),
        content.text,
        message.name,
        id=message.id,
        reasoning=reasoning,
        media=content.media,
        native={FORMAT: data},
        **fields,
    )


def _to_langchain(message: Message) -> AnyMessage:
    if message.native and FORMAT in message.native:
        data = {"id": message.id, **unpacked(message.native[FORMAT])}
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
