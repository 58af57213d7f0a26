"""The same history gives the same lines, however it came to be stored."""

import re

import pytest

from histories import UNTIDY, read_users, store_user
from retentive.context.recall.budget import _TYPICAL_REF
from retentive.context.tokens import count_tokens
from retentive.search.indexing.embedders import OnnxEmbedder


def blocks(memory, requests):
    contexts = (
        memory.context(each["text"], max_tokens=size, now=each["at"]) for each in requests for size in (150, 600)
    )
    return [re.sub(r"\[\w{10}\]", "[id]", context.text) for context in contexts]


@pytest.mark.parametrize("way", ["again", "turn by turn", "latest first", "through an export"])
def test_one_history_gives_one_set_of_blocks(real, tmp_path, way):
    past = read_users(UNTIDY)[0]
    requests, other = past["requests"][::3], real.bind(user="other")
    expected = blocks(store_user(real, past), requests)
    if way == "latest first":
        for name, thread in reversed(past["threads"].items()):
            store_user(other, {"threads": {name: thread}}).profile()
    elif way == "through an export":
        real.export(tmp_path / "past.jsonl")
        real.erase()
        real.import_files(tmp_path / "past.jsonl")
        other = real
    else:
        store_user(other, past, turn_by_turn=way == "turn by turn")
    assert blocks(other, requests) == expected and len(set(expected)) > len(requests)


def test_a_vector_does_not_depend_on_what_is_embedded_with_it():
    texts = ["The heron stood in the weir", "ok", "A much longer text about relining a culvert before winter. " * 5]
    together = OnnxEmbedder().embed(texts)
    assert all((OnnxEmbedder().embed([text])[0] == vector).all() for text, vector in zip(texts, together, strict=True))


def test_an_id_is_priced_at_seven_tokens():
    assert count_tokens(f"- [{_TYPICAL_REF}] a") - count_tokens("- [a] a") == 7 - 1
