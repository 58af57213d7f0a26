"""The hooks' server: that of `retentive serve` with one more route, for as long as the hooks use it."""

import json
import logging
import os
import socket
import threading
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Protocol

import uvicorn
from fastapi import FastAPI, Response

from retentive import Memory
from retentive.adapters import CodingSession, in_thread
from retentive.server.access import WholeStore
from retentive.server.app import create_app
from retentive.server.settings import ServerSettings
from retentive_integrations.coding_agents import hook
from retentive_integrations.coding_agents.account import LAST_EVENTS, SESSIONS, Account
from retentive_integrations.coding_agents.agents import agent_named
from retentive_integrations.coding_agents.capturing import Capturer
from retentive_integrations.coding_agents.events import Event, Responder

_KEPT_SECONDS = 30 * 24 * 3600
_POLL_SECONDS = 1


class Announce(Protocol):
    def __call__(self, *, ready: bool) -> None: ...


def serve(folder: Path, listener: socket.socket, key: str, announce: Announce) -> None:
    """Serves until no hook has called for a while, or the folder is gone."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    account = Account.load(folder)
    if not account.installed:  # a session that began before the hooks were removed still runs them
        return
    os.environ.update(account.environment)
    _forget_old_sessions(folder)
    memory = account.open()
    hooks = _Hooks(memory, account, folder, announce)
    app = create_app(memory, ServerSettings(operator_key=key), extensions=[hooks.mount])
    server = uvicorn.Server(uvicorn.Config(app, ws="none", log_level="warning", timeout_graceful_shutdown=2))

    def end_when_idle() -> None:
        while time.monotonic() - hooks.last_called < account.idle_seconds and (folder / hook.SERVER_FILE).exists():
            time.sleep(_POLL_SECONDS)
        server.should_exit = True

    threading.Thread(target=end_when_idle, daemon=True).start()
    server.run([listener])


class _Hooks:
    def __init__(self, memory: Memory, account: Account, folder: Path, announce: Announce) -> None:
        self._memory, self._folder, self._announce = memory, folder, announce
        self._capturer = Capturer(memory, account, folder)
        self._responder = Responder(memory, account, folder, self._capturer)
        self.last_called = time.monotonic()

    @asynccontextmanager
    async def _running(self) -> AsyncIterator[None]:
        await in_thread(self._warm_up)
        self._announce(ready=True)
        self.last_called = time.monotonic()
        self._capturer.start()  # only now, or a turn that ended during its first pass would go unheard
        try:
            yield
        finally:
            await in_thread(self._capturer.stop)

    def mount(self, app: FastAPI) -> AbstractAsyncContextManager[None]:
        app.post(hook.ROUTE, include_in_schema=False)(self.answer)
        return self._running()

    def answer(self, event: Event, agent: str, deadline: float, store: WholeStore) -> Response:
        """Returns what the hook is to print. Codex discards all of it if there is any other key."""
        self.last_called = time.monotonic()
        if event.hook_event_name == hook.PROBE:
            return Response(self._memory.stats().health)
        (self._folder / LAST_EVENTS / agent_named(agent).name).touch()
        if not (text := self._responder.context_for(event, deadline)):
            return Response()
        output = {"hookSpecificOutput": {"hookEventName": event.hook_event_name, "additionalContext": text}}
        return Response(json.dumps(output), media_type="application/json")

    def _warm_up(self) -> None:
        """Loads the models and the user's index, which would take the first prompt longer than it may wait."""
        session = CodingSession(self._memory, str(self._folder), "warming up")
        session.brief()
        session.for_prompt("How are the tests run here?")


def _forget_old_sessions(folder: Path) -> None:
    for file in (file for name in (SESSIONS, hook.FOLDERS, hook.STARTS) for file in (folder / name).iterdir()):
        if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
            file.unlink(missing_ok=True)
