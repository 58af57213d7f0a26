"""What a released Retentive stored must open in every later one."""

import shutil

import pytest

from populated import contents, graph, populate
from retentive import FormatVersionError
from retentive.storage import versions
from support import TESTS, texts


@pytest.mark.parametrize("version", range(1, versions.current_format() + 1))
@pytest.mark.parametrize("form", ["store", "export"])
def test_every_released_format_opens_whole(open_memory, folder, version, form):
    if form == "store":
        shutil.unpack_archive(TESTS / f"fixtures/format-{version}.zip", folder)
    else:
        open_memory().import_files(TESTS / f"fixtures/format-{version}.jsonl", trust=True)
    memory = open_memory()
    found = contents(memory)

    assert sorted(map(texts, found["memories"])) == [
        ["Still in the journal"],
        ["kestrel draft", "kestrel final"],
        ["kestrel old", "kestrel new"],
    ]
    assert texts(found["threads"]["t"][0]) == ["kestrel opening", "", "kestrel found", "kestrel answer"]
    assert found["expansions"][0] == found["threads"]["t"][0][:3]
    assert "<memory>" in found["threads"]["run"][2][0].text
    assert [trace.task for trace in found["traces"]] == ["kestrel order"] * (version > 1) + [
        "kestrel new fact?",
        "kestrel task",
    ]
    assert memory.tools(["shout"], trust_source=True)[-1](text="hi") == "HI"
    assert found["items"][0]["value"] == {"text": "kestrel"}
    assert texts(found["checkpoints"][0][1]["messages"]) == ["kestrel checkpointed", "ok"]
    assert "kestrel found" in texts(memory.search("found"))
    graph(memory).invoke({"messages": ["More"]}, {"configurable": {"thread_id": "t"}})
    assert memory.remember("Newer", key="fact").version == 3


def test_a_migration_upgrades_stores_and_exports_and_survives_being_cut_short(
    open_memory, location, tmp_path, monkeypatch
):
    def rename(row):
        if "okapi" in row.body and failing:
            raise KeyboardInterrupt
        return row._replace(body=row.body.replace("kestrel new", "upgraded").replace("okapi", "giraffe"))

    with open_memory(location) as memory:
        populate(memory, "kestrel")
        memory.bind(user="bob").remember("okapi")
        memory.export(tmp_path / "old.jsonl")
    with monkeypatch.context() as patch:
        patch.setattr(versions, "MIGRATIONS", [*versions.MIGRATIONS, rename])
        failing = True
        with pytest.raises(KeyboardInterrupt):
            open_memory(location)
        failing = False
        with open_memory(location) as memory, open_memory(tmp_path / "other") as other:
            other.import_files(tmp_path / "old.jsonl")
            assert memory.get(key="fact").text == other.get(key="fact").text == "upgraded"
            assert texts(memory.bind(user="bob").list()) == ["giraffe"]
    with pytest.raises(FormatVersionError, match="Upgrade"):
        open_memory(location)
