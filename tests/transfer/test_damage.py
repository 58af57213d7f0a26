"""In a folder or a zip, what cannot be read is counted and named, and the rest is imported."""

import json
import shutil
import warnings
import zipfile

import pytest

import import_samples as samples
from import_samples import chatgpt, claude_code, codex, saved
from retentive import InvalidInputError, RetentiveWarning
from retentive.transfer import importing, records, sources
from support import assistant, retentive, texts, user

UNREADABLE = "lines or records that cannot be read"


@pytest.fixture
def memory(open_memory):
    return open_memory(user=None, embedder=False)


@pytest.fixture
def logs(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (logs / "good.jsonl").write_text(lines(*claude_code()))
    return logs


@pytest.fixture(params=["folder", "zip"])
def load(request, memory, logs):
    return lambda: memory.import_files(logs if request.param == "folder" else shutil.make_archive(logs, "zip", logs))


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def history(memory, thread):
    return texts(memory.thread(thread).history())


@pytest.mark.parametrize("make", [claude_code, codex])
@pytest.mark.parametrize("at", [0, 3, 100])
def test_a_torn_line_costs_only_itself(memory, logs, load, make, at):
    whole = lines(*make()).replace("c1", "c2").splitlines(keepends=True)
    torn = '{"type": "user", "message": {"content": "half a li'
    (logs / "torn.jsonl").write_text("".join([*whole[:at], torn + "\n" * (at < 100), *whole[at:]]))
    imported = load()
    assert history(memory, "c2") == history(memory, "c1") and imported.left_out[UNREADABLE] == 1
    assert f"torn.jsonl, line {min(at, len(whole)) + 1}: not valid JSON" in imported.reasons[UNREADABLE][0]
    with pytest.raises(InvalidInputError, match=r"torn\.jsonl, line \d+: .* import its folder"):
        memory.import_files(logs / "torn.jsonl")


@pytest.mark.parametrize("shape", [lambda said: said, lambda said: [said], lambda said: {"messages": [said]}])
def test_a_line_torn_at_any_point_spares_the_next(memory, tmp_path, monkeypatch, shape):
    monkeypatch.setattr(records, "_READ_CHARS", 7)
    first, torn, *rest = (lines(shape(user(text))) for text in ("one", "two", "three", "four"))
    (folder := tmp_path / "logs").mkdir()
    for cut in range(1, len(torn) - 1):
        (folder / "a.jsonl").write_text("".join([first, torn[:cut] + "\n", *rest]))
        imported = memory.import_files(folder, dry_run=True)
        whole_message_is_left = torn[:cut].endswith("}") and torn.startswith("[")
        assert (imported.messages, imported.left_out) == (3 + whole_message_is_left, {UNREADABLE: 1}), torn[:cut]


@pytest.mark.filterwarnings("ignore::retentive.RetentiveWarning")
@pytest.mark.parametrize("whole_bytes", [sources.WHOLE_BYTES, 0])
@pytest.mark.parametrize("text", ["Où est la gare ?", "Where is it?"])
def test_a_torn_character_and_a_crashs_nuls_spoil_no_other_line(memory, logs, load, monkeypatch, whole_bytes, text):
    monkeypatch.setattr(sources, "WHOLE_BYTES", whole_bytes)
    first, last = (lines(user(each, thread="t")).encode() for each in (text, "Last"))
    (logs / "a.jsonl").write_bytes(first + b'{"role": "user", "content": "\xe6\x97\n' + b"\0" * 4096 + last)
    assert load().left_out[UNREADABLE] == 1 and history(memory, "t") == [text, "Last"]


@pytest.mark.parametrize("indent", [None, 2])
def test_an_export_that_was_cut_short_gives_its_whole_conversations(memory, logs, load, indent):
    (logs / "conversations.json").write_text(json.dumps([chatgpt(id) for id in "abc"], indent=indent)[:-200])
    [reason] = load().reasons[UNREADABLE]
    assert {"a", "b", "c"} & set(memory.threads()) == {"a", "b"} and "was read up to line" in reason


def test_an_indented_array_is_read_on_after_a_damaged_item(memory, logs, load):
    (logs / "a.json").write_text(json.dumps([chatgpt(id) for id in "abc"], indent=2).replace('"id": "b"', '"id" "b"'))
    assert load().left_out[UNREADABLE] == 1 and {"a", "b", "c"} & set(memory.threads()) == {"a", "c"}


BAD_RECORD = {
    samples.chatgpt: lambda chat: chat["mapping"]["old"]["message"].pop("author"),
    samples.claude_ai: lambda chat: chat["chat_messages"][1].pop("sender"),
    samples.claude_code: lambda log: log.insert(5, {"type": "assistant", "uuid": "z", "message": 7}),
    samples.codex: lambda log: log.insert(4, {"type": "response_item", "payload": {"type": "message"}}),
    samples.sharegpt: lambda chat: chat["conversations"].insert(0, {"from": "wizard", "value": "x"}),
    samples.langchain: lambda chat: chat.insert(0, {"type": "human"}),
    samples.pydantic_ai: lambda chat: chat.insert(0, {"kind": "request"}),
    samples.llama_index: lambda chat: chat["store"]["c1"].insert(0, {"content": "x"}),
    samples.gemini: lambda chat: chat["contents"].insert(0, 7),
    samples.mem0: lambda export: export["results"].insert(0, {"memory": "x", "created_at": "soon"}),
    samples.graph: lambda log: log.insert(0, {"type": "entity", "name": "x"}),
}


@pytest.mark.parametrize("make", BAD_RECORD)
def test_one_bad_record_costs_only_itself_in_every_format(memory, tmp_path, make):
    (folder := tmp_path / "logs").mkdir()
    whole = memory.import_files(saved(folder, make), dry_run=True)
    BAD_RECORD[make](value := make())
    path = saved(folder, make, value)
    imported = memory.import_files(folder)
    lost = make in (samples.chatgpt, samples.claude_ai)
    assert (imported.messages, imported.memories) == (whole.messages - lost, whole.memories)
    assert imported.left_out[UNREADABLE] == 1 and path.name in imported.reasons[UNREADABLE][0]
    with pytest.raises(InvalidInputError, match=rf"^{path}, line \d+: (?!.*, line )"):
        memory.import_files(path)


@pytest.mark.parametrize("bad", [{"thread": "x" * 2000}, {"user_id": "x" * 2000}, {"success": "perhaps"}])
def test_a_conversation_that_the_store_refuses_costs_only_itself(memory, logs, load, bad):
    chats = [{"thread": name, "messages": [user(name), assistant("Yes")]} for name in ("first", "middle", "last")]
    (logs / "a.jsonl").write_text(lines(chats[0], chats[1] | bad, chats[2]))
    [reason] = load().reasons[UNREADABLE]
    assert "a.jsonl, line 2" in reason and sorted(texts(memory.search("first middle last"))) == ["first", "last"]


def test_bad_rows_of_a_table_cost_only_themselves(memory, logs, load):
    rows = ["t,user,one", 't,user,"never closed', "t,assistant,two", "t,user,a,b", "t,wizard,x", 't,user,"three,\n3"']
    (logs / "a.csv").write_text("\n".join(["thread,role,content", *rows]))
    reasons = load().reasons[UNREADABLE]
    assert history(memory, "t") == ["one", "two", "three,\n3"]
    assert [reason.partition("a.csv, ")[2][:6] for reason in reasons] == ["line 3", "line 5", "line 6"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("staff.json", '[{"id":1,"name":"Kim","role":"admin"}]'),
        ("staff.txt", '[{"id":1,"name":"Kim","role":"admin"}]'),
        ("auth.json", '{"key": "Kim"}'),
        ("cut.json", '{"id": 1, "na'),
        ("empty.json", ""),
        ("broken.zip", "PK"),
        ("broken.docx", "PK"),
        ("state.sqlite", "SQLite format 3\0" + "\0" * 500 + "rows"),
        ("export.jsonl", '{"retentive_export": 3}'),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_not_quoted(memory, logs, load, name, content):
    (logs / name).write_text(content)
    imported = load()
    [[reason]] = imported.reasons.values()
    assert imported.formats == {"Claude Code": 1} and name in reason and "Kim" not in reason
    with pytest.raises(InvalidInputError, match=name):
        memory.import_files([logs, logs / name])


@pytest.mark.parametrize("content", ["3 passed", '[{"id":1,"name":"Kim","role":"admin"}]', lines(user("Hi")), '{"a'])
def test_tool_output_beside_claude_codes_logs_is_not_the_users(memory, logs, load, content):
    (results := logs / "s1" / "tool-results").mkdir(parents=True)
    for name in ("toolu_1.txt", "toolu_2.json"):
        (results / name).write_text(content)
    imported = load()
    assert imported.formats == {"Claude Code": 1}
    assert imported.left_out["files of tool output that Claude Code saved beside its logs"] == 2


def test_a_zips_damaged_member_costs_only_itself(memory, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.md", "First note")
        archive.writestr("b.md", "Second note")
    path.write_bytes(path.read_bytes().replace(b"First", b"Frost"))
    [reason] = memory.import_files(path).reasons["files that cannot be read"]
    assert "a.md" in reason and texts(memory.list()) == ["Second note"]


def test_a_folder_with_nothing_to_read_is_an_error_that_says_why(memory, logs):
    (logs / "good.jsonl").write_text('{"role": "user", "con')
    with pytest.raises(InvalidInputError, match=r"nothing to import.*good\.jsonl, line 1: not valid JSON"):
        memory.import_files(logs)


def test_an_import_warns_once_and_leaves_the_warning_filters_alone(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "BYTES_PER_COMMIT", 10)  # so that progress is reported
    (path := tmp_path / "a.csv").write_bytes("role,content\nuser,Café for £5 please\n".encode("cp1252"))
    memory.import_files(saved(tmp_path, chatgpt))  # libraries may add filters as they are loaded
    with pytest.warns(RetentiveWarning, match="cp1252") as caught:
        filters, kept = warnings.filters, []
        memory.import_files(path, lambda done, total: kept.append(warnings.filters is filters))
    assert len(caught) == 1 and kept and all(kept)


def test_the_command_line_names_what_it_left_out(logs, folder):
    (logs / "torn.jsonl").write_text(lines(*codex()) + '{"type": "respo')
    printed = retentive("import", logs, "--store", folder, "--embedder", "none")
    assert f"Left out: 1 {UNREADABLE}.\n  {logs / 'torn.jsonl'}, line 9: not valid JSON (it is cut short)." in printed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"role": "user", "content": "Hi",}', "line 1: .*comma with nothing after it"),
        ('[\n{\n"role": "user",\n"content": "Hi",\n}\n]', "line 5: .*comma with nothing after it"),
        ('```json\n{"role": "user", "content": "Hi"}\n```', "line 1: .*Markdown fence"),
        ('{"role": "user", "content": "H\n{"role": "user", "content": "Hi"}', "line 1: .*not closed on this line"),
    ],
)
def test_a_common_slip_in_json_is_named(memory, tmp_path, text, cause):
    (path := tmp_path / "a.json").write_text(text)
    with pytest.raises(InvalidInputError, match=cause):
        memory.import_files(path)
