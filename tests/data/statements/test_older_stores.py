"""What an earlier release stored is read for statements by today's models."""

import shutil
import time

import pytest

from retentive.data.statements import finding
from retentive.data.statements.entries import Statement, models_version
from retentive.search.language.reader import shipped_reader
from support import TESTS, remains, texts, user


@pytest.fixture(autouse=True)
def _every_sentence_tells_something(monkeypatch):
    """The fixture's messages are nonsense, which the reader may well pass over."""
    monkeypatch.setattr(finding, "_WORTH_KEEPING", 0)


def quoted_messages(memory):
    with memory._space.read() as partition:
        statements = [Statement.of(row) for row in partition.of_type(Statement.TYPE)]
        from_messages = [each for each in statements if partition.get(each.source).is_message]
    return [memory.expand(each.source)[0].text[each.start : each.end] for each in from_messages]


@pytest.mark.parametrize(
    "catch_up",
    [
        pytest.param(lambda memory: memory.context("kestrel"), id="context"),
        pytest.param(lambda memory: memory.profile(), id="profile"),
        pytest.param(lambda memory: memory.bind(user="bob").maintain(), id="maintain, as another user"),
    ],
)
def test_a_store_of_format_1_gets_its_statements_once(open_memory, folder, catch_up):
    shutil.unpack_archive(TESTS / "fixtures/format-1.zip", folder)
    said = ["kestrel opening", "kestrel new fact?"]
    for expected_at_opening in ([], said):
        with open_memory() as memory:
            assert quoted_messages(memory) == expected_at_opening
            catch_up(memory)
            assert quoted_messages(memory) == said


def versions(memory):
    with memory._space.read() as partition:
        return {row.has(models_version()) for row in partition.of_type(Statement.TYPE)}


def test_the_statements_of_format_2_are_replaced(open_memory, folder):
    shutil.unpack_archive(TESTS / "fixtures/format-2.zip", folder)
    memory = open_memory()
    assert True not in versions(memory)
    assert "kestrel" in memory.context("kestrel opening").text and versions(memory) == {True}


@pytest.mark.slow
def test_a_new_model_reads_every_user_again_in_the_background(open_memory, monkeypatch):
    with open_memory(embedder=None) as memory:
        memory.thread("t").add(user("I am allergic to walnuts."))
        memory.profile()
    monkeypatch.setattr(shipped_reader(), "version", "newer")
    memory = open_memory(embedder=None)
    assert versions(memory) == {False}
    memory.bind(user="bob").remember("Someone else's write wakes the background work")
    deadline = time.monotonic() + 120
    while versions(memory) != {True} and time.monotonic() < deadline:
        time.sleep(0.05)
    assert versions(memory) == {True} and texts(memory.profile().items) == ["I am allergic to walnuts."]


def test_what_format_2_stored_can_be_corrected_and_forgotten_for_good(open_memory, folder):
    shutil.unpack_archive(TESTS / "fixtures/format-2.zip", folder)
    folder.chmod(0o700)
    memory = open_memory()
    memory.update(memory.thread("run").history()[0].id, "kestrel, corrected")
    memory.forget(memory.thread("t").history()[0].id)
    memory.import_files(TESTS / "fixtures/format-2.jsonl", trust=True)
    memory.maintain()
    assert remains(folder, "kestrel opening") == [] and memory.thread("run").history()[0].text == "kestrel, corrected"
    assert [finding for finding in memory.doctor() if not finding.ok] == []
