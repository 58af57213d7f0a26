"""The command that a coding agent runs at each event: `python -I -S hook.py AGENT FOLDER`.

It hands the event to this account's server and prints the answer. Whatever happens, it exits with 0 within a second.
Every prompt waits for it to start, so it is run by its path and imports only the standard library, and of that the
bare `_socket` and `_thread`, whose wrappers would add half to its time.
"""

import _socket
import _thread
import json
import os
import sys
import time

VERSION = "0.3.0"
SERVER_FILE, LOCK_FILE, LOG_FILE, ROUTE = "server.json", "server.lock", "server.log", "/api/v1/hooks"
FOLDERS, LOGS, STARTS = "folders", "logs", "starts"
PROBE = "RetentiveProbe"
"""The event by which `retentive doctor` tries the way from a hook to the store."""
_ANSWER_SECONDS, _EXIT_SECONDS = 0.7, 0.85
_DAEMON = "retentive_integrations.coding_agents.daemon"
_ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}
"""Or glibc gives LanceDB's threads up to eight heaps for each core, and each keeps up to 64 MB that has been freed."""


def handle(agent: str, folder: str, data: bytes) -> bytes:
    """Returns what is to be printed for an event, which is nothing unless the server answers in time."""
    deadline = time.time() + _ANSWER_SECONDS
    _leave_word(folder, json.loads(data))
    server = running_server(folder)
    if server and not is_newer(VERSION, str(server["version"])):
        if not server["ready"] and time.time() < float(server["ready_by"]):
            return b""
        try:
            return ask(server, f"POST {ROUTE}?agent={agent}&deadline={deadline}", data, deadline)
        except OSError:
            pass  # the new process finds out whether this one is only slow
    start_server(folder)
    return b""


def _leave_word(folder: str, event: dict[str, str]) -> None:
    """Notes on disk what the server must not miss if it does not hear this event: the folder, the log, a start."""
    session = file_name(event["session_id"])
    # A session stays in the project that it began in, wherever its agent goes with `cd`.
    if not os.path.exists(note := os.path.join(folder, FOLDERS, session)):
        write_json(note, {"cwd": event["cwd"]})
    for path in filter(None, (event.get("transcript_path"), event.get("agent_transcript_path"))):
        if not os.path.exists(note := os.path.join(folder, LOGS, file_name(os.path.basename(path)))):
            write_json(note, {"path": path, "session": event["session_id"]})
    if event["hook_event_name"] == "SessionStart":
        write_json(os.path.join(folder, STARTS, session), {"source": event.get("source")})


def running_server(folder: str) -> dict[str, str | float] | None:
    """Returns what the server says of itself. Without its lock that is stale, and its port may be a stranger's."""
    if (lock := try_lock(os.path.join(folder, LOCK_FILE))) is not None:
        os.close(lock)
        return None
    try:
        with open(os.path.join(folder, SERVER_FILE), "rb") as file:
            server: dict[str, str | float] = json.load(file)
    except (OSError, ValueError):
        return None
    return server


def ask(server: dict[str, str | float], request: str, body: bytes, deadline: float) -> bytes:
    """Makes one HTTP request, and returns the body of the response, or nothing if that is an error."""
    head = f"{request} HTTP/1.0\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {server['key']}\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    connection = _socket.socket()
    try:
        connection.settimeout(max(deadline - time.time(), 0.001))
        connection.connect(("127.0.0.1", int(server["port"])))
        connection.sendall(head.encode() + body)
        response = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    finally:
        connection.close()
    status, _, answer = response.partition(b"\r\n\r\n")
    return answer if status[9:12] == b"200" else b""


def start_server(folder: str) -> None:
    """Starts a server apart from the agent, which would otherwise kill it, or wait for its streams to close."""
    import subprocess

    inherited = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    with open(os.path.join(folder, LOG_FILE), "ab") as log:
        command = [sys.executable, "-P", "-m", _DAEMON, folder]
        subprocess.Popen(
            command,
            cwd=folder,
            env=_ONE_HEAP | inherited,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def try_lock(path: str) -> int | None:
    """Returns a file that holds the lock until it is closed or its process ends, or None if another holds it."""
    file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(file)
        return None
    return file


def write_json(path: str, value: object) -> None:
    """Writes a file whole or not at all, for this account alone."""
    draft = f"{path}.{os.getpid()}-{_thread.get_ident()}.part"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(json.dumps(value, indent=2).encode())
    os.replace(draft, path)


def file_name(id: str) -> str:
    """Returns a name for the file about a session or a log, which cannot lead out of its folder."""
    return "".join(char if char.isascii() and char.isalnum() else "-" for char in id[-200:]) + ".json"


def is_newer(version: str, other: str) -> bool:
    return [*map(int, version.split("."))] > [*map(int, other.split("."))]


def _give_up_in_time() -> None:
    time.sleep(_EXIT_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    _thread.start_new_thread(_give_up_in_time, ())
    try:
        sys.stdout.buffer.write(handle(sys.argv[1], sys.argv[2], sys.stdin.buffer.read()))
        sys.stdout.flush()
    except Exception as error:  # `retentive doctor` shows this, and an agent does not
        print(f"Retentive's hook failed: {error!r}", file=sys.stderr, flush=True)
    os._exit(0)
