"""A scripted model behind OpenAI's and Anthropic's HTTP APIs, on loopback. It refuses what they say they refuse."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from retentive.testing.messages import is_paired


class Refusal(Exception):
    pass


def text_in(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


def follow_orders(messages):
    """For a request that ends "call NAME JSON", calls that tool first. "fail" is a server's error."""
    *earlier, last = (message for message in messages if message["role"] != "system")
    done = "".join(text_in(message).partition("already done:")[2] for message in earlier)
    order = text_in(last).splitlines()[-1] if last["role"] == "user" else ""
    if order == "fail":
        raise Refusal("The model is down.")
    calls = [each.split(" ", 1) for each in order.split("call ")[1:]]
    return [(name, json.loads(given)) for name, given in calls if given.strip() not in done] or "Noted, thank you."


class Provider:
    """`requests` holds the messages of each request, in OpenAI's form."""

    def __init__(self):
        self.script, self.requests, self.bodies, self.refused = follow_orders, [], [], []
        self._ids = count()
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status, kind, reply = provider.respond(self.path, self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.end_headers()
                self.wfile.write(reply.encode())

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def seen(self, request=-1):
        return "\n".join(map(text_in, self.requests[request]))

    def respond(self, path, data):
        body, anthropic = json.loads(data), "/messages" in path
        try:
            messages = from_anthropic(body) if anthropic else checked_openai(body["messages"])
            self.requests.append(messages)
            self.bodies.append(body)
            reply = self.script(messages)
        except Refusal as refusal:
            self.refused.append(str(refusal))
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": str(refusal)}}
            return 400, "application/json", json.dumps(error)
        calls = [] if isinstance(reply, str) else [(f"call_{next(self._ids)}", *call) for call in reply]
        whole, events = (anthropic_reply if anthropic else openai_reply)(body, "" if calls else reply, calls)
        if body.get("stream"):
            return 200, "text/event-stream", "".join(f"{event}\n\n" for event in events)
        return 200, "application/json", json.dumps(whole)


def checked_openai(messages):
    if not is_paired(messages):
        raise Refusal("Each tool call needs a result directly after it, and each result a call.")
    for message in messages:
        if message.get("content") is None and not message.get("tool_calls"):
            raise Refusal(f"A message needs content: {message}")
        if message.get("tool_calls") == [] or any(
            not isinstance(call["function"]["arguments"], str) for call in message.get("tool_calls") or ()
        ):
            raise Refusal(f"tool_calls must not be empty, and arguments must be strings: {message}")
    return messages


def openai_reply(body, text, calls):
    calls = [
        {"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for index, (id, name, arguments) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": text or None, **({"tool_calls": calls} if calls else {})}
    frame, reason = (
        {"id": f"r{signature(body)}", "created": 1, "model": body["model"]},
        "tool_calls" if calls else "stop",
    )
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    choice = {"index": 0, "message": message, "finish_reason": reason}
    deltas = [{"role": "assistant", "tool_calls": [call]} for call in calls]
    deltas += [{"role": "assistant", "content": piece} for piece in (text[:3], text[3:]) if piece]
    choices = [{"index": 0, "delta": delta} for delta in deltas] + [{"index": 0, "delta": {}, "finish_reason": reason}]
    events = [f"data: {json.dumps({**frame, 'object': 'chat.completion.chunk', 'choices': [c]})}" for c in choices]
    return {**frame, "object": "chat.completion", "choices": [choice], "usage": usage}, [*events, "data: [DONE]"]


def blocks_of(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def signature(body, before=None):
    """Binds a thinking block to the system prompt, the tools and every earlier message."""
    said = [(message["role"], block) for message in body["messages"][:before] for block in blocks_of(message)]
    prefix = json.dumps([body.get("system"), body.get("tools"), said], sort_keys=True)
    return hashlib.sha256(prefix.encode()).hexdigest()[:16]


def from_anthropic(body):
    messages = []
    for index, message in enumerate(body["messages"]):
        blocks = blocks_of(message)
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            raise Refusal("Content and text blocks must not be empty.")
        for block in (block for block in blocks if block["type"] == "thinking"):
            if (block["signature"], block["thinking"]) != (signature(body, index), "Let me think."):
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
    if messages[0]["role"] != "user":
        raise Refusal("The first message must be the user's.")
    return checked_openai(messages)


def anthropic_reply(body, text, calls):
    blocks = [{"type": "thinking", "thinking": "Let me think.", "signature": signature(body)}]
    blocks += [{"type": "tool_use", "id": id, "name": name, "input": arguments} for id, name, arguments in calls]
    blocks += [{"type": "text", "text": text}] if text else []
    ending = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": 1, "output_tokens": 1}
    frame = {"id": f"msg_{signature(body)}", "type": "message", "role": "assistant", "model": body["model"]}
    events = [{"type": "message_start", "message": {**frame, "content": [], "usage": usage}}]
    for index, block in enumerate(blocks):
        events += [{"type": "content_block_start", "index": index, "content_block": block}]
        events += [{"type": "content_block_stop", "index": index}]
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    streamed = [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events]
    return {**frame, "content": blocks, "usage": usage, **ending}, streamed
