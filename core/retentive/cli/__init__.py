"""The `retentive` command."""

from retentive.api.commands import run_command
from retentive.cli import browsing, facts, maintenance, search, transfer  # noqa: F401  # importing registers commands
from retentive.cli.app import app


def main() -> None:
    """Runs the `retentive` command."""
    run_command(app, "retentive")
