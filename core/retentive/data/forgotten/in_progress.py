"""The forgettings that a run has asked for in the middle of its turn.

The framework still holds the text, and will hand over copies of it until the turn ends. So the redaction stays in this
process's memory until the thread's next request.
"""

import time
from weakref import WeakKeyDictionary

from retentive.data.forgotten.redaction import Redaction
from retentive.storage.backends.protocol import Backend

_LONGEST_SECONDS = 3600

_held = WeakKeyDictionary[Backend, dict[tuple[str, str], list[tuple[float, Redaction]]]]()


def hold(backend: Backend, owner: str, thread: str, redaction: Redaction) -> None:
    """Keeps a redaction for the rest of a thread's turn."""
    turns = _held.setdefault(backend, {})
    for key in [key for key in list(turns) if not held(backend, *key)]:
        turns.pop(key, None)
    turns.setdefault((owner, thread), []).append((time.monotonic(), redaction))


def held(backend: Backend, owner: str, thread: str) -> list[Redaction]:
    """Lists the redactions of a thread's turn."""
    since = time.monotonic() - _LONGEST_SECONDS
    return [each for at, each in _held.get(backend, {}).get((owner, thread), ()) if at > since]


def release(backend: Backend, owner: str, thread: str) -> None:
    """Ends a thread's turn, after which what the user says is said anew."""
    _held.get(backend, {}).pop((owner, thread), None)
