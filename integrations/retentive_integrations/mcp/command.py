"""The `retentive-mcp` command. Settings are flags, because MCP clients do not pass their environment on."""

import os
import threading
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from retentive import InvalidInputError
from retentive.command_line import (
    IsolateProjects,
    Project,
    Store,
    Tenant,
    Timezone,
    User,
    is_loopback,
    run_command,
)

TOKEN_VARIABLE = "RETENTIVE_MCP_TOKEN"

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def serve(
    store: Store = None,
    user: User = None,
    tenant: Tenant = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="The current agent, for that scope.")] = None,
    project: Project = None,
    isolate_projects: IsolateProjects = False,
    embedder: Annotated[str | None, Option(metavar="MODEL", help="A sentence-transformers model, or none.")] = None,
    preset: Annotated[str, Option(help="default, single or memgpt.")] = "default",
    read_only: Annotated[bool, Option("--read-only", help="Leave out every tool that writes.")] = False,
    http: Annotated[bool, Option("--http", help="Serve HTTP at /mcp rather than stdio.")] = False,
    host: Annotated[str, Option(help=f"Beyond loopback it needs ${TOKEN_VARIABLE} and --allowed-host.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="For --http.")] = 8000,
    allowed_host: Annotated[list[str] | None, Option(help="A name that clients use for it. May be repeated.")] = None,
    timezone: Timezone = "UTC",
    in_repository: Annotated[
        bool, Option("--in-repository", help="Keep to the project of the current folder, as a coding agent's hooks do.")
    ] = False,
) -> None:
    """Serve one user's memory to an MCP client."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if not is_loopback(host) and not (token and allowed_host):
        raise InvalidInputError(
            f"Other machines could reach {host}. Set ${TOKEN_VARIABLE} to a long random bearer token, "
            "and give --allowed-host for each name that clients will use."
        )
    import asyncio  # these wait until now, so that help is instant

    from retentive import Memory
    from retentive.adapters import load_embedder, project_of, served_tools
    from retentive_integrations.mcp.server import build_server, serve_http, serve_stdio

    if in_repository:
        project, isolate_projects = project or project_of(str(Path.cwd())), True
    model: str | Literal[False] | None = False if embedder == "none" else embedder
    with Memory(
        store,
        user=user,
        tenant=tenant,
        agent=agent,
        project=project,
        isolate_projects=isolate_projects,
        embedder=model,
        timezone=timezone,
    ) as memory:
        server = build_server(served_tools(memory, preset, read_only=read_only))
        warming = threading.Thread(target=load_embedder, args=[memory], daemon=True)
        warming.start()  # the handshake does not wait for the model
        if http:
            serve_http(server, host, port, allowed_host or (), token)
        else:
            asyncio.run(serve_stdio(server))
        warming.join(5)  # native code must not be cut off by the interpreter's exit


def main() -> None:
    """Runs the `retentive-mcp` command."""
    run_command(app, "retentive-mcp")
