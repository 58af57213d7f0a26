"""Serves a scripted model over HTTP, on loopback."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Self

from retentive.testing import anthropic_api, gemini_api, openai_api, responses_api
from retentive.testing.messages import Json, text_in
from retentive.testing.script import Refusal, Script, follow_orders

_LONGEST_HOLD_SECONDS = 2
"""Some frameworks read a stream to its end even when it is closed, and would otherwise wait for ever."""


class ScriptedProvider:
    """Answers OpenAI's, Anthropic's and Google's clients from a script, and refuses what those APIs refuse.

    Attributes:
        url: The base URL to give a client.
        script: Makes the reply to a request's messages.
        requests: The messages of each valid request, in OpenAI's form.
        bodies: The same requests as they were sent.
        refused: The reason for each refusal.
    """

    def __init__(self, script: Script = follow_orders) -> None:
        self.script = script
        self.requests: list[list[Json]] = []
        self.bodies: list[Json] = []
        self.refused: list[str] = []
        self._ids = count()
        self._streams_may_end = threading.Event()
        self._streams_may_end.set()
        provider = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                status, kind, parts = provider._respond(self.path, self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.end_headers()
                with suppress(ConnectionError):  # the client has abandoned its stream
                    if len(parts) > 1:
                        self.wfile.write("".join(parts[:-1]).encode())
                        provider._streams_may_end.wait(_LONGEST_HOLD_SECONDS)
                    self.wfile.write(parts[-1].encode())

            def log_message(self, *arguments: object, **keywords: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the server."""
        self._server.shutdown()
        self._server.server_close()

    def seen(self, request: int = -1) -> str:
        """Returns the text of a request, by default the last."""
        return "\n".join(map(text_in, self.requests[request]))

    @contextmanager
    def _holding_streams_open(self) -> Iterator[None]:
        """Holds back each stream's last event, as a model does that is still writing."""
        self._streams_may_end.clear()
        try:
            yield
        finally:
            self._streams_may_end.set()

    def _respond(self, path: str, data: bytes) -> tuple[int, str, list[str]]:
        body, api = json.loads(data), anthropic_api if "/messages" in path else openai_api
        api = gemini_api if "contents" in body else api
        api = responses_api if path.endswith("/responses") else api
        try:
            messages = api.read_request(body)
            self.requests.append(messages)
            self.bodies.append(body)
            reply = self.script(messages)
        except Refusal as refusal:
            self.refused.append(str(refusal))
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": str(refusal)}}
            return 400, "application/json", [json.dumps(error)]
        calls = [] if isinstance(reply, str) else [(f"call_{next(self._ids)}", *call) for call in reply]
        whole, events = api.write_reply(body, "" if calls else reply, calls)
        if body.get("stream") or ":streamGenerateContent" in path:
            return 200, "text/event-stream", [f"{event}\n\n" for event in events]
        return 200, "application/json", [json.dumps(whole)]
