import random

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from retentive.data.checkpoints import across_threads
from retentive_integrations.langgraph import RetentiveSaver


def save(saver, checkpoints):
    for number, checkpoint in enumerate(checkpoints):
        saver.put({"configurable": {"thread_id": f"t{number % 30}", "checkpoint_ns": ""}}, checkpoint, {}, {})


@pytest.mark.parametrize("ids", ["as made", "copied in any order", "not UUIDs"])
def test_all_threads_are_listed_by_falling_id(memory, monkeypatch, ids):
    monkeypatch.setattr(across_threads, "_FIRST_ROWS", 4)
    checkpoints = [empty_checkpoint() | ({"id": f"c{n}"} if ids == "not UUIDs" else {}) for n in range(60)]
    save(saver := RetentiveSaver(memory), checkpoints if ids == "as made" else random.Random(0).sample(checkpoints, 60))
    save(RetentiveSaver(memory.bind(user="bob")), [empty_checkpoint()])
    listed = [each.checkpoint["id"] for each in saver.list(None)]
    assert listed == sorted((each["id"] for each in checkpoints), reverse=True)


def test_the_latest_is_found_without_opening_other_threads(stored, open_memory, location, monkeypatch):
    monkeypatch.setattr(across_threads, "_FIRST_ROWS", 4)
    monkeypatch.setattr(across_threads, "_FEW_THREADS", 2)
    save(RetentiveSaver(stored), (empty_checkpoint() for _ in range(6)))
    [latest] = RetentiveSaver(reader := open_memory(location)).list(None, limit=1)
    assert latest.config["configurable"]["thread_id"] == "t5"
    assert sum(each.owner.startswith("c") for each in reader.space.store.cache.partitions()) == 1


def test_a_write_from_a_stale_cache_loses_nothing(stored, open_memory, location):
    one, other = RetentiveSaver(stored), RetentiveSaver(open_memory(location))
    for saver in (one, other, one, other):
        save(saver, [empty_checkpoint()])
    assert len([*one.list(None)]) == len([*other.list(None)]) == 4
    other.delete_thread("t0")
    save(other, [empty_checkpoint()])
    one.delete_thread("t0")
    assert [*other.list(None)] == []
