"""Running a command-line program, so that warnings and errors read as plain messages."""

import sys
import warnings
from collections.abc import Callable
from functools import cache

from retentive.errors import InvalidInputError, RetentiveError
from retentive.types.text import printable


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


def note(message: str) -> None:
    """Prints a remark on standard error, with control characters spelled out."""
    print(printable(message), file=sys.stderr)
