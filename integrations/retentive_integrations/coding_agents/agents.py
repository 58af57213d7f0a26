"""The coding agents: where each keeps its settings and its logs, and which of its events are used."""

import os
from dataclasses import dataclass
from pathlib import Path

from retentive import InvalidInputError

_ALL = None
_SHARED_EVENTS = {
    "SessionStart": _ALL,
    "UserPromptSubmit": _ALL,
    "PostToolUse": "Bash",
    "SubagentStart": _ALL,
    "SubagentStop": _ALL,
    "PreCompact": _ALL,
    "Stop": _ALL,
    "SessionEnd": _ALL,
}


@dataclass(frozen=True, kw_only=True)
class Agent:
    """One coding agent."""

    name: str
    title: str
    home_variable: str
    default_home: str
    settings_name: str
    logs_name: str
    events: dict[str, str | None]
    """Each with the tool that it is wanted for."""
    approval: str
    """What its user has to do before the hooks run."""

    @property
    def home(self) -> Path:
        return Path(os.environ.get(self.home_variable) or self.default_home).expanduser().absolute()

    def past_logs(self) -> list[Path]:
        """Lists its logs, oldest first."""
        return sorted((self.home / self.logs_name).rglob("*.jsonl"), key=lambda log: log.lstat().st_mtime)


AGENTS = {
    agent.name: agent
    for agent in (
        Agent(
            name="claude-code",
            title="Claude Code",
            home_variable="CLAUDE_CONFIG_DIR",
            default_home="~/.claude",
            settings_name="settings.json",
            logs_name="projects",
            events=_SHARED_EVENTS | {"PostToolUseFailure": "Bash"},
            approval="Start a new session. Claude Code runs hooks in a folder once you have said that you trust it.",
        ),
        Agent(
            name="codex",
            title="Codex",
            home_variable="CODEX_HOME",
            default_home="~/.codex",
            settings_name="hooks.json",
            logs_name="sessions",
            events=_SHARED_EVENTS,
            approval="Start Codex, and approve the hooks in /hooks. Until then it skips them without a word.",
        ),
    )
}


def agent_named(name: str) -> Agent:
    """Returns an agent, or raises `InvalidInputError`."""
    if name not in AGENTS:
        raise InvalidInputError(f"There are no hooks for {name!r}. Use one of: {', '.join(AGENTS)}.")
    return AGENTS[name]
