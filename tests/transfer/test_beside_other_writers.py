"""An import while the same user goes on talking."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from retentive.data.statements.extraction import stored_cursor
from retentive.testing.embedder import WordEmbedder
from retentive.transfer import importing
from support import assistant, run_python, texts, user

CHATS = 6


class Meanwhile(WordEmbedder):
    """Has another thread do something while the import indexes each conversation, and waits for it."""

    def __init__(self, action):
        super().__init__()
        self.action = action

    def fits(self, text):
        if text.startswith("Noted"):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(self.action).result()
        return True


@pytest.fixture
def chats(tmp_path):
    said = "Noted, and I will bear it in mind for the next time that it comes up."
    logs = ({"thread": f"t{n}", "messages": [user(f"My locker is L{n}00"), assistant(said)]} for n in range(CHATS))
    (path := tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, logs)))
    return path


@pytest.fixture
def in_parts(monkeypatch):
    monkeypatch.setattr(importing, "BYTES_PER_COMMIT", 10)


def test_runs_and_searches_go_on_and_no_part_is_indexed_twice(open_memory, location, chats, in_parts):
    live, found, turns = open_memory(location, on_error="raise"), [], count()
    live.remember("Likes tea")

    def turn():
        run = live.before_run(f"Question {next(turns)}", "live")
        live.after_run(run, "An answer")
        found.append(sum("locker" in hit.text for hit in live.search("locker", 20, role="user")))

    imported = open_memory(location, embedder=Meanwhile(turn)).import_files(chats)

    assert (imported.messages, imported.threads) == (2 * CHATS, CHATS)
    assert found == list(range(CHATS))
    assert len(live.thread("live").history()) == 2 * CHATS
    assert live.search("L500")[0].thread == "t5" and all(finding.ok for finding in live.doctor())


def test_another_process_runs_and_searches_meanwhile(open_memory, folder, chats, in_parts):
    code = """
        from retentive.testing.embedder import WordEmbedder
        with Memory(sys.argv[1], user="ada", embedder=WordEmbedder(), on_error="raise") as memory:
            memory.after_run(memory.before_run("Hello", "live"), "Hi")
            print(memory.search("L000")[0].thread, len(memory.threads()))
    """
    printed, parts = [], count()
    embedder = Meanwhile(lambda: next(parts) == 2 and printed.append(run_python(code, folder)))
    memory = open_memory(embedder=embedder)

    assert memory.import_files(chats).messages == 2 * CHATS
    assert printed == ["t0 3\n"] and len(memory.threads()) == CHATS + 1


@pytest.mark.parametrize("bytes_per_commit", [10, 10_000])
def test_a_thread_that_is_written_meanwhile_keeps_both(open_memory, chats, monkeypatch, bytes_per_commit):
    monkeypatch.setattr(importing, "BYTES_PER_COMMIT", bytes_per_commit)
    live, calls = open_memory(), count()
    open_memory(embedder=Meanwhile(lambda: next(calls) or live.thread("t0").add([user("Hello")]))).import_files(chats)
    assert texts(live.thread("t0").history())[:2] == ["Hello", "My locker is L000"]


def test_a_memory_that_is_forgotten_meanwhile_is_not_brought_back(open_memory, tmp_path):
    (path := tmp_path / "mem0.json").write_text(
        json.dumps([{"id": "1", "memory": "Noted to be allergic to sesame, and to most kinds of nut"}])
    )
    live, calls = open_memory(), count()

    def remember_and_forget():
        if not next(calls):
            live.forget(live.remember("Noted to be allergic to sesame, and to most kinds of nut").id)

    assert open_memory(embedder=Meanwhile(remember_and_forget)).import_files(path).memories == 0
    assert live.list() == []


def test_progress_only_rises_and_moves_within_a_part(open_memory, chats, in_parts):
    embedder, steps = WordEmbedder(), []
    embedder.max_texts = 1
    open_memory(embedder=embedder).import_files(chats, lambda *step: steps.append(step))
    assert steps == sorted(steps) and steps[-1] == (chats.stat().st_size,) * 2
    assert len([done for done, total in steps if done > total / 10]) >= 2 * CHATS


def test_no_recall_waits_to_read_what_is_being_imported(open_memory, chats, in_parts):
    live, cursors = open_memory(), []
    live.space.store.worker.stop()  # upkeep would read them too, at a moment that varies

    def recall():
        live.context("Which locker is mine?")
        with live.space.read() as partition:
            cursors.append(stored_cursor(partition).seq)

    importer = open_memory(embedder=Meanwhile(recall))
    importer.space.store.worker.stop()
    importer.import_files(chats)
    assert cursors == [0] * CHATS and "L500" in live.context("My locker is L500").text
    with live.space.read() as partition:
        assert stored_cursor(partition).seq
