"""Checks requests and writes replies for Anthropic's Messages API, with thinking on."""

import hashlib
import json

from retentive.formats import anthropic
from retentive.testing.messages import Json
from retentive.testing.script import Call, Refusal


def _blocks_of(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _signature(body: Json, before: int | None = None) -> str:
    """Binds a thinking block to the system prompt, the tools and every earlier message."""
    said = [(message["role"], block) for message in body["messages"][:before] for block in _blocks_of(message)]
    prefix = json.dumps([body.get("system"), body.get("tools"), said], sort_keys=True)
    return hashlib.sha256(prefix.encode()).hexdigest()[:16]


def read_request(body: Json) -> list[Json]:
    """Returns the request's messages in OpenAI's form. Refuses invalid ones, and thinking that it did not sign."""
    if problems := anthropic.check(body["messages"]):
        raise Refusal(" ".join(problems))
    messages: list[Json] = []
    for index, message in enumerate(body["messages"]):
        blocks = _blocks_of(message)
        for block in (block for block in blocks if block["type"] == "thinking"):
            if (block["signature"], block["thinking"]) != (_signature(body, index), "Let me think."):
                raise Refusal(f"The thinking block of message {index}, or what precedes it, was changed.")
        calls = [
            {"id": block["id"], "function": {"name": block["name"], "arguments": json.dumps(block["input"])}}
            for block in blocks
            if block["type"] == "tool_use"
        ]
        if calls and index == len(body["messages"]) - 2 and blocks[0]["type"] != "thinking":
            raise Refusal("With thinking on, the last tool call must come with its thinking block.")
        for block in blocks:
            if block["type"] == "tool_result":
                messages.append({"role": "tool", "tool_call_id": block["tool_use_id"], "content": block["content"]})
            elif block["type"] == "text":
                messages.append({"role": message["role"], "content": block["text"]})
        messages += [{"role": "assistant", "content": None, "tool_calls": calls}] if calls else []
    return messages


def write_reply(body: Json, text: str, calls: list[Call]) -> tuple[Json, list[str]]:
    """Returns the reply both whole and as server-sent events."""
    blocks: list[Json] = [{"type": "thinking", "thinking": "Let me think.", "signature": _signature(body)}]
    blocks += [{"type": "tool_use", "id": id, "name": name, "input": arguments} for id, name, arguments in calls]
    blocks += [{"type": "text", "text": text}] if text else []
    ending = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": 1, "output_tokens": 1}
    frame = {"id": f"msg_{_signature(body)}", "type": "message", "role": "assistant", "model": body["model"]}
    events: list[Json] = [{"type": "message_start", "message": {**frame, "content": [], "usage": usage}}]
    for index, block in enumerate(blocks):
        events += [{"type": "content_block_start", "index": index, "content_block": block}]
        events += [{"type": "content_block_stop", "index": index}]
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    streamed = [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events]
    return {**frame, "content": blocks, "usage": usage, **ending}, streamed
