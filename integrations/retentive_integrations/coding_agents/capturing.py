"""Storing the agents' logs as they grow. The hook leaves a note of each on disk, so that none is missed."""

import json
import logging
import threading
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

from retentive import Memory
from retentive.adapters import CodingSession, project_of
from retentive_integrations.coding_agents.account import Account, folder_of, read_note
from retentive_integrations.coding_agents.hook import LOGS, write_json

logger = logging.getLogger("retentive")

_POLL_SECONDS = 1
_QUIET_SECONDS = 30
"""A log that nobody has said is complete is read once it has rested so long, since a reply spans several lines."""
_LAG_SECONDS = 10
"""How long after a turn's end its last lines may still be on their way."""
_WATCHED_SECONDS = 3600
_RETRY_SECONDS = 60
_LINES_TO_A_FOLDER = 200


class Capturer:
    """A thread that reads the logs."""

    def __init__(self, memory: Memory, account: Account, folder: Path) -> None:
        self._memory, self._account, self._notes = memory, account, folder / LOGS
        self._changed = threading.Condition()
        self._asked, self._done, self._stopping = 1, 0, False
        """How many passes have been asked for, and how many of those are over."""
        self._complete: dict[str, float] = {}
        """Until when each of these logs is read as soon as it changes."""
        self._failed: dict[str, float] = {}
        self._thread = threading.Thread(target=self._run, name="retentive-capture")

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Reads all that is left, and ends."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        self._thread.join()

    def read_soon(self, log: str) -> None:
        """Has a log read now, as its agent has come to a stop."""
        with self._changed:
            self._complete[log] = time.monotonic() + _LAG_SECONDS
            self._asked += 1
            self._changed.notify_all()

    def catch_up(self, seconds: float) -> bool:
        """Waits for the logs that are known to be complete, and tells whether they have been read."""
        with self._changed:
            asked = self._asked = self._asked + bool(self._complete)  # their last lines may have come since
            self._changed.notify_all()
            return self._changed.wait_for(lambda: self._done >= asked, seconds)

    def _run(self) -> None:
        is_last = False
        while not is_last:
            with self._changed:
                self._changed.wait_for(lambda: self._stopping or self._asked > self._done, _POLL_SECONDS)
                self._complete = {log: end for log, end in self._complete.items() if end > time.monotonic()}
                asked, complete, is_last = self._asked, set(self._complete), self._stopping
            for note in sorted(self._notes.glob("*.json")):
                if time.monotonic() >= self._failed.get(note.name, 0):
                    self._follow(note, complete, hurry=is_last or not self._done)
            with self._changed:
                self._done = asked
                self._changed.notify_all()

    def _follow(self, file: Path, complete: set[str], *, hurry: bool) -> None:
        """Reads a log if it has grown, and stops watching one that has long been still."""
        try:
            note = read_note(file) or {}
            log = Path(note.get("path", ""))
            status = log.stat() if log.is_file() else None
            rested = time.time() - (status or file.stat()).st_mtime
            if status is None or status.st_size == note.get("size"):
                if rested > _WATCHED_SECONDS:
                    file.unlink()
            elif hurry or note["path"] in complete or rested > _QUIET_SECONDS:
                capture(self._memory, self._account, log, folder_of(note["session"], self._notes.parent))
                write_json(str(file), note | {"size": status.st_size})
        except Exception:  # one log must not hold up the others, and its note stays
            logger.exception("Could not store the log that %s names. It is tried again in a minute.", file)
            self._failed[file.name] = time.monotonic() + _RETRY_SECONDS


def capture(memory: Memory, account: Account, log: Path, folder: str = "") -> bool:
    """Stores what is new in a log, and tells whether it did. `folder` is where the hook saw its session begin.

    A session that was resumed elsewhere, or a sub-agent, has two such folders, and is left out if either is.
    """
    folders = [each for each in (folder, _began_in(log)) if each]
    if not folders or account.excludes(*folders, *map(project_of, folders)):
        return False
    CodingSession(memory, project_of(folders[0]), log.stem).capture(log)
    return True


def _began_in(log: Path) -> str:
    """Returns the folder that a log's session began in, or "" if its first lines name none."""
    with log.open("rb") as file:
        for line in islice(file, _LINES_TO_A_FOLDER):
            with suppress(ValueError, AttributeError, RecursionError):
                record = json.loads(line)
                if folder := record.get("cwd") or record.get("payload", {}).get("cwd"):
                    return str(folder)
    return ""
