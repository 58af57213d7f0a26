"""Running the server: its socket, its workers, and the browser."""

import os
import socket
import threading
import webbrowser
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from retentive import InvalidInputError, Memory
from retentive.server.app import create_app
from retentive.server.settings import ServerSettings

_SETTINGS_VARIABLE = "RETENTIVE_WORKER_SETTINGS"
_MOST_CONNECTIONS = 2000
_KEEP_ALIVE_SECONDS = 75
"""Longer than a proxy's usual 60, so that it is not the server that closes a connection as a request is sent on it."""
_STOPPING_SECONDS = _SILENT_WORKER_SECONDS = 30


def serve(settings: ServerSettings, port: int, workers: int, announce: Callable[[str, str], object]) -> None:
    """Serves until a signal stops it. `announce` is given the URL and the store once both are known to be good."""
    with _listening(settings.host, port) as listener:
        memory = _opened(settings)  # here, so that a fault is reported once and a migration is made once
        if workers > 1:
            memory.close()
            os.environ[_SETTINGS_VARIABLE] = settings.model_dump_json()
        config = uvicorn.Config(
            f"{__name__}:{worker_app.__name__}" if workers > 1 else create_app(memory, settings),
            factory=workers > 1,
            workers=workers,
            ws="none",
            log_level="warning",
            server_header=False,
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_STOPPING_SECONDS,
            timeout_worker_healthcheck=_SILENT_WORKER_SECONDS,
        )
        url = _url_of(listener)
        announce(url, memory.path)
        if settings.sign_in_ticket:  # in a thread, since a browser in the terminal returns only when it is closed
            threading.Thread(
                target=webbrowser.open, args=[f"{url}/#ticket={settings.sign_in_ticket}"], daemon=True
            ).start()
        if workers > 1:
            Multiprocess(config, [listener]).run()
        else:
            uvicorn.Server(config).run([listener])


def worker_app() -> FastAPI:
    """Builds the app in a worker's process, from the settings that its parent left in the environment."""
    settings = ServerSettings.model_validate_json(os.environ[_SETTINGS_VARIABLE])
    return create_app(_opened(settings), settings)


def _opened(settings: ServerSettings) -> Memory:
    return Memory(
        settings.store,
        embedder=False if settings.embedder == "none" else settings.embedder,
        timezone=settings.timezone,
        cache_mb=settings.cache_mb,
    )


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_MOST_CONNECTIONS)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such address"
        raise InvalidInputError(
            f"Could not listen on {host}:{port}: {cause}. Give another --host or --port."
        ) from error
    # Connections inherit it. Otherwise a response's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port}"
