"""Checks requests and writes replies for OpenAI's Responses API."""

import hashlib
import json

from retentive.formats import openai_responses
from retentive.testing.messages import Json
from retentive.testing.script import Call, Refusal


def read_request(body: Json) -> list[Json]:
    """Returns the request's items as chat messages, or refuses those that OpenAI documents as invalid."""
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    is_whole = not (body.get("conversation") or body.get("previous_response_id"))
    if is_whole and (problems := openai_responses.check(items)):
        raise Refusal(" ".join(problems))
    messages: list[Json] = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    for item in items:
        if item.get("type") == "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            call = {"id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}}
            messages[-1].setdefault("tool_calls", []).append(call)
        elif item.get("type") == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item.get("call_id"), "content": item["output"]})
        elif "role" in item:
            messages.append({"role": item["role"], "content": item["content"]})
    return messages


def write_reply(body: Json, text: str, calls: list[Call]) -> tuple[Json, list[str]]:
    """Returns the reply both whole and as server-sent events. It opens with reasoning if the request asks for that."""
    digest = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()[:16]
    output: list[Json] = []
    if "reasoning.encrypted_content" in (body.get("include") or ()):
        output.append({"type": "reasoning", "id": f"rs_{digest}", "summary": [], "encrypted_content": digest * 5})
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message = {"type": "message", "id": f"msg_{digest}", "role": "assistant", "status": "completed"}
        output.append({**message, "content": content})
    output += [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": json.dumps(arguments)}
        for id, name, arguments in calls
    ]
    frame = {"id": f"resp_{digest}", "object": "response", "created_at": 1, "model": body["model"]}
    whole = {**frame, "status": "completed", "output": output}
    events: list[Json] = [
        {"type": "response.created", "response": {**frame, "status": "in_progress", "output": []}},
        *({"type": "response.output_item.done", "output_index": at, "item": item} for at, item in enumerate(output)),
        {"type": "response.completed", "response": whole},
    ]
    return whole, [f"data: {json.dumps({**event, 'sequence_number': at})}" for at, event in enumerate(events)]
