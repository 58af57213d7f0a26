"""What was stored before there were statements is read for them."""

import shutil

import pytest

from retentive.data.statements import extraction
from retentive.data.statements.entries import Statement
from support import TESTS


@pytest.fixture(autouse=True)
def _every_sentence_tells_something(monkeypatch):
    """The fixture's messages are nonsense, which the probe may well pass over."""
    monkeypatch.setattr(extraction, "_WORTH_EMBEDDING", 0)
    monkeypatch.setattr(extraction, "_WORTH_KEEPING", 0)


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
    for expected_at_opening in ([], ["kestrel opening"]):
        with open_memory() as memory:
            assert quoted_messages(memory) == expected_at_opening
            catch_up(memory)
            assert quoted_messages(memory) == ["kestrel opening"]
