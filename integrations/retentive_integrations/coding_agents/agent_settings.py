"""Adding our hooks to an agent's settings, and taking them out, with all else left as it is."""

import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from retentive import InvalidInputError
from retentive_integrations.coding_agents import hook
from retentive_integrations.coding_agents.agents import Agent

Json = dict[str, Any]

_OURS = "retentive_integrations/coding_agents/hook.py"
_TIMEOUT_SECONDS = 3
"""The most that Codex allows at a session's end. The hook gives up by itself long before."""


def hook_command(agent: Agent, folder: Path) -> str:
    """Returns the command line. If the package is removed, Python exits with 2, which would block every prompt."""
    paths = (Path(each).as_posix() for each in (sys.executable, hook.__file__, folder))
    python, script, state = map(shlex.quote, paths)
    return f"{python} -I -S {script} {agent.name} {state} || exit 0"


class AgentSettings:
    """The file in which an agent keeps its hooks, and a copy of it from before ours were added."""

    def __init__(self, file: Path, original: Path) -> None:
        self.file, self._original = file, original

    def commands(self) -> dict[str, str]:
        """Returns the command of each event that has one of our hooks."""
        events = self._read().get("hooks", {})
        ours = ((event, each) for event in events for group in events[event] for each in group.get("hooks", ()))
        return {event: each["command"] for event, each in ours if _is_ours(each)}

    def add(self, agent: Agent, command: str) -> bool:
        """Puts our hooks in, in place of any earlier ones. Tells whether that changed the file."""
        settings = self._read()
        if self.commands() == dict.fromkeys(agent.events, command):
            return False
        if not self.commands():
            self._original.unlink(missing_ok=True)
            if self.file.exists():
                shutil.copyfile(self.file, self._original)
        events = _without_ours(settings).get("hooks", {})
        for event, tool in agent.events.items():
            hooks = [{"type": "command", "command": command, "timeout": _TIMEOUT_SECONDS}]
            events[event] = [*events.get(event, ()), {"matcher": tool, "hooks": hooks} if tool else {"hooks": hooks}]
        self._write(_encoded(settings | {"hooks": events}))
        return True

    def remove(self) -> bool:
        """Takes our hooks out, and tells whether there were any. A file with no other change is as it was before."""
        if not self.commands():
            return False
        rest = _without_ours(self._read())
        original = self._original.read_bytes() if self._original.exists() else None
        if original is None and not rest:
            self.file.resolve().unlink()
        elif original is not None and rest == _without_ours(_decoded(original)):
            self._write(original)
        else:
            self._write(_encoded(rest))
        self._original.unlink(missing_ok=True)
        return True

    def _read(self) -> Json:
        try:
            settings = _decoded(self.file.read_bytes())
            _without_ours(settings)  # which fails on hooks of any other shape
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, RecursionError) as error:
            raise InvalidInputError(f"{self.file} cannot be read: {error}. Correct it. Nothing was changed.") from error
        except (AttributeError, TypeError) as error:
            raise InvalidInputError(
                f'{self.file} must be an object whose "hooks" has lists of hooks. Correct it. Nothing was changed.'
            ) from error
        return settings

    def _write(self, data: bytes) -> None:
        """Replaces the file in one step. If it is a link, as into a repository of dotfiles, that stays."""
        target = self.file.resolve()
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent) as folder:
                (draft := Path(folder, target.name)).write_bytes(data)
                draft.chmod(target.stat().st_mode if target.exists() else 0o600)
                draft.replace(target)
        except OSError as error:
            raise InvalidInputError(f"{self.file} cannot be written: {error.strerror}. Nothing was changed.") from error


def _is_ours(handler: Json) -> bool:
    return _OURS in str(handler.get("command"))


def _without_ours(settings: Json) -> Json:
    """Returns a copy without our hooks, and without a group or an event that then has none."""
    events: Json = {}
    for event, groups in settings.get("hooks", {}).items():
        for group in groups:
            others = [each for each in group.get("hooks", ()) if not _is_ours(each)]
            if len(others) == len(group.get("hooks", ())):
                events.setdefault(event, []).append(group)
            elif others:
                events.setdefault(event, []).append(group | {"hooks": others})
    return {key: events if key == "hooks" else value for key, value in settings.items() if key != "hooks" or events}


def _decoded(data: bytes) -> Json:
    settings: Json = json.loads(data) if data.strip() else {}
    return settings


def _encoded(settings: Json) -> bytes:
    return (json.dumps(settings, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
