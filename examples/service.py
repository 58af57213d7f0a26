"""A web service whose customers each have their own users, on one PostgreSQL database.

    RETENTIVE_STORE=postgresql://localhost/app gunicorn --chdir examples --workers 4 'service:create_app()'

It is plain WSGI. It answers with what was recalled, where yours would call a model.
"""

import json
import os
from collections.abc import Callable, Iterable
from typing import Any

from retentive import InvalidInputError, Memory

Environ = dict[str, Any]


def signed_in(environ: Environ) -> tuple[str, str]:
    """Returns the tenant and the user. These headers must come from your own proxy, never from the client."""
    return environ.get("HTTP_X_TENANT", ""), environ.get("HTTP_X_USER", "")


def answer(store: Memory, environ: Environ) -> dict[str, object]:
    tenant, user = signed_in(environ)
    memory = store.bind(tenant=tenant, user=user)
    if environ["REQUEST_METHOD"] == "DELETE":
        memory.erase()
        return {"erased": user}
    body = json.loads(environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0)))
    with memory.before_run(body["text"], thread=body["thread"], max_tokens=8000) as run:
        run.record({"role": "assistant", "content": "Noted."})  # your model's reply to run.window()
    return {"recalled": [item.text for item in run.context.items]}


def create_app(store: Memory | None = None) -> Callable[[Environ, Callable[..., object]], Iterable[bytes]]:
    store = store or Memory(os.environ["RETENTIVE_STORE"], require_user=True)  # once in each process

    def app(environ: Environ, start_response: Callable[..., object]) -> Iterable[bytes]:
        try:
            status, result = "200 OK", answer(store, environ)
        except (InvalidInputError, json.JSONDecodeError, KeyError) as error:
            status, result = "400 Bad Request", {"error": str(error)}
        start_response(status, [("Content-Type", "application/json")])
        return [json.dumps(result).encode()]

    return app
