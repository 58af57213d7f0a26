import shutil
import sqlite3
import subprocess
import warnings
from contextlib import closing
from datetime import timedelta

import pytest

from retentive import Memory, RetentiveWarning, StoreError
from retentive.storage.backends import local
from retentive.storage.rows import Where
from support import on_disk, python_command, remains, texts, user


def test_a_folder_swapped_while_open_is_noticed(memory, open_memory, folder, tmp_path):
    memory.remember("Before")
    memory.backup(tmp_path / "copy")
    memory.remember("After")
    folder.rename(tmp_path / "old")
    (tmp_path / "copy").rename(folder)
    for use in (lambda: memory.remember("Astray"), memory.list, memory.users, memory.close):
        with pytest.raises(StoreError, match="replaced while it was open"):
            use()
    assert texts(open_memory().list()) == ["Before"]


def test_a_copy_made_while_open_warns_once_and_one_made_after_closing_does_not(memory, open_memory, folder, tmp_path):
    memory.remember("Kept")
    shutil.copytree(folder, tmp_path / "hot")
    memory.close()
    shutil.copytree(folder, tmp_path / "cold")
    with pytest.warns(RetentiveWarning, match="copy of a store that was open"):
        open_memory(tmp_path / "hot")
    with warnings.catch_warnings(action="error", category=RetentiveWarning):
        assert texts(open_memory(tmp_path / "hot").list()) == texts(open_memory(tmp_path / "cold").list()) == ["Kept"]


def test_the_next_backup_removes_a_killed_ones_draft_and_spares_a_running_one(memory, folder, tmp_path):
    memory.remember("quagga")
    code = """
        import pathlib
        pathlib.Path.rename = lambda *arguments: (print(flush=True), input())
        Memory(sys.argv[1], embedder=False).backup(sys.argv[2])
    """
    command, backups = python_command(code, folder, tmp_path / "backups/killed"), tmp_path / "backups"
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        memory.backup(backups / "first")
        [hidden] = backups.glob(".*")
        assert on_disk(hidden, "quagga")
        process.kill()
    memory.backup(backups / "second")
    assert sorted(path.name for path in backups.iterdir()) == ["first", "second"]


def test_commits_and_checkpoints_shut_each_other_out(folder):
    def gate_is_shut(statement):
        if statement == "COMMIT" or "wal_checkpoint" in statement:
            with closing(sqlite3.connect(folder / "journal.lock", timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    seen.add((statement, "open"))
                except sqlite3.OperationalError:
                    seen.add((statement, "shut"))

    seen = set()
    with Memory(folder, embedder=False) as memory:
        with memory.space.store.backend.journal._writer() as database:
            database.set_trace_callback(gate_is_shut)
        memory.remember("Kept")
    assert seen == {("COMMIT", "shut"), ("PRAGMA wal_checkpoint(TRUNCATE)", "shut")}


def test_erasure_removes_versions_that_look_too_young_as_after_the_clock_goes_back(memory, folder, monkeypatch):
    monkeypatch.setattr(local, "NO_VERSIONS", timedelta(hours=1))
    memory.remember("Kept")
    memory.thread("t").add(user("quagga"))
    memory.maintain()
    memory.thread("t").erase()
    assert remains(folder, "quagga") == []
    memory.space.store.clear_cache()
    assert texts(memory.list()) == ["Kept"]


def test_a_large_flush_that_is_repeated_or_has_a_known_row_doubles_nothing(open_memory, monkeypatch):
    monkeypatch.setattr(local, "_APPENDED_FROM_ROWS", 1)
    memory = open_memory()
    memory.space.store.worker.stop()
    backend = memory.space.store.backend
    first = memory.remember("First")
    with monkeypatch.context() as killed:
        killed.setattr(backend.journal, "trim", lambda rows: None)
        backend.maintain(wait=True)
    backend.maintain(wait=True)
    memory.forget(first.id)
    memory.remember("Second")
    backend.maintain(wait=True)

    keys = backend.keys(Where(tombstones=True))
    assert all(len(ids) == len(set(ids)) for ids in keys.values())
    assert texts(open_memory().list()) == ["Second"]


def test_freed_memory_is_released_after_a_flush_and_not_when_idle(memory, monkeypatch):
    released, release = [], local.release_freed_memory
    monkeypatch.setattr(local, "release_freed_memory", lambda: released.append(release()))
    memory.space.store.worker.stop()
    memory.remember("Kept")
    for _ in range(2):
        memory.space.store.backend.maintain(wait=True)
    assert len(released) == 1
