"""What is kept for one account's coding agents, in a private folder: the settings that they share, and their notes."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import platformdirs

from retentive import InvalidInputError, Memory
from retentive_integrations.coding_agents.hook import FOLDERS, LOGS, STARTS, file_name, write_json

SESSIONS, LAST_EVENTS = "sessions", "last-events"
SETTINGS = "settings.json"
_CACHE_MB = 128
_CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "TIKTOKEN_CACHE_DIR", "XDG_CACHE_HOME")


def account_folder() -> Path:
    return platformdirs.user_state_path("retentive", appauthor=False) / "coding-agents"


@dataclass(kw_only=True)
class Account:
    """The settings that all of an account's coding agents share."""

    store: str | None = None
    user: str | None = None
    embedder: str | None = None
    excluded: list[str] = field(default_factory=list)
    """Folders in which nothing is stored or recalled."""
    idle_seconds: float = 1800
    environment: dict[str, str] = field(default_factory=dict)
    """Where the installer found the models. An agent that is started from a desktop lacks the shell's variables."""
    installed: dict[str, str] = field(default_factory=dict)
    """By agent, the file that its hooks are in."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads the settings, which are the defaults if nothing is installed."""
        try:
            return cls(**json.loads((folder / SETTINGS).read_bytes()))
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, TypeError) as error:
            raise InvalidInputError(f"{folder / SETTINGS} cannot be read: {error}. Correct or delete it.") from error

    def save(self, folder: Path) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for name in (FOLDERS, LOGS, STARTS, SESSIONS, LAST_EVENTS):
            (folder / name).mkdir(exist_ok=True)
        write_json(str(folder / SETTINGS), asdict(self))

    def note_caches(self) -> None:
        """Takes from this process's environment where the models are kept."""
        self.environment = {name: os.environ[name] for name in _CACHE_VARIABLES if name in os.environ}

    def open(self) -> Memory:
        embedder = False if self.embedder == "none" else self.embedder
        return Memory(self.store, user=self.user, embedder=embedder, cache_mb=_CACHE_MB)  # type: ignore[arg-type]

    def excludes(self, *folders: str) -> bool:
        """Tells whether any of these folders is left out, or is inside one that is."""
        return any(Path(os.path.realpath(folder)).is_relative_to(each) for folder in folders for each in self.excluded)


def folder_of(session: str, folder: Path) -> str:
    """Returns the folder in which the hook first saw a session, or "" if that is no longer known."""
    return str((read_note(folder / FOLDERS / file_name(session)) or {}).get("cwd", ""))


def read_note(path: Path) -> dict[str, Any] | None:
    """Returns one of the folder's small files, or None if it is missing, or was torn by a power cut."""
    try:
        note: dict[str, Any] = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return note
