"""Upkeep when many processes share a store. Each open memory here stands for one."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from retentive.data.statements import extraction
from retentive.maintenance.rounds import run_round
from retentive.storage import worker
from retentive.storage.rows import Where
from support import clock_ahead, run_python, texts, user

DAY = 25 * 3600


class Extractor:
    def __init__(self):
        self.calls, self.fails = [], False

    def __call__(self, messages):
        self.calls.append(messages[0].text)
        time.sleep(0.01)
        if self.fails:
            raise ConnectionError("429")
        return [(f"Said {messages[0].text}", [messages[0].id])]


def add_threads(memory, count):
    for number in range(count):
        memory.thread(f"t{number}").add(user(f"word{number}"))


def start_upkeep(memory):
    """Does what a write leads to a few seconds later, and returns the thread that sees to idle threads."""
    memory.bind(user="other").remember(str(time.time()))
    memory.space.store.worker._work_once()
    return memory.space.store.worker._errand


def test_three_workers_distil_each_thread_once(open_memory, location):
    extractor, count = Extractor(), 50 if location.startswith(("/", "postgres")) else 3
    workers = [open_memory(location, extractor=extractor, embedder=False) for _ in range(3)]
    add_threads(workers[0], count)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda worker: worker.maintain(now=time.time() + DAY), workers))
    assert len(extractor.calls) == len(workers[0].list(limit=100)) == count
    assert all(len(workers[0].thread(f"t{number}").summaries()) == 1 for number in range(count))


def test_one_round_closes_every_idle_thread(memory):
    add_threads(memory, 120)
    with clock_ahead(DAY):
        start_upkeep(memory).join()
    assert all(memory.thread(f"t{number}").summaries() for number in range(120))


def test_a_failed_extractor_is_tried_again_after_longer_and_longer(open_memory):
    extractor, calls = Extractor(), []
    extractor.fails = True
    add_threads(open_memory(), 1)
    for minutes in range(0, 67, 11):
        extractor.fails = minutes < 60
        with clock_ahead(DAY + minutes * 60):
            start_upkeep(memory := open_memory(extractor=extractor)).join()
        calls.append(len(extractor.calls))
    assert calls == [1, 2, 3, 3, 4, 4, 4]
    memory.maintain()
    assert texts(memory.list()) == ["Said word0"] and len(memory.thread("t0").summaries()) == 1


def test_the_extractor_sees_a_thread_that_was_closed_without_it(memory, open_memory):
    add_threads(memory, 2)
    memory.thread("t0").close()
    memory.maintain(now=time.time() + DAY)
    application = open_memory(extractor=(extractor := Extractor()))
    application.maintain()
    application.maintain()
    assert sorted(extractor.calls) == ["word0", "word1"]


def test_a_new_extractor_is_not_sent_the_distant_past(memory, open_memory):
    add_threads(memory, 1)
    memory.thread("t0").close()
    with clock_ahead(31 * DAY):
        open_memory(extractor=(extractor := Extractor())).maintain()
    assert extractor.calls == []


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_call_in_flight_delays_no_fork_or_close_and_its_lease_runs_out(open_memory):
    called, answer, returned = threading.Event(), threading.Event(), threading.Event()

    def stalling(messages):
        called.set()
        answer.wait(20)
        returned.set()
        return [("Too late", [messages[0].id])]

    memory, other = open_memory(extractor=stalling), open_memory(extractor=(extractor := Extractor()))
    add_threads(memory, 3)
    with clock_ahead(DAY):
        errand = start_upkeep(memory)
        assert called.wait(20)
        os.waitpid(os.fork() or os._exit(0), 0)
        memory.close()
        assert not returned.is_set()
        answer.set()
        errand.join()
        other.maintain()
        assert len(extractor.calls) == 2
    with clock_ahead(DAY + 600):
        other.maintain()
    assert sorted(texts(other.list())) == ["Said word0", "Said word1", "Said word2"]


def test_an_exit_does_not_wait_for_the_extractor(folder):
    code = """
        import threading, support, retentive.storage.worker
        retentive.storage.worker._PAUSE_SECONDS = 0.01
        called = threading.Event()
        def extractor(messages):
            called.set()
            threading.Event().wait(30)
            print("waited for")
        memory = Memory(sys.argv[1], embedder=False, extractor=extractor)
        with support.clock_ahead(90000):
            memory.thread("t").add(support.user("Hello"))
            print(called.wait(30))
    """
    assert run_python(code, folder) == "True\n"


def test_reading_changes_nothing(open_memory, location):
    with open_memory(location) as writer:
        add_threads(writer, 1)
        writer.remember("Passing", expires=time.time() + 60)
        writer.profile()
    backend = open_memory(location).space.store.backend
    before = backend.select(Where(tombstones=True))
    with clock_ahead(DAY), open_memory(location) as reader:
        assert reader.users() and reader.search("word0") and reader.stats().threads
        reader.space.store.worker._work_once()
    assert backend.select(Where(tombstones=True)) == before


def test_what_a_read_works_out_and_stores_starts_no_upkeep(memory, open_memory):
    memory.thread("t").add(user("I am allergic to peanuts"))
    reader = open_memory()
    assert "peanuts" in str(reader.profile()) and reader.space.store.written and not reader.space.store.is_writer


def test_one_process_takes_each_round_and_a_failed_one_comes_again_sooner(open_memory):
    stores, work = [open_memory().space.store for _ in range(3)], Mock(side_effect=[OSError, OSError, True, True])
    calls = []
    for seconds in (0, 70, 140, 200, 700, 900):
        with clock_ahead(seconds):
            for store in stores:
                run_round(store, "job", 600, work)
        calls.append(work.call_count)
    assert calls == [1, 2, 2, 3, 3, 4]


def test_a_writer_that_outpaces_the_reading_of_statements_does_not_hold_up_the_flush(memory, monkeypatch):
    store, read, flushed, readings = memory.space.store, extraction._read, threading.Event(), []

    def read_while_more_is_written(engine, sources):
        if len(readings) < 50 and not flushed.is_set():
            readings.append(sources)
            memory.thread("t").add(user(f"I live at number {len(readings)}"))
        return read(engine, sources)

    monkeypatch.setattr(worker, "_URGENT_ROWS", 10)
    monkeypatch.setattr(extraction, "_read", read_while_more_is_written)
    monkeypatch.setattr(store.housekeeping, "maintain", lambda wait: flushed.set() or True)
    memory.thread("t").add([user(f"I own {number} cats") for number in range(10)])
    assert flushed.wait(60) and 0 < len(readings) < 50
