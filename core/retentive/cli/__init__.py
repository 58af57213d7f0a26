"""The `retentive` command.

Help loads every module here, so each command imports the parts of the core that it uses when it runs.
"""

from retentive.cli import browsing, coding_agents, facts, maintenance, search, serving, transfer  # noqa: F401  # each adds commands
from retentive.cli.app import app
from retentive.command_line import run_command


def main() -> None:
    """Runs the `retentive` command."""
    run_command(app, "retentive")
