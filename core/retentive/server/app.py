"""Putting the server together."""

import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from importlib.metadata import entry_points
from typing import Any

from fastapi import APIRouter, FastAPI
from starlette.middleware.cors import CORSMiddleware

from retentive import Memory
from retentive.adapters import in_thread, load_embedder
from retentive.server import mem0
from retentive.server.errors import RESPONSES, explain_errors
from retentive.server.gate import Gate
from retentive.server.guards import LOOPBACK, HostCheck
from retentive.server.routes import directory, keys, memories, recall, threads, tools, traces, transfer, turns
from retentive.server.settings import ServerSettings
from retentive.server.viewer import BrowserHeaders, add_viewer, is_viewer_file

Extension = Callable[[FastAPI], AbstractAsyncContextManager[object]]
"""Adds routes to the app, and returns what must be running while they are served. The gate guards them too."""

EXTENSIONS = "retentive.server"
"""The group of entry points by which the core finds what it may not import, such as MCP."""
LIVE_PATH, DESCRIPTION_PATH = "/api/v1/live", "/openapi.json"
_WARMING_SECONDS = 5


def create_app(memory: Memory, settings: ServerSettings, extensions: Sequence[Extension] | None = None) -> FastAPI:
    """Builds the app for an open store, which it closes when it stops. By default it has every installed extension."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        warming = threading.Thread(target=load_embedder, args=[memory], daemon=True)
        warming.start()
        async with AsyncExitStack() as running:
            running.push_async_callback(in_thread, memory.close)
            running.push_async_callback(
                in_thread, warming.join, _WARMING_SECONDS
            )  # an exit must not cut native code off
            for service in services:
                await running.enter_async_context(service)
            yield

    app = _DescribedApp(
        title="Retentive",
        summary="Memory for AI agents.",
        version=directory.VERSION,
        openapi_url=DESCRIPTION_PATH,
        docs_url=None,  # both pages load their scripts from another host
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.settings, app.state.runs = settings, turns.OpenRuns()
    app.get(LIVE_PATH, tags=["store"], openapi_extra={"security": []})(is_live)
    app.include_router(_native_routes(), prefix="/api/v1", responses=RESPONSES)
    app.include_router(mem0.router, responses=RESPONSES)
    if extensions is None:
        extensions = [point.load() for point in entry_points(group=EXTENSIONS)]
    services = [extension(app) for extension in extensions]
    add_viewer(app)
    explain_errors(app)
    _guard(app, memory, settings)
    return app


async def is_live() -> dict[str, str]:
    """Answers while the process is up. It needs no key, and does not read the store."""
    return {"status": "ok"}


def _native_routes() -> APIRouter:
    router = APIRouter()
    for part in (turns, recall, memories, threads, traces, tools, transfer, directory, keys):
        router.include_router(part.router)
    return router


def _guard(app: FastAPI, memory: Memory, settings: ServerSettings) -> None:
    """Adds the middleware, of which the last is the first that a request meets."""

    def is_open(path: str) -> bool:
        return path in (LIVE_PATH, DESCRIPTION_PATH) or is_viewer_file(path)

    app.add_middleware(Gate, memory=memory, settings=settings, is_open=is_open)
    if origins := settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=origins, allow_methods="*", allow_headers="*", expose_headers=["Retry-After"]
        )
    app.add_middleware(
        HostCheck,
        own_hosts=(*LOOPBACK, settings.host),
        trusted_hosts=settings.allowed_hosts,
        origins=origins,
        exempt=[LIVE_PATH],  # an orchestrator probes by whatever address the machine has
    )
    app.add_middleware(BrowserHeaders)


class _DescribedApp(FastAPI):
    """An app whose description says that every route needs a key. FastAPI cannot see that, as the gate checks it."""

    def openapi(self) -> dict[str, Any]:
        description = super().openapi()
        description["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"key": []}]
        return description
