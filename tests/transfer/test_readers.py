"""Other tools' files."""

import json
import random
import zipfile
from collections import Counter

import pytest

from import_samples import (
    AS_LINES,
    DATED,
    MAY,
    chatgpt,
    claude_ai,
    codex,
    gemini,
    graph,
    langchain,
    llama_index,
    mem0,
    node,
    pydantic_ai,
    saved,
    sharegpt,
)
from retentive import InvalidInputError
from retentive.testing.messages import is_paired
from retentive.transfer import importing, records
from support import assistant, retentive, texts, user


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=False)


@pytest.mark.parametrize("make", [*DATED, sharegpt, langchain, pydantic_ai, llama_index, gemini])
def test_a_conversation_keeps_its_words_calls_and_times_and_is_stored_once(memory, tmp_path, make):
    path = saved(tmp_path, make)
    rehearsal = memory.import_files(path, dry_run=True)
    assert memory.threads() == [] and memory.import_files(path) == rehearsal
    [thread] = [memory.thread(name) for name in memory.threads() if "sub-agent" not in name]
    asked, calling, found, answer = thread.history()

    assert (asked.text, answer.text) == ("Weather in Oslo?", "Nine degrees.") and "Oslo: 9 degrees" in found.text
    assert calling.tool_calls and is_paired([message.to_openai() for message in thread.history()])
    assert make not in DATED or {message.at.timestamp() for message in thread.history()} == {MAY}
    assert thread.title == ("Oslo" if make in DATED[:3] else None) and memory.profile().items == []
    assert len(memory.traces.latest(thread.id).tool_calls) == 1
    again = memory.import_files(path)
    assert (again.messages, again.already_stored) == (0, rehearsal.messages)


@pytest.mark.parametrize("make", [chatgpt, claude_ai])
def test_a_branch_that_was_left_can_still_be_found(memory, tmp_path, make):
    memory.import_files(saved(tmp_path, make))
    assert texts(memory.search("retried")) == ["An answer that was retried"]


def test_what_is_left_out_is_counted(memory, tmp_path):
    imported = memory.import_files(saved(tmp_path, codex))
    assert imported.formats == {"Codex": 1} and imported.left_out["items of the type 'something_new'"] == 1


def test_users_are_kept_apart(open_memory, memory, tmp_path):
    path = saved(tmp_path, mem0)
    with pytest.raises(InvalidInputError, match=r"several users \(ada, bob\)"):
        memory.import_files(path)
    (log := tmp_path / "log.json").write_text(
        json.dumps([user(name) | {"userId": name, "thread": "t", "createdAt": MAY} for name in ("ada", "bob")])
    )
    everyone = open_memory(user=None, embedder=False)
    assert everyone.import_files([path, log]).users == ["ada", "bob"] and everyone.import_files(path).memories == 0
    [record], [said] = memory.list(), memory.thread("t").history()
    assert (record.text, record.tags, record.at, said.text) == ("Likes jazz", ("music",), said.at, "ada")


def test_a_graph_becomes_entities(memory, tmp_path):
    assert memory.import_files(saved(tmp_path, graph)).memories == 3
    assert set(texts(memory.search("Heron"))) == {"Ships in May", "Uses Rust", "Ada works on Heron"}


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 1, 0, 1)])
def test_parts_of_a_thread_that_come_in_separate_calls_are_all_kept(memory, tmp_path, order):
    for part in order:
        said = [user(f"q{part}", at=MAY + part), assistant(f"a{part}", at=MAY + part)]
        (path := tmp_path / f"{part}.json").write_text(json.dumps({"thread": "t", "messages": said}))
        memory.import_files(path)
    assert texts(memory.thread("t").history()) == ["q0", "a0", "q1", "a1"]


def test_a_zip_in_a_folder_and_what_it_leaves_out(memory, tmp_path):
    (folder := tmp_path / "history" / ".git").mkdir(parents=True)
    (folder / "config").write_text("hidden")
    saved(folder.parent, sharegpt, sharegpt() | {"id": "other"})
    with zipfile.ZipFile(folder.parent / "export.zip", "w") as archive:
        archive.writestr("conversations.json", json.dumps([chatgpt()]))
        for name, content in {
            "chat.html": "<p>copy</p>",
            "user.json": '{"id": 1}',
            "../a.png": b"\x89PNG\0\0\1",
        }.items():
            archive.writestr(name, content)
    imported = memory.import_files(folder.parent)
    assert imported.formats == {"ChatGPT": 1, "ShareGPT": 1} and imported.left_out == {
        "copies of an export as a web page": 1,
        "JSON files of no known format": 1,
        "binary files": 1,
        "citations in answers": 1,
    }


def test_a_zip_that_expands_too_far_is_refused(memory, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", b" " * 60_000_000)
    with pytest.raises(InvalidInputError, match="200 times its size"):
        memory.import_files(path)


@pytest.fixture
def in_parts(monkeypatch, tmp_path):
    monkeypatch.setattr(importing, "BYTES_PER_COMMIT", 3000)
    monkeypatch.setattr(records, "_READ_CHARS", 100)
    (path := tmp_path / "conversations.json").write_text(json.dumps([chatgpt(f"c{n}") for n in range(12)], indent=1))
    return path


def test_a_large_import_goes_on_after_ctrl_c(memory, in_parts):
    def interrupt(done, total):
        if done > 0.7 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        memory.import_files(in_parts, interrupt)
    assert 0 < (stored := memory.stats().messages) < 60 and stored % 5 == 0
    assert memory.import_files(in_parts).messages == 60 - stored and len(memory.threads()) == 12


def test_a_large_file_that_ends_badly_stores_nothing(memory, in_parts):
    in_parts.write_text(text := in_parts.read_text()[:-40])
    with pytest.raises(InvalidInputError, match=rf"line {text.count(chr(10)) + 1}: not valid JSON"):
        memory.import_files(in_parts)
    assert memory.threads() == []


def mutated(value, dice):
    if dice.random() < 0.03:
        return dice.choice([None, 7, "", "a", [], {}, [[]], [None], {"type": 1}, True, -1e300, "\ud800"])
    if isinstance(value, dict):
        return {key: mutated(item, dice) for key, item in value.items() if dice.random() > 0.02}
    return [mutated(item, dice) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("make", [*DATED, sharegpt, langchain, pydantic_ai, llama_index, gemini, mem0, graph])
def test_a_damaged_file_is_read_or_refused_with_its_name(open_memory, tmp_path, make):
    memory, sample, outcomes = open_memory(user=None, embedder=False), make(), Counter()
    for seed in range(150):
        value = mutated(sample, random.Random(seed))
        path = saved(tmp_path, make, value if isinstance(value, list) or make not in AS_LINES else [value])
        try:
            outcomes[bool(memory.import_files(path, dry_run=True).formats)] += 1
        except InvalidInputError as error:
            outcomes["refused"] += 1
            assert path.name in str(error)
    assert outcomes[True] and outcomes["refused"]


def test_the_public_samples_as_a_new_user_would_import_them(data, folder):
    exports, store = data / "exports", ["--store", folder, "--embedder", "none"]
    assert "nothing was stored" in retentive("import", exports, "--dry-run", *store) and not folder.exists()
    assert "1 ChatGPT, 1 Claude Code, 1 Codex, 1 mem0" in retentive("import", exports, *store)
    assert "2024-09-30" in retentive("search", "Seoul temperature in October", *store)


def test_an_import_in_parts_is_flushed_from_the_journal(memory, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "BYTES_PER_COMMIT", 10)
    (path := tmp_path / "chat.json").write_text(json.dumps([{"role": "user", "content": "I ride a Brompton"}]))
    memory.import_files(path)
    assert memory.space.store.is_writer
    memory.close()
    assert (folder / "memories.lance").exists()


def test_chatgpts_custom_instructions_are_the_users_own_words(real, tmp_path):
    about = "The user provided the following information about themselves.\nUser profile:\n```{}\n```"
    typed = "I am a vegetarian. I live in Leeds."
    settings = node(None, "user", "", content_type="user_editable_context", user_profile=about.format(typed))
    path = tmp_path / "conversations.json"
    path.write_text(json.dumps([chatgpt() | {"mapping": {"a": settings}, "current_node": "a"}]))
    real.import_files(path)

    assert texts(real.thread(real.threads()[0]).history()) == [typed]
    assert set(texts(real.context("What should I cook tonight?").items)) == {"I am a vegetarian.", "I live in Leeds."}
