import os
import shutil
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta
from typing import Annotated
from unittest.mock import patch

import pytest
from langgraph.channels import UntrackedValue
from langgraph.graph import START, MessagesState, StateGraph
from pyarrow.fs import FileSelector

from populated import contents, graph, populate, populate_thread
from retentive import Erased, StoreError, UserRequiredError
from retentive.storage.backends import object_store
from retentive.storage.backends.local import LocalBackend
from retentive_integrations.langgraph import RetentiveSaver, recall_node
from support import clock_ahead, python_command, remains, texts, user


@pytest.fixture
def files(request, location, folder):
    """Gives a folder that holds the store's files as they are now."""

    def download():
        shutil.rmtree(folder, ignore_errors=True)
        bucket = request.getfixturevalue("s3").files
        for file in bucket.get_file_info(FileSelector(prefix := location.removeprefix("s3://"), recursive=True)):
            if file.is_file:
                (path := folder / file.path.removeprefix(f"{prefix}/")).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(bucket.open_input_stream(file.path).read())
        return folder

    def dump():
        """PostgreSQL's own files cannot be wiped, so this writes out every table."""
        server, schema = request.getfixturevalue("postgres"), location.rpartition("=")[2]
        tables = server.execute(f"SELECT tablename FROM pg_tables WHERE schemaname = '{schema}'")
        folder.mkdir(exist_ok=True)
        (folder / "dump").write_text(str([server.execute(f'SELECT * FROM {schema}."{name}"') for (name,) in tables]))
        return folder

    if location.startswith("postgres"):
        return dump
    return download if location.startswith("s3:") else lambda: folder


@pytest.mark.parametrize("flushed", [False, True])
def test_erasing_a_user_leaves_no_byte_of_them_and_everyone_else_whole(
    stored, open_memory, location, files, flushed, monkeypatch
):
    # On a busy machine a background merge can lose a race, and object storage then keeps its files for a week.
    monkeypatch.setattr(object_store, "_HOT_SECONDS", 3600)
    zed, watching = stored.bind(user="zedekiah"), open_memory(location, user="zedekiah")
    populate(stored, "kestrel")
    stored.remember_many(f"filler {number}" for number in range(300))  # a few deletions in a large file
    zed.traces.share(populate(zed, "quagga").id)
    assert "quagga" in stored.before_run("Do the task", thread="quoting").context.text
    if flushed:
        stored.maintain()
    before = contents(stored)
    assert remains(files(), "quagga") and watching.search("quagga")

    assert zed.erase() == Erased(
        threads=2, messages=14, summaries=1, memories=2, versions=2, traces=3, tools=2, items=1, checkpoints=3
    )
    assert remains(files(), "quagga") == remains(files(), "zedekiah") == []
    assert not any(contents(watching).values()) and stored.users() == ["ada"]
    after = contents(stored)
    assert after["threads"].pop("quoting")[0] == before["threads"].pop("quoting")[0] and after == before
    assert "kestrel" in stored.search("kestrel new")[0].text and all(finding.ok for finding in stored.doctor())
    zed.thread("t").add(user("Back again"))
    assert texts(watching.thread("t").history()) == ["Back again"]


def test_erasing_a_thread_takes_what_other_threads_recalled_of_it(stored, files):
    populate(stored, "kestrel")
    before = contents(stored)
    stored.traces.share(populate_thread(stored, "gone", "quagga").id)
    assert "quagga" in stored.before_run("What answer did you give me?", thread="later").context.text

    assert stored.thread("gone").erase() == Erased(
        threads=1, messages=5, summaries=1, memories=1, versions=1, traces=1, checkpoints=3
    )
    assert remains(files(), "quagga") == []
    stored.thread("later").erase()
    assert contents(stored) == before


def test_checkpoints_go_with_the_user_whose_run_wrote_them(open_memory, folder):
    memory = open_memory(user=None)
    for name in ("quagga", "kestrel"):
        graph(memory).invoke({"messages": [f"{name} said"]}, {"configurable": {"thread_id": name[0], "user_id": name}})
    assert memory.users() == ["kestrel", "quagga"]
    assert memory.bind(user="quagga").erase().checkpoints == 3
    assert remains(folder, "quagga") == [] and graph(memory).get_state({"configurable": {"thread_id": "k"}}).values


def test_an_erasure_that_names_nobody_is_refused(open_memory):
    memory = open_memory(user=None)
    memory.remember("Kept")
    with pytest.raises(UserRequiredError, match="bind"):
        memory.erase()
    with pytest.raises(ValueError, match="empty"):
        memory.bind(user=" ").erase()
    assert memory.bind(user="nobody").erase() == Erased() and texts(memory.list()) == ["Kept"]


@pytest.mark.parametrize("step", ["_delete_own", "_delete_checkpoints", "purge_erased"])
def test_an_erasure_cut_short_is_finished_at_the_next_open(memory, open_memory, folder, step):
    populate(memory, "quagga")
    memory.maintain()
    code = """
        import os, retentive.maintenance.erasure
        setattr(retentive.maintenance.erasure, sys.argv[2], lambda *arguments, **options: os._exit(9))
        Memory(sys.argv[1], user="ada", embedder=False).erase()
    """
    assert subprocess.run(python_command(code, folder, step)).returncode == 9
    assert remains(folder, "quagga") and "unfinished" in memory.doctor()[-1].problems[0]
    since = [] if step == "_delete_own" else [memory.remember("Written since")]
    assert open_memory().list() == since
    assert remains(folder, "quagga") == [] and memory.doctor()[-1].ok


@pytest.mark.parametrize("seconds", [120, -120])
def test_erasure_does_not_trust_the_clock(stored, files, seconds):
    stored.thread("t").add(user("quagga lives here"))
    assert "quagga" in stored.before_run("who lives here?", thread="quoting").context.text
    with clock_ahead(max(seconds, 0)):
        stored.maintain()
    with clock_ahead(min(seconds, 0)):
        stored.thread("t").erase()
    assert remains(files(), "quagga") == []


@pytest.mark.parametrize("seconds", [120, -120])
def test_a_resumed_erasure_takes_what_came_before_it_whatever_the_clock(memory, open_memory, folder, seconds):
    memory.traces.share(populate(memory, "quagga").id)
    failing = patch("retentive.maintenance.erasure._delete_shared_traces", side_effect=StoreError("Cut short"))
    with clock_ahead(seconds), failing, pytest.raises(StoreError):
        memory.erase()
    later = {"configurable": {"thread_id": "later"}}
    graph(memory).invoke({"messages": ["okapi"]}, later)
    assert RetentiveSaver(open_memory()).get_tuple(later) and remains(folder, "quagga") == []


def test_reads_and_writes_go_on_while_the_disk_is_scrubbed(memory, monkeypatch):
    memory.bind(user="bob").remember("To be erased")
    flush, scrubbing, written = LocalBackend._flush, threading.Event(), threading.Event()

    def slow(backend):
        scrubbing.set()
        assert written.wait(60)
        return flush(backend)

    monkeypatch.setattr(LocalBackend, "_flush", slow)
    eraser = threading.Thread(target=memory.bind(user="bob").erase)
    eraser.start()
    assert scrubbing.wait(60)
    memory.remember("copper kettle")
    assert texts(memory.search("kettle")) == ["copper kettle"] and eraser.is_alive()
    written.set()
    eraser.join()


def test_an_erasure_that_cannot_clean_the_disk_says_so_and_the_store_still_opens(memory, open_memory, monkeypatch):
    def refuse(backend, urgent):
        raise StoreError("No space left")

    memory.remember("quagga")
    monkeypatch.setattr(LocalBackend, "purge_files", refuse)
    with pytest.raises(StoreError, match="No space"):
        memory.erase()
    assert "Finishing an erasure failed" in open_memory().stats().health
    monkeypatch.undo()


def test_a_run_in_progress_does_not_bring_an_erased_thread_back(memory):
    run = memory.before_run("quagga?", thread="t")
    memory.thread("t").erase()
    memory.after_run(run, [user("quagga?"), {"role": "assistant", "content": "quagga!"}])
    assert memory.threads() == memory.traces.list() == []


def test_a_forgotten_or_expired_memory_leaves_the_disk_with_maintenance(memory, folder):
    record = memory.remember("quagga lives here")
    memory.remember("okapi", expires=timedelta(hours=1))
    assert "quagga" in memory.before_run("who lives here?", thread="t").context.text
    memory.maintain()
    memory.forget(record.id)
    memory.maintain(now=datetime.now(UTC) + timedelta(hours=2))
    assert remains(folder, "quagga") == remains(folder, "okapi") == []


def test_that_happens_by_itself_once_a_day(open_memory, folder):
    with open_memory() as memory:
        record = memory.remember("quagga")
    with open_memory() as memory:
        memory.forget(record.id)
    assert remains(folder, "quagga")
    with clock_ahead(25 * 3600), open_memory() as memory:
        memory.remember("okapi")
    assert remains(folder, "quagga") == []


def test_retention_deletes_what_is_older_for_every_user(open_memory, location):
    memory = open_memory(location, retention=timedelta(days=30))
    bob = memory.bind(user="bob")
    bob.traces.share(populate(bob, "quagga").id)
    memory.shared.remember("Policy")
    memory.remember("Old", at=time.time() - 31 * 86400)
    memory.maintain()
    assert memory.list() == [] and all(contents(bob).values())

    memory.maintain(now=datetime.now(UTC) + timedelta(days=31))
    assert [name for name, left in contents(bob).items() if left] == ["tools"]
    assert texts(memory.shared.list()) == ["Policy"] and memory.traces.similar("quagga task") == []
    with pytest.raises(ValueError, match="timedelta"):
        open_memory(retention=30)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_store_its_backup_and_its_export_are_private_to_their_owner(memory, folder, tmp_path):
    memory.backup(tmp_path / "copy")
    memory.export(tmp_path / "export")
    assert [path.stat().st_mode & 0o077 for path in (folder, tmp_path / "copy", tmp_path / "export")] == [0, 0, 0]


def test_a_thread_takes_only_the_facts_that_came_from_it_alone(open_memory):
    facts = ["Known before", "Confirmed after", "Only said there"]
    memory = open_memory(extractor=lambda messages: [(fact, [messages[0].id]) for fact in facts])
    memory.remember(facts[0])
    memory.thread("t").add(user("Hello"))
    memory.thread("t").close()
    memory.remember(facts[1])
    assert memory.thread("t").erase().memories == 1 and sorted(texts(memory.list())) == sorted(facts[:2])


def test_a_window_in_an_untracked_key_stays_out_of_checkpoints(memory, folder):
    class State(MessagesState):
        prompt: Annotated[list, UntrackedValue]

    def answer(state):
        return {"messages": [("ai", str("quagga" in state["prompt"][0].text))]}

    record, graph = memory.remember("quagga lives here"), StateGraph(State)
    graph.add_sequence([("recall", recall_node(memory, into="prompt")), answer]).add_edge(START, "recall")
    agent = graph.compile(checkpointer=RetentiveSaver(memory))
    assert (
        agent.invoke({"messages": ["who lives here?"]}, {"configurable": {"thread_id": "t"}})["messages"][1].text
        == "True"
    )
    memory.forget(record.id)
    memory.maintain()
    assert remains(folder, "quagga") == []
