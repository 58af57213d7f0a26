"""The `retentive` command."""

import sys
import warnings

from typer import Typer

from retentive.cli import browsing, facts, maintenance, search, transfer  # noqa: F401  # importing registers commands
from retentive.cli.app import app
from retentive.cli.output import note
from retentive.errors import InvalidInputError, RetentiveError


def main() -> None:
    run_app(app, "retentive")


def run_app(commands: Typer, name: str) -> None:
    """Exits with 0 on success, 1 if the store or an id is at fault, and 2 for bad arguments or input."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.showwarning = lambda message, *where, **more: note(f"Warning: {message}")
    try:
        commands(prog_name=name)
    except RetentiveError as error:
        note(f"Error: {error}")
        sys.exit(2 if isinstance(error, InvalidInputError) else 1)
