"""The command that runs the server."""

import os
import secrets
from typing import Annotated

from typer import Option

from retentive.cli.app import app
from retentive.command_line import Embedder, Store, Timezone, note
from retentive.errors import InvalidInputError, needs_extra


@app.command("serve")
def serve(
    store: Store = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 8420,
    workers: Annotated[int, Option(min=1, max=256, help="How many processes. Each loads the embedder.")] = 1,
    open_viewer: Annotated[bool, Option("--open", help="Open the viewer in a browser, signed in.")] = False,
    allowed_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name that clients use for the server. May be repeated.")
    ] = None,
    allowed_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A site whose pages may call the server. May be repeated.")
    ] = None,
    embedder: Embedder = None,
    timezone: Timezone = "UTC",
    cache_mb: Annotated[int, Option(min=1, help="The memory that each worker may use for cached data.")] = 512,
) -> None:
    """Serve the HTTP API, MCP, mem0's API and the viewer."""
    with needs_extra("server"):
        from retentive.server import launch
        from retentive.server.settings import TOKEN_VARIABLE, ServerSettings, key_file, operator_key

    origins = tuple(origin.rstrip("/").lower() for origin in allowed_origin or ())
    if wrong := [
        origin for origin in origins if not origin.startswith(("http://", "https://")) or origin.count("/") > 2
    ]:
        raise InvalidInputError(f"--allowed-origin {wrong[0]} is not an origin. Write it as https://app.example.com.")
    settings = ServerSettings(
        operator_key=operator_key(host),
        store=store,
        embedder=embedder,
        timezone=timezone,
        cache_mb=cache_mb,
        host=host,
        allowed_hosts=tuple(allowed_host or ()),
        allowed_origins=origins,
        sign_in_ticket=secrets.token_urlsafe(32) if open_viewer else None,
    )

    def announce(url: str, location: str) -> None:
        kept = f"${TOKEN_VARIABLE}" if os.environ.get(TOKEN_VARIABLE, "").strip() else key_file()
        note(f"Serving {location} at {url}\nThe operator's key is in {kept}")

    launch.serve(settings, port, workers, announce)
