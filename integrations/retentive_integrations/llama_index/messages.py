"""LlamaIndex's messages to Retentive's, and back."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from llama_index.core.base.llms.types import CachePoint, ChatMessage, TextBlock, ThinkingBlock, ToolCallBlock

from retentive import Message, ToolCall
from retentive.adapters import (
    HIDDEN_REASONING,
    jsonable,
    packed,
    unpacked,
    with_call_ids,
    with_inline_system,
    without_advice,
)

FORMAT = "llama_index"
_REACT_STEP = re.compile(r"^Action: (.+)\nAction Input: (.*)\nObservation: ((?:.|\n(?!Thought: ))*)", re.MULTILINE)


def from_llama(messages: Iterable[ChatMessage]) -> list[Message]:
    """Converts LlamaIndex's messages to Retentive's."""
    return with_inline_system(without_advice(_from_llama(message)) for message in messages)


def to_llama(messages: Iterable[Message]) -> list[ChatMessage]:
    """Converts Retentive's messages to LlamaIndex's."""
    return [_to_llama(message) for message in with_call_ids(list(messages), FORMAT)]


def react_calls(text: str) -> list[ToolCall]:
    """Parses the tool calls out of a ReAct agent's last message, the only place where it reports them."""
    calls = []
    for name, written, result in _REACT_STEP.findall(text):
        arguments = {"input": written}
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            arguments = dict(ast.literal_eval(written))
        calls.append(ToolCall(name, jsonable(arguments), result=own_output(result)))
    return calls


def own_output(text: str) -> str:
    """Returns a tool's output without the advice that `cap_outputs` may have added."""
    return without_advice(Message("tool", text)).text


def _from_llama(message: ChatMessage) -> Message:
    blocks, extra = message.blocks, packed(message.additional_kwargs)
    calls = [
        ToolCall.parse(block.tool_name, block.tool_kwargs, block.tool_call_id)
        for block in blocks
        if isinstance(block, ToolCallBlock)
    ]
    if not calls and extra.get("tool_calls"):
        calls = list(Message.from_openai({"role": "assistant", "tool_calls": extra["tool_calls"]}).tool_calls)
    role = {"chatbot": "assistant"}.get(message.role.value, message.role.value)
    dumped = packed([block.model_dump(exclude_none=True) for block in blocks])
    thoughts = [block.content or HIDDEN_REASONING for block in blocks if isinstance(block, ThinkingBlock)]
    return Message(
        role,
        message.content or "",
        tool_calls=calls,
        tool_call_id=extra.get("tool_call_id") if role in ("tool", "function") else None,
        reasoning="\n".join(thoughts) or str(extra.get("reasoning_content") or ""),
        media=sum(not isinstance(block, TextBlock | ThinkingBlock | ToolCallBlock | CachePoint) for block in blocks),
        native={FORMAT: {"role": message.role.value, "blocks": dumped, "additional_kwargs": extra}},
    )


def _to_llama(message: Message) -> ChatMessage:
    if message.native and FORMAT in message.native:
        return ChatMessage.model_validate(unpacked(message.native[FORMAT]))
    blocks: list[Any] = [TextBlock(text=message.text)] if message.text or not message.tool_calls else []
    blocks += (
        ToolCallBlock(tool_call_id=call.id, tool_name=call.name, tool_kwargs=call.args) for call in message.tool_calls
    )
    extra = {"tool_call_id": message.tool_call_id} if message.role == "tool" else {}
    return ChatMessage(role=message.role, blocks=blocks, additional_kwargs=extra)
