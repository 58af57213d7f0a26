"""`cache_mb` counts what is really held, and holds."""

import gc
import tracemalloc

import pytest

from retentive import Message, ToolCall
from retentive.data.threads.tree import MessageTree
from retentive.storage import partition, store
from support import texts
from synthetic import SumOfWords, sentences

SAID = sentences(1200, 0)


def take_turns(memory, count, *, users=1, max_tokens=1500):
    for number in range(count):
        one = memory.bind(user=f"user {number % users}")
        with one.before_run(f"I like {SAID[number]}", thread="t", max_tokens=max_tokens) as run:
            run.window()
            run.record(Message("assistant", tool_calls=[ToolCall("look_up", {"number": number}, id=f"c{number}")]))
            run.record([Message("tool", SAID[-number], tool_call_id=f"c{number}"), Message("assistant", "Here 🙂")])


@pytest.mark.slow
@pytest.mark.parametrize("users", [1, 30])
def test_the_count_is_close_to_what_dropping_the_cache_frees(open_memory, users):
    memory = open_memory(embedder=SumOfWords())
    take_turns(memory, 60, users=users)
    memory.space.store.worker.stop()
    memory.space.store.clear_cache()
    tracemalloc.start()
    try:
        take_turns(memory, 30, users=users)
        counted, _ = memory.space.store.cache.size, gc.collect()
        before = tracemalloc.get_traced_memory()[0]
        memory.space.store.clear_cache()
        gc.collect()
        freed = before - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 0.9 * freed <= counted <= 1.6 * freed


def test_a_dropped_user_is_freed_without_the_garbage_collector(open_memory):
    memory = open_memory(embedder=SumOfWords())
    take_turns(memory, 4, users=2)
    memory.space.store.worker.stop()
    gc.collect()
    gc.disable()
    try:
        held = len(memory.space.store.cache.partitions())
        existing = sum(isinstance(each, partition.Partition) for each in gc.get_objects())
        memory.space.store.clear_cache()
        assert sum(isinstance(each, partition.Partition) for each in gc.get_objects()) == existing - held
    finally:
        gc.enable()


def test_a_user_with_few_but_large_rows_leaves_memory(open_memory, monkeypatch):
    monkeypatch.setattr(store, "LEAST_PARTITION_BYTES", 0)
    monkeypatch.setattr(partition, "_SHED_AGAIN_AFTER", 0)
    memory = open_memory(cache_mb=2, embedder=False)
    for number, said in enumerate(SAID[:100]):
        memory.thread(f"t{number}").add(Message("user", said, metadata={"padding": "x" * 50_000}))
    for said in SAID[:3]:
        assert memory.search(said)[0].text == said
    with memory.space.read() as held:
        assert not held.resident


def test_searching_a_large_user_holds_only_so_many_rows(open_memory, monkeypatch):
    monkeypatch.setattr(store, "RESIDENT_ROWS", 300)
    monkeypatch.setattr(partition, "_MOST_LOOSE", 100)
    with open_memory(embedder=SumOfWords()) as writer:
        writer.remember_many(SAID)
    memory = open_memory(embedder=SumOfWords())
    for said in SAID[:40]:
        assert memory.search(said)[0].text == said
    with memory.space.read() as held:
        assert len(held.rows()) < 200


def test_a_thread_that_was_closed_to_make_room_goes_on(open_memory, monkeypatch):
    for name, value in ((store, "RESIDENT_ROWS"), (partition, "_MOST_LOOSE"), (partition, "_MOST_THREADS")):
        monkeypatch.setattr(name, value, 2)
    memory = open_memory(embedder=False)
    for number in range(12):
        memory.after_run(memory.before_run(f"ask {number}", thread=f"t{number % 4}"), f"answer {number}")
    expected = [f"{what} {number}" for number in (0, 4, 8) for what in ("ask", "answer")]
    assert texts(memory.thread("t0").history()) == expected and not memory.stats().problems


@pytest.mark.parametrize("limit", ["rows", "bytes"])
def test_an_open_thread_is_not_read_again_when_its_user_leaves_memory(open_memory, monkeypatch, limit):
    monkeypatch.setattr(store, "LEAST_PARTITION_BYTES", 0)
    monkeypatch.setattr(partition, "_SHED_AGAIN_AFTER", 0)
    if limit == "rows":
        monkeypatch.setattr(store, "RESIDENT_ROWS", 40)
    memory = open_memory(cache_mb=2 if limit == "bytes" else 512, embedder=False)
    fact, thread = memory.remember("The boiler was serviced in March."), memory.thread("long")
    thread.add(Message("user", SAID[0]))
    with memory.space.read() as held:
        assert held.resident
        tree = MessageTree.of(held, "long")
    for said in SAID[1:100]:
        thread.add(Message("user", said, metadata={"padding": "x" * 50_000}))
    with memory.space.read() as held:
        assert not held.resident and held.peek(fact.id) is None
        assert MessageTree.of(held, "long") is tree
    assert texts(thread.history()) == SAID[:100]
    assert memory.search("boiler serviced")[0].id == fact.id
    assert memory.search(SAID[70])[0].text == SAID[70]
