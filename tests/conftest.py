import gc
import inspect
import json
import os
import re
import shutil
import ssl
from functools import cache
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, settings

from lock_order import LockOrder
from postgres_server import PostgresServer
from retentive import Memory
from retentive.storage import worker
from retentive.storage.backends import object_store
from retentive.testing import ScriptedProvider
from s3 import BUCKET, S3Server
from support import WordEmbedder
from vocabulary import use_installed_vocabulary

use_installed_vocabulary()
settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@cache
def starts_a_process(test):
    starters = r"\b(?:run_python|python_command|retentive|run_examples|StdioServerParameters|subprocess\.\w+)\("
    return re.search(starters, inspect.getsource(test)) is not None


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The frameworks' modules hold millions of objects that never go, and each full collection would visit them all."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def pytest_collection_modifyitems(items):
    """Marks as slow each test that uses object storage or the public data, or starts a process."""
    for item in items:
        given = item.callspec.params.values() if hasattr(item, "callspec") else ()
        places = {value for value in given if isinstance(value, str)} & {"s3", "direct"}
        if places or starts_a_process(item.function) or {"s3", "data"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(autouse=True, scope="session")
def _certificates_read_once():
    """Each provider's client reads all the trusted certificates, up to three times, only to speak plain HTTP."""
    fresh, shared = ssl.create_default_context, cache(ssl.create_default_context)

    def create(*arguments, **options):
        return (shared if options.get("cafile") else fresh)(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ssl, "create_default_context", create)
        yield


@pytest.fixture(autouse=True)
def _never_the_real_store(tmp_path, monkeypatch):
    monkeypatch.setenv("RETENTIVE_STORE", str(tmp_path / "default-store"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))  # where `doctor` looks for coding agents' hooks


@pytest.fixture(autouse=True)
def _no_lulls(monkeypatch):
    """Follow-ups would write at moments that vary. Tests of them use `lulls`, and elsewhere reads catch up."""
    monkeypatch.setattr(worker, "QUIET_SECONDS", 60)


@pytest.fixture
def lulls(_no_lulls, monkeypatch):
    monkeypatch.setattr(worker, "QUIET_SECONDS", 0.001)


@pytest.fixture(autouse=True)
def lock_order(monkeypatch):
    yield (order := LockOrder(monkeypatch))
    assert not order.violations, order.violations[0]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def open_memory(folder, monkeypatch):
    """Opens memories, by default with a cheap embedder, and closes them while the test's patches still hold."""
    opened = []

    def open(path=folder, **options):
        opened.append(Memory(path, **{"embedder": WordEmbedder(), "user": "ada", **options}))
        return opened[-1]

    yield open
    for memory in opened:
        # As a reader closes: it still raises if a write would be lost, but flushes nothing that nobody will read.
        memory.space.store.worker.stop()
        memory.space.store.is_writer = False
        memory.space.store.written.clear()
        memory.close()


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def real(open_memory):
    """A memory with the default embedder, for tests in which meaning matters."""
    return open_memory(embedder=None)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's `weed` on the PATH as an S3 server (see CONTRIBUTING.md)")
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    if not shutil.which("initdb"):
        pytest.skip("needs PostgreSQL's `initdb` and `pg_ctl` on the PATH (see CONTRIBUTING.md)")
    with PostgresServer() as server:
        yield server


@pytest.fixture
def s3_location(s3, monkeypatch):
    """The options are in the environment, where the processes that a test starts find them too."""
    for name, value in s3.options().items():
        monkeypatch.setenv("AWS_" + name.removeprefix("aws_").upper(), value)
    monkeypatch.setattr(object_store, "_GRACE_SECONDS", 0.2)
    return f"s3://{BUCKET}/{uuid4()}"


@pytest.fixture(params=["journal", "direct", "s3", "postgres"])
def location(request, folder):
    """A place for a store, on each backend. A URI is written through Lance's own commits, with no journal."""
    if request.param == "s3":
        return request.getfixturevalue("s3_location")
    if request.param == "postgres":
        return request.getfixturevalue("postgres").url()
    return str(folder) if request.param == "journal" else folder.as_uri()


@pytest.fixture
def stored(open_memory, location):
    """A memory on each backend."""
    return open_memory(location)


@pytest.fixture
def provider():
    with ScriptedProvider() as server:
        yield server


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("RETENTIVE_DATA"):
        pytest.skip("set RETENTIVE_DATA to the folder with the public data (see docs/benchmarks.md)")
    return Path(os.environ["RETENTIVE_DATA"])


@pytest.fixture(scope="session")
def airline(data):
    return [json.loads(line) for line in (data / "airline.jsonl").read_text().splitlines()]
