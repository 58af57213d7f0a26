import json
import threading

import pytest

from populated import contents, graph, populate
from retentive import FormatVersionError, InvalidInputError
from support import texts, user


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export.jsonl"


@pytest.fixture
def fresh(open_memory, tmp_path):
    return open_memory(tmp_path / "fresh", user=None)


def test_a_whole_store_comes_back_as_it_was(stored, fresh, file):
    populate(stored, "kestrel")
    bob = stored.bind(user="bob")
    bob.traces.share(populate(bob, "quagga").id)
    stored.shared.remember("Policy")
    config = {"configurable": {"thread_id": "hosted", "user_id": "cy"}}
    graph(stored).invoke({"messages": ["Hello"]}, config)
    exported = stored.export(file, all_users=True)

    assert fresh.import_files(file, trust=True).restored == sum(exported.entries.values())
    assert fresh.users() == ["ada", "bob", "cy"] and exported.users == 3
    for name in ("ada", "bob"):
        assert contents(fresh.bind(user=name)) == contents(stored.bind(user=name))
        assert texts(fresh.bind(user=name).search("new fact")) == texts(stored.bind(user=name).search("new fact"))
    assert fresh.shared.list() == stored.shared.list() and fresh.traces.similar("quagga task")
    assert texts(graph(fresh.bind(user="ada")).get_state(config).values["messages"]) == ["Hello", "ok"]
    assert fresh.import_files(file, trust=True).restored == 0
    with pytest.raises(InvalidInputError, match="whole store"):
        fresh.bind(user="ada").import_files(file)


def test_a_users_export_holds_only_theirs_and_may_go_to_another_name(memory, fresh, file):
    populate(memory, "kestrel")
    memory.bind(user="bob").remember("quagga")
    memory.export(file)
    fresh.bind(user="eve").import_files(file, trust=True)
    assert "quagga" not in file.read_text() and fresh.users() == ["eve"]
    assert contents(fresh.bind(user="eve")) == contents(memory)


def test_code_comes_back_only_with_trust(memory, fresh, file):
    populate(memory, "kestrel")
    memory.export(file)
    assert fresh.import_files(file).untrusted == 2
    cautious = contents(fresh.bind(user="ada"))
    assert cautious["checkpoints"] == [] and [source for _, source in cautious["tools"]] == [None, None]
    assert fresh.import_files(file, trust=True).restored == 2
    assert contents(fresh.bind(user="ada")) == contents(memory)


def test_an_old_export_winds_nothing_back_and_a_newer_one_catches_up(memory, fresh, file):
    populate(memory, "kestrel")
    memory.export(file)
    fresh.import_files(file, trust=True)
    memory.remember("Later", key="fact")
    memory.thread("t").add(user("Later"))
    before = contents(memory)
    memory.import_files(file)
    assert contents(memory) == before
    memory.export(file)
    fresh.import_files(file)
    assert contents(fresh.bind(user="ada")) == before


def test_a_key_that_is_taken_stops_the_whole_import(memory, fresh, file):
    memory.remember("Harmless")
    memory.bind(user="bob").remember("Theirs", key="seat")
    fresh.bind(user="bob").remember("Mine", key="seat")
    memory.export(file, all_users=True)
    with pytest.raises(InvalidInputError, match="'seat'"):
        fresh.import_files(file)
    assert fresh.users() == ["bob"]


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: lines[:1] + lines[2:], "lost or gained"),
        (lambda lines: [lines[0], "[]", *lines[2:]], "line 2: This is not a line"),
        (lambda lines: [lines[0], lines[1].replace('"record",', '"erasure",'), *lines[2:]], "line 2: Unknown type"),
        (lambda lines: [lines[0], lines[1].replace('"id": "', '"id": "\''), *lines[2:]], "line 2: .* ids"),
        (lambda lines: [lines[0], lines[1].replace('"at": "', '"at": "x'), *lines[2:]], "line 2: Cannot store"),
        (lambda lines: [line.replace('"tip": "', '"tip": "x') for line in lines], "'t' refers to a message"),
        (lambda lines: [json.dumps({"retentive_export": "one"}), *lines[1:]], "line 1: an export starts"),
        (lambda lines: [json.dumps({"retentive_export": 99}), *lines[1:]], "format 99"),
    ],
)
def test_a_damaged_export_is_refused_whole(memory, fresh, file, damage, complaint):
    memory.remember_many(["One", "Two"])
    memory.thread("t").add(user("Three"))
    memory.export(file)
    file.write_text("\n".join(damage(file.read_text().splitlines())))
    with pytest.raises((InvalidInputError, FormatVersionError), match=complaint):
        fresh.import_files(file)
    assert fresh.users() == []


def test_a_backup_of_a_busy_store_has_every_earlier_write_and_no_half_batch(stored, open_memory, tmp_path):
    populate(stored, "kestrel")
    before, busy, stop = contents(stored), stored.bind(user="bob"), threading.Event()

    def write():
        while not stop.wait(0.01):
            busy.thread("t").add([user("first"), user("second")])
            busy.space.store.housekeeping.maintain(wait=False)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        copies = [stored.backup(tmp_path / f"copy{number}") for number in range(3)]
    finally:
        stop.set()
        writer.join()
    for copy in map(open_memory, copies):
        said = texts(copy.bind(user="bob").thread("t").history())
        assert contents(copy) == before and said == ["first", "second"] * (len(said) // 2)
        assert copy.remember("kestrel newer", key="fact").version == 3 and all(each.ok for each in copy.doctor())


def test_a_backup_overwrites_nothing(memory, folder, tmp_path):
    for place in (tmp_path, folder / "inside"):
        with pytest.raises(InvalidInputError, match=r"new folder|outside"):
            memory.backup(place)


def test_what_is_forgotten_or_expired_does_not_travel(memory, fresh, file):
    record = memory.remember("quagga lives here")
    assert memory.before_run("who lives here?", thread="t").context.items
    memory.forget(record.id)
    memory.remember("okapi one", key="door")
    memory.remember("okapi two", key="door", expires="2001-01-01")
    memory.remember("Current", key="door")
    memory.export(file)
    assert "quagga" not in file.read_text() and "okapi" not in file.read_text()
    fresh.bind(user="ada").remember("Expired here", key="door", expires="2001-01-01")
    fresh.import_files(file)
    assert texts(fresh.bind(user="ada").list()) == ["Current"]


def test_a_memory_that_changed_in_both_places_keeps_its_local_history(memory, fresh, file):
    record, other = memory.remember("Oslo", key="city"), fresh.bind(user="ada")
    memory.export(file)
    other.import_files(file)
    memory.remember_many(["Rome", "Paris"], key="city")
    other.remember("Lisbon", key="city")
    memory.export(file)
    other.import_files(file)
    assert texts(other.versions(record.id)) == ["Oslo", "Lisbon"]


def test_an_export_overwrites_no_other_kind_of_file(memory, file):
    file.write_text("[]")
    with pytest.raises(InvalidInputError, match="left alone"):
        memory.export(file)
