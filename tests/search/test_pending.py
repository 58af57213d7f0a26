"""A run's writes are acknowledged before they are indexed, and nobody can tell."""

import threading
import time

import pytest

from retentive import EmbedderMismatchError, Message, StoreError, ToolCall
from retentive.search.indexing.pending import index_pending
from retentive.storage.rows import PENDING, Where
from support import WordEmbedder, remains, run_python, texts

CALL = Message("assistant", tool_calls=[ToolCall("look_up", {"parcel": "ZX-4471"}, id="c")])
RESULT = Message("tool", "It is at the depot in Tromsø", tool_call_id="c")
ANSWER = "Your kettle arrives on Friday"


class Watched(WordEmbedder):
    """Notes which thread embeds each text."""

    def __init__(self):
        super().__init__()
        self.threads = {}

    def embed(self, given):
        self.threads |= dict.fromkeys(given, threading.current_thread())
        return super().embed(given)


def take_a_turn(memory, thread="t", request="Where is my parcel?"):
    run = memory.before_run(request, thread=thread)
    run.record([CALL, RESULT])
    memory.after_run(run, ANSWER)


def pending(memory):
    return memory.space.store.backend.count(Where(model=PENDING))


def test_a_turn_waits_for_no_embedding_but_the_requests(open_memory, lulls):
    memory = open_memory(embedder=(embedder := Watched()))
    take_a_turn(memory)
    deadline = time.monotonic() + 60
    while pending(memory) and time.monotonic() < deadline:
        time.sleep(0.005)
    here = threading.current_thread()
    assert embedder.threads["Where is my parcel?"] is here
    assert here not in (embedder.threads[RESULT.text], embedder.threads[ANSWER])
    assert not any("ZX-4471" in text for text in embedder.threads)
    assert memory.search("ZX-4471")[0].text.startswith("look_up") and not memory.stats().problems


def test_another_handle_finds_by_meaning_what_is_still_pending(stored, open_memory, location):
    take_a_turn(stored)
    assert pending(stored) == 3 * stored.space.store.backend.commits_quickly
    assert not stored.stats().problems and all(finding.ok for finding in stored.doctor())
    reader = open_memory(location)
    [hit] = reader.search("kettle", 1)
    assert hit.text == ANSWER and hit.why["meaning"] > 0
    assert pending(stored) == 0 and not reader.space.store.is_writer


def test_a_handle_without_the_stores_embedder_leaves_the_rows_to_one_that_has_it(memory, open_memory):
    early = open_memory(embedder=WordEmbedder("other"))  # the store has no embedder yet to refuse it for
    take_a_turn(memory, request="Where is my kettle?")
    with pytest.raises(EmbedderMismatchError):
        early.search("kettle")
    keywords_only = open_memory(embedder=False)
    assert keywords_only.search("arrives")[0].text == ANSWER
    assert texts(keywords_only.repeats(memory.thread("t").history()[0].id)) == [ANSWER]
    assert pending(memory) == 3 and "meaning" in memory.search("kettle")[0].why


def test_a_store_that_takes_no_writes_is_still_searched_whole(memory, monkeypatch):
    def refuse(*arguments):
        raise StoreError("It is read-only.")

    take_a_turn(memory)
    with monkeypatch.context() as patch:
        patch.setattr(memory.space.store.backend, "commit", refuse)
        assert memory.search("kettle")[0].text == ANSWER
        assert "read-only" in memory.stats().problems[0]
    assert memory.search("kettle")[0].text == ANSWER and not memory.stats().problems


def test_a_kill_before_the_indexing_loses_nothing(open_memory, folder):
    code = """
        import os
        from retentive.storage import worker
        from support import WordEmbedder
        worker.QUIET_SECONDS = 60
        memory = Memory(sys.argv[1], user="ada", embedder=WordEmbedder())
        memory.after_run(memory.before_run("Where is my parcel?", thread="t"), sys.argv[2])
        os._exit(0)
    """
    run_python(code, folder, ANSWER)
    memory = open_memory()
    assert pending(memory) == 1 and "meaning" in memory.search("kettle")[0].why


def test_closing_indexes_what_is_left(open_memory):
    with open_memory() as memory:
        take_a_turn(memory)
    assert pending(open_memory()) == 0


def test_messages_of_one_moment_keep_their_order(memory):
    at = "2025-03-01T10:00:00"
    for number in range(3):
        run = memory.before_run(Message("user", f"ask {number}", at=at), thread="t")
        memory.after_run(run, [Message("assistant", f"answer {number}", at=at)])
    memory.search("answer")
    assert texts(memory.list(role=["user", "assistant"]))[::-1] == texts(memory.thread("t").history())


def test_what_is_forgotten_while_it_is_pending_does_not_come_back(memory, folder):
    take_a_turn(memory)
    memory.forget(memory.thread("t").history()[-1].id)
    memory.maintain()
    assert ANSWER not in texts(memory.search("kettle")) and remains(folder, "kettl") == []


def test_a_run_that_raises_faults_meets_the_embedders_itself(open_memory):
    memory = open_memory(on_error="raise")
    take_a_turn(memory)
    assert pending(memory) == 0


class Gated(WordEmbedder):
    """Runs a step of the test in the middle of embedding the tool's result."""

    step = None

    def embed(self, given):
        if RESULT.text in given and self.step:
            step, self.step = self.step, None
            step()
        return super().embed(given)


def test_a_cache_that_is_cleared_during_the_indexing_is_read_anew(open_memory):
    def interrupt():
        with pytest.raises(KeyboardInterrupt), memory.space.read():
            raise KeyboardInterrupt

    memory = open_memory(embedder=(embedder := Gated()))
    take_a_turn(memory)
    embedder.step = interrupt
    assert memory.search("kettle")[0].text == ANSWER and embedder.step is None
    take_a_turn(memory, request="And now?")
    assert len(open_memory().thread("t").history()) == 8


def test_indexing_that_loses_a_race_embeds_nothing_under_the_lock(open_memory):
    memory = open_memory(embedder=(embedder := Gated()))
    run = memory.before_run("Where is my parcel?", thread="t")
    run.record([CALL, RESULT])
    embedder.step = lambda: run.record(Message("assistant", ANSWER))
    index_pending(memory.space.store, memory.space.engine.indexer, memory.space.owner)
    assert pending(memory) == 1
