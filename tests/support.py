"""Stand-ins and helpers that many tests share."""

import json
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import pytest

from retentive.testing.embedder import WordEmbedder as WordEmbedder
from retentive.testing.harness import statuses as statuses

TESTS = Path(__file__).parent
ROOT = TESTS.parent

needs_torch = pytest.mark.skipif(
    find_spec("sentence_transformers") is None, reason="needs the sentence-transformers extra"
)


def python_command(code, *args):
    preamble = f"import sys; sys.path.insert(0, {str(TESTS)!r})\nfrom retentive import *\n"
    return [sys.executable, "-c", preamble + textwrap.dedent(code), *map(str, args)]


def run_python(code, *args, **options):
    """Runs code in a new process, with Retentive's names imported, and returns what it printed."""
    done = subprocess.run(python_command(code, *args), capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def texts(items):
    return [item.text for item in items]


def call(id, name="lookup", /, **arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def user(text, **more):
    return {"role": "user", "content": text, **more}


def assistant(text=None, *calls, **more):
    return {"role": "assistant", "content": text, **({"tool_calls": list(calls)} if calls else {}), **more}


def result(id, text, **more):
    return {"role": "tool", "tool_call_id": id, "content": text, **more}


def on_disk(folder, text):
    """The files that hold the text."""
    return [path for path in Path(folder).rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


@contextmanager
def clock_ahead(seconds):
    now, now_ns = time.time, time.time_ns
    with patch("time.time", lambda: now() + seconds), patch("time.time_ns", lambda: now_ns() + seconds * 10**9):
        yield


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def retentive(*arguments, expect=0, **options):
    """Runs the command line, and returns what it printed: its output if it succeeds, and its errors if not."""
    command = [sys.executable, "-m", "retentive", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == expect and "Traceback" not in done.stderr, done.stderr
    return done.stderr + done.stdout if expect else done.stdout


def remains(folder, text):
    """Lance may compress text, so besides searching the bytes this reads every version that is left."""
    import lancedb

    found = on_disk(folder, text)
    for path in folder.rglob("*.lance"):
        if path.is_dir():
            table = lancedb.connect(path.parent).open_table(path.stem)
            for version in table.list_versions():
                table.checkout(version["version"])
                found += [path] if text in str(table.to_arrow().to_pylist()) else []
    return found
