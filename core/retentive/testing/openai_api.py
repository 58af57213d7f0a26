"""Checks requests and writes replies for OpenAI's Chat Completions API."""

import hashlib
import json

from retentive.formats import openai_chat
from retentive.testing.messages import Json
from retentive.testing.script import Call, Refusal


def read_request(body: Json) -> list[Json]:
    """Returns the request's messages, or refuses those that OpenAI documents as invalid."""
    messages: list[Json] = body["messages"]
    if problems := openai_chat.check(messages):
        raise Refusal(" ".join(problems))
    return messages


def write_reply(body: Json, text: str, calls: list[Call]) -> tuple[Json, list[str]]:
    """Returns the reply both whole and as server-sent events."""
    tool_calls = [
        {"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for index, (id, name, arguments) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": text or None, **({"tool_calls": tool_calls} if calls else {})}
    digest = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()[:16]
    frame = {"id": f"r{digest}", "created": 1, "model": body["model"]}
    reason = "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    choice = {"index": 0, "message": message, "finish_reason": reason}
    deltas: list[Json] = [{"role": "assistant", "tool_calls": [call]} for call in tool_calls]
    deltas += [{"role": "assistant", "content": piece} for piece in (text[:3], text[3:]) if piece]
    choices = [{"index": 0, "delta": delta} for delta in deltas] + [{"index": 0, "delta": {}, "finish_reason": reason}]
    events = [f"data: {json.dumps({**frame, 'object': 'chat.completion.chunk', 'choices': [c]})}" for c in choices]
    return {**frame, "object": "chat.completion", "choices": [choice], "usage": usage}, [*events, "data: [DONE]"]
