"""ChatGPT's and Claude.ai's exports: markers, and messages that hold only a file."""

import pytest

from import_samples import MAY, chatgpt, claude_ai, node, saved
from retentive import Message
from support import texts


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=False)


def marker(*fields):
    return "\ue200" + "\ue202".join(fields) + "\ue201"


def exchange(folder, answer, **metadata):
    mapping = {"a": node(None, "user", "Where?"), "b": node("a", "assistant", answer)}
    mapping["b"]["message"]["metadata"] = metadata
    return saved(folder, chatgpt, chatgpt() | {"mapping": mapping, "current_node": "b"})


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        (["entity", '["restaurant","Casa Lumen","Porto"]'], "Casa Lumen"),
        (["entity", '["people", "Ada \\"Countess\\" King", 0]'], 'Ada "Countess" King'),
        (["product_entity", '["turn0product1","Moka 3"]'], "Moka 3"),
        (["products", '{"selections":[["turn0product1","Moka 3"],["turn0product2","Moka 6"]]}'], "Moka 3, Moka 6"),
        (["url", "the menu", "https://example.org/menu"], "the menu (https://example.org/menu)"),
        (["link_title", "the menu", "turn0search1"], "the menu"),
        (["genui", '{"math_block_widget":{"content":"a^2"}}'], "a^2"),
        (["a_new_kind", "turn0thing0"], "the app's own text"),
        (["cite", "turn0search0", "turn0search1"], ""),
        (["filecite", "turn0file0", "L1-L4"], ""),
        (["image_group", '{"query":["Porto"]}'], ""),
    ],
)
def test_a_marker_becomes_the_words_that_chatgpt_shows_or_is_counted(memory, tmp_path, fields, shown):
    references = [{"matched_text": marker("a_new_kind", "turn0thing0"), "alt": "the app's own text"}]
    path = exchange(tmp_path, f"Try {marker(*fields)} on the first night.", content_references=references)
    assert sum(memory.import_files(path).left_out.values()) == (0 if shown else 1)
    assert memory.thread("c1").history()[-1].text == f"Try {shown} on the first night."


def test_a_marker_that_is_never_closed_takes_no_words_with_it(memory, tmp_path):
    memory.import_files(exchange(tmp_path, f"One \ue200 two{marker('cite', 'turn0')}.\ue200cite\ue202turn0sea"))
    assert memory.thread("c1").history()[-1].text == "One \ue200 two."


@pytest.mark.parametrize("forgotten", [False, True])
def test_an_answer_that_once_lost_a_name_gains_it_unless_it_was_forgotten(memory, tmp_path, forgotten):
    old = [Message("user", "Where?", id="a", at=MAY), Message("assistant", "Try  tonight.", id="b", at=MAY)]
    memory.thread("c1").add(old)
    if forgotten:
        memory.forget(memory.search("tonight")[0].id)
    memory.import_files(exchange(tmp_path, "Try " + marker("entity", '["bar","Lumen"]') + " tonight."))
    assert texts(memory.search("tonight")) == ([] if forgotten else ["Try Lumen tonight."])
    assert texts(memory.thread("c1").history()) == ["Where?", *texts(memory.search("tonight"))]


def test_a_prompt_that_is_only_a_file_is_a_placeholder(memory, tmp_path):
    first, second = chatgpt(), claude_ai() | {"uuid": "c2"}
    first["mapping"]["a"] = node("root", "user", "")
    first["mapping"]["a"]["message"]["metadata"] = {"attachments": [{"name": "lease.pdf"}]}
    second["chat_messages"][0] |= {"text": "", "files": [{"file_name": "rash.png"}]}
    imported = memory.import_files([saved(tmp_path, chatgpt, first), saved(tmp_path, claude_ai, second)])
    assert [memory.thread(id).history()[0].text for id in ("c1", "c2")] == ["[file]", "[image]"]
    assert imported.left_out["images, recordings and other attached files"] == 2
