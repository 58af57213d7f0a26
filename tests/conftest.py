import json
import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from provider import Provider
from retentive import Memory
from support import WordEmbedder

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _never_the_real_store(tmp_path, monkeypatch):
    monkeypatch.setenv("RETENTIVE_STORE", str(tmp_path / "default-store"))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def open_memory(folder):
    """Opens memories, by default with a cheap embedder, and closes them after the test."""
    opened = []

    def open(path=folder, **options):
        opened.append(Memory(path, **{"embedder": WordEmbedder(), "user": "ada", **options}))
        return opened[-1]

    yield open
    for memory in opened:
        memory.close()


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def real(open_memory):
    """A memory with the default embedder, for tests in which meaning matters."""
    return open_memory(embedder=None)


@pytest.fixture(params=["journal", "direct"])
def location(request, folder):
    """A place for a store, on each backend. A URI is written through Lance's own commits, with no journal."""
    return str(folder) if request.param == "journal" else folder.as_uri()


@pytest.fixture
def stored(open_memory, location):
    """A memory on each backend."""
    return open_memory(location)


@pytest.fixture
def provider():
    with closing(Provider()) as server:
        yield server


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("RETENTIVE_DATA"):
        pytest.skip("set RETENTIVE_DATA to the folder with the public data (see docs/benchmarks.md)")
    return Path(os.environ["RETENTIVE_DATA"])


@pytest.fixture(scope="session")
def airline(data):
    return [json.loads(line) for line in (data / "airline.jsonl").read_text().splitlines()]
