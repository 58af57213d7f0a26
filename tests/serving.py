"""Servers for tests: the app in this process, and the `retentive serve` command in another."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from tempfile import TemporaryFile

import httpx
from starlette.testclient import TestClient

from retentive.server.app import create_app
from retentive.server.settings import ServerSettings

OPERATOR = "the-operators-key"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def client_of(memory, **settings):
    """Returns the operator's client of one worker."""
    app = create_app(memory, ServerSettings(operator_key=OPERATOR, **settings))
    return TestClient(app, "http://localhost", headers=bearer(OPERATOR))


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def key_for(client, **grant):
    return bearer(ok(client.post("/api/v1/keys", json=grant))["secret"])


@contextmanager
def served(store, *flags, command=(sys.executable, "-m", "retentive"), env=None):
    """Runs the command on a free port, and yields the operator's client, which has the `process` and its `log()`."""
    environment = os.environ | {"RETENTIVE_TOKEN": OPERATOR} | (env or {})
    with TemporaryFile() as output:
        arguments = [*command, "serve", "--store", store, "--port", 0, *flags]
        process = subprocess.Popen(list(map(str, arguments)), stderr=output, env=environment)

        def log():
            return os.pread(output.fileno(), 1 << 24, 0).decode()

        try:
            while not (url := re.search(r" at (http://\S+)\n", log())):
                assert process.poll() is None, log()
                time.sleep(0.02)
            with httpx.Client(base_url=url[1], headers=bearer(OPERATOR), timeout=200, trust_env=False) as client:
                client.process, client.log, client.url = process, log, url[1]
                ok(client.get("/api/v1/live"))
                yield client
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(100)
