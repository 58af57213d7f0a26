"""Becoming the account's one server: `python -m retentive_integrations.coding_agents.daemon FOLDER`.

A hook starts this whenever it gets no answer. Most such processes find a server at work and end, so the heavy imports
wait until it is known that this one stays.
"""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from retentive_integrations.coding_agents import hook

_STARTING_SECONDS, _SILENT_SECONDS, _STOPPING_SECONDS = 300, 10, 10
_CANDIDATE_LOCK = "candidate.lock"
_MOST_LOG_BYTES = 1_000_000


def main(folder: Path) -> None:
    """Serves until idle, unless a server of this version or a later one is doing so."""
    if (candidate := hook.try_lock(str(folder / _CANDIDATE_LOCK))) is None:
        return
    if server := hook.running_server(str(folder)):
        if not hook.is_newer(hook.VERSION, str(server["version"])) and _is_at_work(server):
            return
        stop_server(folder)
    # A hook holds the lock for a moment when it tries it. Ours is held until this process ends.
    if not _within(1, lambda: hook.try_lock(str(folder / hook.LOCK_FILE)) is not None):
        return
    (folder / hook.SERVER_FILE).unlink(missing_ok=True)
    if (log := folder / hook.LOG_FILE).exists() and log.stat().st_size > _MOST_LOG_BYTES:
        log.write_bytes(b"")
    listener, key = socket.create_server(("127.0.0.1", 0)), secrets.token_urlsafe(32)
    about = {"pid": os.getpid(), "version": hook.VERSION, "port": listener.getsockname()[1], "key": key}
    about["ready_by"] = time.time() + _STARTING_SECONDS

    def announce(*, ready: bool) -> None:
        hook.write_json(str(folder / hook.SERVER_FILE), about | {"ready": ready})

    announce(ready=False)
    os.close(candidate)

    from retentive_integrations.coding_agents.server import serve

    serve(folder, listener, key, announce)


def stop_server(folder: Path) -> None:
    """Ends the account's server, if one is running: by asking it, and if it is deaf by force."""
    for how in (signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        if not (server := hook.running_server(str(folder))) or not _is_a_server(pid := int(server["pid"]), folder):
            return
        with suppress(ProcessLookupError):
            os.kill(pid, how)
        _within(_STOPPING_SECONDS, lambda: hook.running_server(str(folder)) is None)


def _is_at_work(server: dict[str, str | float]) -> bool:
    if not server["ready"]:
        return time.time() < float(server["ready_by"])
    try:
        return bool(hook.ask(server, "GET /api/v1/live", b"", time.time() + _SILENT_SECONDS))
    except OSError:
        return False


def _is_a_server(pid: int, folder: Path) -> bool:
    """Tells whether a process is this folder's server. One in another container has an id that means nothing here."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.fsencode(f"daemon\0{folder}\0") in Path(f"/proc/{pid}/cmdline").read_bytes()
        return False
    if sys.platform == "win32":
        return True
    return (
        f"daemon {folder}"
        in subprocess.run(["ps", "-ww", "-o", "args=", "-p", str(pid)], capture_output=True, text=True).stdout
    )


def _within(seconds: float, is_done: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


if __name__ == "__main__":
    main(Path(sys.argv[1]))
