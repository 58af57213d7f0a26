"""How a server is set up, and where the operator's key comes from."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs
from pydantic import BaseModel

from retentive import InvalidInputError
from retentive.command_line import is_loopback

TOKEN_VARIABLE = "RETENTIVE_TOKEN"
SHORTEST_PUBLIC_TOKEN = 24


class ServerSettings(BaseModel, frozen=True):
    """All that a worker needs to serve a store."""

    operator_key: str
    store: str | None = None
    embedder: str | None = None
    """A sentence-transformers model, or "none" for keywords alone."""
    timezone: str = "UTC"
    cache_mb: int = 512
    host: str = "127.0.0.1"
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    sign_in_ticket: str | None = None
    """What `--open` gives the browser in place of the key, since other accounts can read a command line."""


def key_file() -> Path:
    """Returns where this account's operator key is kept."""
    return platformdirs.user_config_path("retentive", appauthor=False) / "token"


def operator_key(host: str) -> str:
    """Returns `$RETENTIVE_TOKEN`, or else the account's own key, which is made on first use."""
    key = os.environ.get(TOKEN_VARIABLE, "").strip() or _kept_key(key_file())
    if not (key.isascii() and key.isprintable() and key and " " not in key):
        raise InvalidInputError("The operator's key travels in a header, so it must be one word of ASCII characters.")
    if len(key) < SHORTEST_PUBLIC_TOKEN and not is_loopback(host):
        raise InvalidInputError(
            f"Other machines could reach {host} and guess so short a key. Set ${TOKEN_VARIABLE} to at least "
            f"{SHORTEST_PUBLIC_TOKEN} random characters, or unset it to have one made."
        )
    return key


def _kept_key(file: Path) -> str:
    try:
        if not file.exists():
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
            # Linked into place whole, so that two servers which start together agree on one key.
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
                print(f"rtv_{secrets.token_urlsafe(32)}", file=draft, flush=True)
                os.link(draft.name, file)
        return file.read_text(errors="replace").strip()
    except OSError as error:
        raise InvalidInputError(
            f"Could not keep the operator's key in {file}: {error.strerror}. Set ${TOKEN_VARIABLE} instead."
        ) from error
