"""What the command-line programs share: the options that open a store, and errors that read as plain messages."""

import ipaddress
import sys
import warnings
from collections.abc import Callable
from functools import cache
from typing import Annotated

from typer import Option

from retentive.errors import InvalidInputError, RetentiveError
from retentive.types.text import printable

Store = Annotated[
    str | None,
    Option(metavar="DIR", help="A folder or a URL. Default: $RETENTIVE_STORE, else the platform's data folder."),
]
User = Annotated[str | None, Option(metavar="NAME", help="Whose memory. Default: the default user.")]
Tenant = Annotated[str | None, Option(metavar="NAME", help="The user's tenant. Default: none.")]
Project = Annotated[str | None, Option(metavar="NAME", help="The current project.")]
IsolateProjects = Annotated[
    bool, Option("--isolate-projects", help="Keep what is written to --project, and other projects out of sight.")
]
Embedder = Annotated[
    str | None,
    Option(
        metavar="MODEL", envvar="RETENTIVE_EMBEDDER", help="A sentence-transformers model, or none for keywords alone."
    ),
]
Timezone = Annotated[
    str, Option(metavar="ZONE", envvar="RETENTIVE_TIMEZONE", help="Where days start and dates are shown.")
]


def run_command(command: Callable[..., object], name: str) -> None:
    """Runs a Typer app. It exits with 0 on success, 1 if the store or an id is at fault, and 2 for bad input."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    note_once = cache(note)  # a command may rehearse its work, and so meet the same warning twice
    warnings.showwarning = lambda message, *where, **more: note_once(f"Warning: {message}")
    try:
        command(prog_name=name)
    except RetentiveError as error:
        note(f"Error: {error}")
        sys.exit(2 if isinstance(error, InvalidInputError) else 1)


def is_loopback(host: str) -> bool:
    """Tells whether only this machine can reach an address."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def note(message: str) -> None:
    """Prints a remark on standard error, with control characters spelled out."""
    print(printable(message), file=sys.stderr)
