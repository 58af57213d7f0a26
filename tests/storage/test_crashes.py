"""Killed processes, full disks and damaged files."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from retentive import StoreError
from retentive.storage.rows import Row
from support import ROOT, python_command, retentive, run_python, texts, user

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX processes and permissions")


@posix
@pytest.mark.parametrize("server", [[], ["--postgres", "1"]], ids=["folder", "postgres"])
@pytest.mark.slow
def test_killing_writers_loses_and_doubles_nothing(server):
    if server and not shutil.which("initdb"):
        pytest.skip("needs PostgreSQL's `initdb` and `pg_ctl` on the PATH")
    command = [sys.executable, ROOT / "benchmarks/torture.py", "--kills", "9", "--writers", "3", *server]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)"])
def test_a_script_that_never_closes_neither_hangs_nor_loses(open_memory, folder, ending):
    code = f"""
        import os
        Memory(sys.argv[1], user="ada", embedder=False).remember_many(f"note {{n}}" for n in range(5000))
        {ending}
    """
    run_python(code, folder)
    assert open_memory().stats().memories == 5000


@pytest.mark.parametrize(("durability", "synchronous"), [("normal", 1), ("full", 2)])
def test_full_durability_has_sqlite_sync_each_commit(open_memory, durability, synchronous):
    with open_memory(durability=durability).space.store.backend.journal._writer() as database:
        assert database.execute("PRAGMA synchronous").fetchone() == (synchronous,)


@posix
def test_a_full_disk_is_a_clear_error_and_harms_nothing(open_memory, folder):
    code = """
        import os, resource
        memory = Memory(sys.argv[1], user="ada", embedder=False)
        memory.remember("Flushed")
        memory.maintain()
        memory.remember(os.urandom(200_000).hex(), key="large")
        write = lambda: memory.remember_many(map(str, range(20_000)))
        for room, attempt in (600_000, write), (50_000, memory.maintain):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))
            try:
                attempt()
            except StoreError as error:
                print("space" in str(error), len(memory.list()))
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        memory.remember("Afterwards")
    """
    assert run_python(code, folder) == "True 2\nTrue 2\n"
    memory = open_memory()
    assert len(memory.get(key="large").text) == 400_000 and memory.stats().memories == 3


@posix
def test_a_read_only_folder_is_a_clear_error(open_memory):
    code = """
        import os
        if os.getuid() == 0:  # permissions do not bind root
            os.seteuid(65534)
        for path in sys.argv[1], sys.argv[1] + "/new":
            try:
                Memory(path, embedder=False).remember("x")
            except StoreError as error:
                print("writable" in str(error))
    """
    with tempfile.TemporaryDirectory() as place:
        with open_memory(place) as memory:
            memory.remember("Kept")
        Path(place).chmod(0o555)
        assert run_python(code, place) == "True\nTrue\n"
        Path(place).chmod(0o700)
        with open_memory(place) as memory:
            assert texts(memory.list()) == ["Kept"]


def test_a_damaged_journal_is_named_and_its_remedy_works(open_memory, folder):
    with open_memory() as memory:
        memory.remember("Kept", key="k")
    (folder / "journal.sqlite").write_bytes(b"garbage" * 1000)
    with pytest.raises(StoreError, match=r"journal is damaged.*aside"):
        open_memory()
    assert "journal is damaged" in retentive("doctor", "--store", folder, expect=1)
    (folder / "journal.sqlite").unlink()
    memory = open_memory()
    assert texts(memory.versions(memory.remember("Revised", key="k").id)) == ["Kept", "Revised"]


def test_a_missing_table_is_not_taken_for_an_empty_store(open_memory, folder):
    with open_memory() as memory:
        memory.remember("Kept")
    shutil.rmtree(folder / "memories.lance")
    with pytest.raises(StoreError, match=r"memories\.lance is missing"):
        open_memory()


def test_the_doctor_finds_each_kind_of_damage(memory, open_memory):
    first, _ = memory.thread("t").add([user("one"), user("two")])
    assert [finding.check for finding in memory.doctor() if not finding.ok] == []

    open_memory(embedder=False).remember("No vector")
    memory.space.write(lambda batch: batch.delete_ids([first.id]))
    memory.space.write(lambda batch: batch.put_verbatim(Row(memory.space.owner, "x", "record", body="{")))
    problems = " ".join(problem for finding in memory.doctor() for problem in finding.problems)
    for part in ("'t' has lost a message", "'record' cannot be read", "retentive reindex"):
        assert part in problems


def test_a_script_that_ends_during_a_flush_ends_quietly(open_memory, folder):
    code = """
        import lancedb, threading, time
        from retentive.storage.backends.row_table import RowTable
        create, flushing = RowTable.create, threading.Event()
        RowTable.create = lambda table: (flushing.set(), time.sleep(1), create(table))
        Memory(sys.argv[1], user="ada", embedder=False).remember_many(f"note {n}" for n in range(5000))
        assert flushing.wait(100)
    """
    done = subprocess.run(python_command(code, folder), capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stderr) == (0, "") and open_memory().stats().memories == 5000
