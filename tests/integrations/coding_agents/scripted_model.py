"""A model for the real coding agents, which runs some shell commands and then says that it is done.

`ScriptedProvider` would refuse them: it signs its reasoning for an exact prefix, and they move their cache marks.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

ANSWER = "It is done."
USAGE = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}


def as_anthropic(command):
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": "claude", "content": []}
    if command:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": ANSWER}
    yield "message_start", {"message": message | {"usage": USAGE}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": "tool_use" if command else "end_turn"}, "usage": USAGE}
    yield "message_stop", {}


def as_responses(command):
    call = {"type": "function_call", "call_id": uuid4().hex, "name": "exec_command"}
    answer = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": ANSWER}]}
    yield (
        "response.output_item.done",
        {"item": call | {"arguments": json.dumps({"cmd": command})} if command else answer},
    )
    yield "response.completed", {"response": {"id": uuid4().hex, "usage": USAGE}}


@contextmanager
def scripted_model(commands):
    """Yields the model's URL, and a list that gains the body of each request."""
    remaining, bodies = iter(commands), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            write = {"messages": as_anthropic, "responses": as_responses}.get(
                self.path.partition("?")[0].split("/")[-1]
            )
            if write is None:
                self.send_error(404)
                return
            bodies.append(body)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for kind, fields in write(next(remaining, None)):
                self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", bodies
        finally:
            server.shutdown()
