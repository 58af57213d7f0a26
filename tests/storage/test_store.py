import json
import subprocess

import pytest

from retentive import (
    EmbedderError,
    EmbedderMismatchError,
    EmbedderUnavailableError,
    FormatVersionError,
    RetentiveWarning,
    StoreError,
)
from support import WordEmbedder, python_command, run_python, texts, user


def test_a_write_is_visible_at_once_to_another_handle(stored, open_memory, location):
    other = open_memory(location)
    assert other.search("kettle") == []
    record = stored.remember("copper kettle")
    assert texts(other.search("kettle")) == ["copper kettle"]

    stored.forget(record.id)
    stored.remember("steel kettle")
    stored.close()  # the other handle must now learn of both from Lance
    assert texts(other.search("kettle")) == ["steel kettle"]


def test_processes_that_write_at_once_lose_nothing(stored, location):
    code = """
        from support import WordEmbedder
        memory = Memory(sys.argv[1], user="ada", embedder=WordEmbedder())
        for number in range(12):
            memory.remember(f"note {sys.argv[2]} {number}")
            memory.remember(f"value {sys.argv[2]} {number}", key="one")
            memory.thread("t").add(Message("user", f"{sys.argv[2]} {number}"))
    """
    assert stored.list() == []
    writers = [subprocess.Popen(python_command(code, location, name)) for name in "ab"]
    assert [writer.wait(200) for writer in writers] == [0, 0]

    assert len(stored.list()) == 25
    assert [record.version for record in stored.versions(stored.get(key="one").id)] == list(range(1, 25))
    history = texts(stored.thread("t").history())
    for name in "ab":
        assert [text for text in history if text[0] == name] == [f"{name} {number}" for number in range(12)]


@pytest.mark.slow
def test_many_small_commits_leave_few_files(open_memory, folder):
    for number in range(60):
        with open_memory() as memory:
            memory.remember(f"note {number}")
    assert len(open_memory().list()) == 60
    assert len(list(folder.glob("memories.lance/data/*"))) <= 25
    assert len(list(folder.glob("memories.lance/_versions/*"))) <= 30


def test_a_newer_format_is_refused(open_memory, folder):
    open_memory().close()
    (folder / "retentive.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(FormatVersionError, match=r"format 99.*Upgrade"):
        open_memory()


def test_a_closed_memory_says_so(memory):
    memory.close()
    with pytest.raises(StoreError, match="closed"):
        memory.list()


def test_another_embedder_is_refused_until_reindexed(stored, open_memory, location):
    stored.remember("copper kettle")
    stored.bind(user="bob").thread("t").add(user("tax deadline"))
    with pytest.raises(EmbedderMismatchError, match=r"'words'.*'other'.*reindex"):
        open_memory(location, embedder=WordEmbedder("other"))
    wider = open_memory(location, embedder=WordEmbedder(dimension=16))
    for attempt in (wider.remember, wider.search):
        with pytest.raises(EmbedderMismatchError, match=r"64 dimensions.*16 dimensions"):
            attempt("kettle")

    rebuilt = open_memory(location, embedder=WordEmbedder("other", 16), reindex=True)
    assert texts(rebuilt.search("kettle")) == ["copper kettle"]
    assert rebuilt.bind(user="bob").stats().health == "ok"
    with pytest.raises(EmbedderMismatchError):
        stored.remember("from the handle that was left behind")


class Fussy(WordEmbedder):
    failure = None

    def embed(self, texts):
        if self.failure:
            raise self.failure
        return super().embed(texts)


def test_a_failing_embedder_stores_none_of_the_batch(open_memory):
    memory = open_memory(embedder=(embedder := Fussy()))
    embedder.failure = RuntimeError("boom")
    with pytest.raises(EmbedderError, match="boom"):
        memory.thread("t").add([user("a"), user("b"), user("c")])
    assert memory.thread("t").history() == []


def test_without_a_model_keywords_serve_until_reindex(open_memory):
    memory = open_memory(embedder=(embedder := Fussy()))
    embedder.failure = EmbedderUnavailableError("No model.")
    with pytest.warns(RetentiveWarning, match="keywords"):
        memory.remember_many(["copper kettle", "tax deadline"])
    assert texts(memory.search("kettles")) == ["copper kettle"]
    assert "reindex" in memory.stats().health

    embedder.failure = None
    assert (memory.reindex(), memory.reindex(), memory.stats().health) == (2, 0, "ok")


def test_the_default_model_being_out_of_reach_is_a_warning(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    code = """
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            memory = Memory(sys.argv[1])
            memory.remember("copper kettle")
            print(memory.search("kettle")[0].text, *[warning.message for warning in caught])
    """
    assert run_python(code, folder).startswith("copper kettle The model 'Xenova/all-MiniLM-L6-v2' could not be loaded")
