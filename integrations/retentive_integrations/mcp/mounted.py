"""MCP at `/mcp` of `retentive serve`, for whichever user a request's key and URL name."""

from contextlib import AbstractAsyncContextManager
from typing import Any

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from retentive import Memory, Tool
from retentive.adapters import served_tools
from retentive_integrations.mcp.server import build_server_for


def mount(app: Starlette) -> AbstractAsyncContextManager[object]:
    """Adds the route, and returns what must be running to serve it. It keeps no session, so any worker will do."""

    def tools_for(context: Any) -> list[Tool]:
        return served_tools(context.request.state.memory)

    manager = StreamableHTTPSessionManager(build_server_for(tools_for), json_response=True, stateless=True)
    app.routes.append(Route("/mcp", _Endpoint(manager), methods=["POST"]))
    return manager.run()


class _Endpoint:
    """Binds the memory first, so that a user whom the key does not reach is refused as on any other route."""

    def __init__(self, manager: StreamableHTTPSessionManager) -> None:
        self._manager = manager

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        request.state.memory = _memory_of(request)
        await self._manager.handle_request(scope, receive, send)


def _memory_of(request: Request) -> Memory:
    named = request.query_params
    memory: Memory = request.state.caller.memory(named.get("user"), named.get("tenant"))
    is_isolated = named.get("isolate_projects", "").lower() in ("true", "1")
    return memory.bind(agent=named.get("agent"), project=named.get("project"), isolate_projects=is_isolated)
