"""Partitions too large to be resident. The threshold is lowered, and resident search is the reference."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from retentive import Message, ToolCall
from retentive.data.threads.entries import Node
from retentive.editing.forgetting import forget
from retentive.editing.targets import Part
from retentive.search.large import building, layout
from retentive.search.large.snapshots import Snapshot
from retentive.storage import store
from retentive.storage.owners import SETTINGS
from retentive.storage.rows import Row
from support import clock_ahead, remains, texts
from synthetic import SumOfWords, questions, sentences

FILLER = sentences(1500, 0)


@pytest.fixture(autouse=True)
def _low_thresholds(monkeypatch):
    monkeypatch.setattr(store, "RESIDENT_ROWS", 1000)


@pytest.fixture
def large(open_memory, location):
    memory = open_memory(location, embedder=SumOfWords())
    memory.remember_many(FILLER)
    return memory


def test_it_finds_what_exact_search_does(large, open_memory, location, monkeypatch):
    asked = questions(FILLER, 20, 0)
    found = [texts(large.search(question, 3)) for question in asked]
    assert large.space.store.search_tables.search_table_names()
    monkeypatch.setattr(store, "RESIDENT_ROWS", 10_000)
    resident = open_memory(location, embedder=SumOfWords())
    exact = [texts(resident.search(question, 3)) for question in asked]
    assert [hits[0] for hits in found] == [hits[0] for hits in exact]
    assert sum(len({*one} & {*other}) for one, other in zip(found, exact, strict=True)) >= 0.9 * 60


@pytest.mark.slow
@pytest.mark.parametrize("indexed", [False, True])
def test_changes_filters_times_and_neighbours_work_before_and_after_indexing(large, open_memory, location, indexed):
    reader = open_memory(location, embedder=SumOfWords())
    doomed, stale = reader.search(FILLER[0])[0], reader.search(FILLER[1])[0]
    large.forget(doomed.id)
    large.update(stale.id, "copper kettle")
    large.remember("tax deadline", tags=["rare"], at="2024-03-05", discovered="2024-01-01")
    large.remember(" ".join(FILLER[100:140]) + " Parcel ZX-4471 was lost.", key="long")
    large.thread("t").add([Message("user", "Where is the violin?"), Message("assistant", "Under the stairs.")])
    if indexed:
        large.remember_many(sentences(2000, 1))
        large.maintain()

    assert FILLER[0] not in texts(reader.search(FILLER[0])) and FILLER[1] not in texts(reader.search(FILLER[1]))
    assert reader.search("copper kettle")[0].id == stale.id
    assert doomed.id not in [hit.id for hit in open_memory(location, embedder=SumOfWords()).search(FILLER[0])]
    for narrowed in ({"tags": "rare"}, {"until": "2025-01-01"}, {"discovered_since": "2023-01-01"}):
        assert texts(reader.search(FILLER[2], **narrowed)) == ["tax deadline"]
    assert reader.search("what happened yesterday", now=datetime(2024, 3, 6, tzinfo=UTC))[0].text == "tax deadline"
    assert "ZX-4471" in reader.search("ZX-4471")[0].text
    assert "Under the stairs." in texts(reader.search("Where is the violin?", 2))
    assert "copper kettle" in reader.context("copper kettle").text
    assert texts(reader.remember(f"{FILLER[3]} indeed").similar)[0] == FILLER[3]
    assert len(reader.list(limit=2)) == 2 and reader.stats().memories == 1502 + 2000 * indexed


@pytest.mark.slow
def test_upkeep_builds_the_table_and_erasure_reaches_it(open_memory, folder):
    memory = open_memory(embedder=False)
    memory.thread("t").add(Message("user", "quagga"))
    memory.remember_many(FILLER)
    memory.maintain()
    assert remains(folder / "search", "quagga") and texts(memory.search("quagga")) == ["quagga"]

    memory.thread("t").erase()
    assert remains(folder, "quagga") == [] and memory.search(FILLER[0])[0].text == FILLER[0]
    assert memory.erase().memories == len(FILLER)
    memory.remember("A kettle")
    assert texts(memory.search("kettle")) == ["A kettle"]
    assert remains(folder, FILLER[0].split()[0]) == list(folder.glob("search/*")) == []


def test_a_lost_table_or_a_new_embedder_means_a_rebuild(open_memory, folder):
    with open_memory(embedder=SumOfWords()) as memory:
        memory.shared.remember_many(FILLER)
    shutil.rmtree(folder / "search")
    assert open_memory(embedder=SumOfWords()).search(FILLER[0])[0].text == FILLER[0]
    assert "meaning" in open_memory(reindex=True).search(FILLER[0])[0].why
    assert len(list(folder.glob("search/*"))) == 1


def test_the_cache_keeps_to_its_cap(open_memory):
    memory = open_memory(cache_mb=2)
    for name in range(12):
        memory.bind(user=name).remember_many(FILLER[:200])
    held = memory.space.store.cache.partitions()
    assert 1 << 20 < sum(partition.size for partition in held) <= 2 << 20
    assert memory.bind(user=0).search(FILLER[0])[0].text == FILLER[0]


@pytest.mark.slow
def test_a_purge_leaves_another_machines_build_alone(open_memory, folder):
    memory = open_memory(folder.as_uri(), embedder=False)
    first, *_ = memory.remember_many(FILLER)
    unpublished = memory.space.store.search_tables.search_table(f"{memory.space.owner}-building")
    unpublished.build([[(7, b"part")]])
    memory.forget(first.id)
    memory.maintain()
    assert unpublished.read([7]) == [(7, b"part")]


@pytest.mark.slow
def test_a_turn_reads_what_is_current_and_not_the_tables_copy(large, open_memory, location):
    for number, task in enumerate(["Reset the quagga router", "Reset the okapi router"]):
        large.traces.record(task, [ToolCall(f"reset_{number}", {"host": "h"}, result="ok")], success=True)
    large.thread("old").add([Message("user", "My kettle is copper. My teapot is green.")])
    large.maintain()
    reader = open_memory(location, embedder=SumOfWords())
    assert "succeeded with: reset_0(host)" in reader.context("Reset the quagga router").text
    assert "copper" in reader.context("My kettle is copper. My teapot is green.").text

    large.traces.grade(large.traces.similar("Reset the quagga router")[0].id, False)
    large.update(large.thread("old").history()[0].id, "My kettle is steel. My teapot is green.")
    for memory in (reader, open_memory(location, embedder=SumOfWords())):
        assert "succeeded with: reset_0" not in memory.context("Reset the quagga router").text
        context = memory.context("My kettle is copper. My teapot is green.")
        assert "steel" in context.text and not any("copper" in hit.text for hit in (*context.items, *context.dropped))


def test_the_table_has_a_copy_of_a_long_text(open_memory):
    memory = open_memory(embedder=SumOfWords())
    memory.remember_many(FILLER)
    memory.thread("old").add([Message("assistant", " ".join([*FILLER[:200], "The quagga router is reset."]))])
    assert "quagga" in memory.search("quagga router")[0].text  # which builds the table
    with memory.space.read() as partition:
        [row] = partition.of_type(Node.TYPE)
        assert row.size > 50_000 and partition.shortcut.rows_with_ids([row.id]) == {row.id: row}


def test_long_texts_are_sent_to_the_table_in_parts_of_limited_size(monkeypatch):
    monkeypatch.setattr(building, "_SIZE_PER_PART", 300_000)
    rows = [Row("ada", f"n{number}", type=Node.TYPE, body="word " * 20_000) for number in range(40)]
    parts = [dict(part) for part in building.TableBuilder("", with_copies=True).parts([rows])]
    assert max(sum(map(len, part.values())) for part in parts) < 400_000
    assert all(any(layout.key(layout.Kind.ID, row.id) in part for part in parts) for row in rows)


def test_a_table_of_several_segments_finds_the_same(open_memory, monkeypatch):
    monkeypatch.setattr(building, "_ROWS_PER_PART", 100)
    monkeypatch.setattr(building, "_WORDS_PER_SEGMENT", 3000)
    with open_memory(embedder=SumOfWords()) as writer:
        writer.thread("t").add([Message(("user", "assistant")[at % 2], said) for at, said in enumerate(FILLER)])
    for weights in ({"wording": 0}, {"meaning": 0}):
        memory = open_memory(embedder=SumOfWords(), weights=weights)
        assert all(memory.search(said)[0].text == said for said in FILLER[::100])


def test_a_table_that_version_0_2_built_is_replaced(open_memory, folder):
    with open_memory(embedder=False) as memory:
        memory.remember_many(FILLER)
        owner = memory.space.owner
    with open_memory(embedder=False) as memory:
        shutil.rmtree(folder / "search")
        (older := folder / "search" / f"{owner}-older.lance").mkdir(parents=True)
        recorded = Snapshot(owner=owner, table=older.stem, model="", size=1500, seq=1)
        memory.space.store.write(SETTINGS, lambda batch: batch.put(recorded))
        assert memory.search(FILLER[0])[0].text == FILLER[0] and not older.exists()


@pytest.mark.parametrize("how", ["forgotten", "expired"])
def test_rows_that_have_gone_take_no_place_among_the_candidates(open_memory, how):
    with open_memory(embedder=SumOfWords()) as writer:
        writer.remember_many([*FILLER, "A parcel came by the quiet northern road"])
        ttl = timedelta(hours=1) if how == "expired" else None
        doomed = [writer.remember(f"parcel depot {number}", expires=ttl) for number in range(40)]
    memory = open_memory(embedder=SumOfWords())
    assert "depot" in memory.search("parcel depot")[0].text
    for record in doomed if how == "forgotten" else ():
        memory.forget(record.id)
    with clock_ahead(7200):
        assert memory.search("parcel depot")[0].text.startswith("A parcel")


def test_a_table_that_is_deleted_while_in_use_is_built_again(open_memory, folder):
    with open_memory(embedder=False) as writer:
        writer.remember_many(FILLER)
    memory = open_memory(embedder=False)
    assert memory.search(FILLER[0])[0].text == FILLER[0]
    shutil.rmtree(folder / "search")
    assert memory.search(FILLER[1])[0].text == FILLER[1]


@pytest.mark.slow
def test_a_sentence_that_is_cut_from_an_answer_leaves_the_disk(open_memory, folder):
    with open_memory(embedder=False) as writer:
        writer.remember_many(FILLER)
        [said] = writer.thread("t").add(Message("assistant", "It is ready. The code word is quagga."))
        writer.maintain()
    memory = open_memory(embedder=False)
    forget(memory.space, Part(said.id, "The code word is quagga."))
    memory.maintain()
    assert remains(folder, "quagga") == [] and memory.search("ready")[0].text == "It is ready."
