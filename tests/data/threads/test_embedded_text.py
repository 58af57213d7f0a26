"""Which of a message's text the embedder is given."""

import json

import pytest

from retentive.testing.embedder import WordEmbedder
from support import assistant, call, result, user


class Recording(WordEmbedder):
    def __init__(self):
        super().__init__()
        self.given = []

    def embed(self, texts):
        self.given += texts
        return super().embed(texts)


def long(name):
    return " ".join(f"{name}{part} " + "word " * 130 for part in range(6))


HISTORY = [
    user(long("asked")),
    assistant("Writing it.", call("a", "write", text=long("argument"))),
    result("a", long("output")),
    assistant(long("remark"), call("b")),
    result("b", "done"),
    assistant(long("answer")),
]
EMBEDDED = {"asked": 6, "argument": 1, "output": 1, "remark": 2, "answer": 2}


def imported(memory, tmp_path):
    (path := tmp_path / "chat.json").write_text(json.dumps(HISTORY))
    memory.import_files(path)


def run(memory, tmp_path):
    memory.after_run(memory.before_run(HISTORY[0], "t"), HISTORY[1:])
    memory.maintain()


@pytest.mark.parametrize("store", [imported, run])
def test_the_user_is_embedded_whole_and_the_rest_is_found_by_keyword(open_memory, tmp_path, store):
    memory = open_memory(embedder=(embedder := Recording()))
    store(memory, tmp_path)
    given = " ".join(embedder.given)

    assert {name: sum(f"{name}{part}" in given for part in range(6)) for name in EMBEDDED} == EMBEDDED
    for name in EMBEDDED:
        assert f"{name}4" in memory.search(f"{name}4")[0].text
