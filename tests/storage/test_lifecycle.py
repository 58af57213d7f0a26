"""Every kind of entry, whichever module declares it, is exported and erased as it says."""

import json

import pytest

from populated import populate
from retentive import Erased, Message
from retentive.adapters import Sessions, SessionState
from retentive.context.sizes import size_of
from retentive.context.tokens import count_tokens
from retentive.data.statements.entries import ImportUnderWay
from retentive.storage.entry import Entry
from support import assistant, call, result

ABOUT_THE_STORE = {"apikey", "coverage", "embedder", "erasure", "erased", "erased_at", "probe", "purged", "round"}
NOT_EXPORTED = {"user", "statement", "extracted", "shrinking", "ratio", "importing"}
"""An export names the user on every line, and the rest is worked out again."""


@pytest.fixture
def full(memory):
    populate(memory, "kestrel")
    memory.tools(["pause_heartbeats"])[-1](minutes=5)
    memory.thread("edited").add([Message("user", "one", id="1"), Message("user", "two", id="2")])
    memory.thread("edited").add(Message("user", "uno", id="1"))
    memory.forget(memory.thread("brief").add(Message("user", "Oops"))[0].id)
    memory.thread("brief").add(Message("user", "I am allergic to peanuts"))
    memory.pin(memory.profile().items[0].statement)
    memory.space.write(lambda batch: batch.put(ImportUnderWay(until=0)))
    sessions, state = Sessions(memory, "app"), SessionState(user={"seat": "aisle"})
    sessions.create("s", "app/s", state, 0)
    sessions.append("s", ["{}"], state, 1, messages={}, check=float)
    for step in range(6):
        with memory.before_run("Read on", thread="long", max_tokens=1000) as run:
            run.record(Message("assistant", "ok", input_tokens=2 * sum(size_of(m, count_tokens) for m in run.window())))
            run.record([assistant(None, call("c", "sh", command=f"./part {step}")), result("c", "line\n" * 150)])
    return memory


def stored_types(memory):
    return {row.type for row in memory.space.store.scan(memory.space.owner)}


def test_the_fixture_has_every_kind_of_entry_that_a_user_can_have(full):
    assert stored_types(full) == Entry.lifecycles().keys() - ABOUT_THE_STORE


def test_every_kind_is_exported_and_comes_back(full, open_memory, tmp_path):
    full.export(tmp_path / "all.jsonl")
    types = {json.loads(line).get("type") for line in (tmp_path / "all.jsonl").read_text().splitlines()}
    assert stored_types(full) - types == NOT_EXPORTED

    elsewhere = open_memory(tmp_path / "elsewhere")
    elsewhere.import_files(tmp_path / "all.jsonl")
    elsewhere.profile()
    assert stored_types(elsewhere) == stored_types(full) - {"shrinking", "ratio", "importing"}


def test_every_kind_is_erased_and_each_count_has_a_kind(full):
    erased = full.erase()
    assert stored_types(full) == set()
    counted = {lifecycle.erased_as for lifecycle in Entry.lifecycles().values()} - {None}
    assert counted | {"checkpoints"} == set(Erased.__slots__) and all(getattr(erased, name) for name in counted)
